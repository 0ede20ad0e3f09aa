"""A bounded number of blocks in place of many things, so that trials stay small."""

import numpy as np
from numpy.typing import NDArray

COUNTED = 200  # rows of a metric's counts, where the user names no groups


def dealt(things: int, blocks: int) -> NDArray[np.int32]:
    """Each thing's block. Blocks are equal in size, random, and the same on every call."""
    return (np.random.default_rng(0).permutation(things) % blocks).astype(np.int32)
