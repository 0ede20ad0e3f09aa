"""A tree's nodes, and the way of a row through them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import prefetch, subroutine

# One formula without jumps serves every test: a code takes the branch
# `clip((code ^ flip) - low, 0, high)`, and the children stand together from `first` on.
#
#   test          flip  low  high
#   code <= c     0     c    1
#   code == c     c     0    1
#   by value      0     0    the number of values: the last branch is for unseen ones
#   none (leaf)   0     0    0, and `first` is the leaf itself
NODE = np.dtype([(field, np.int32) for field in ("column", "flip", "low", "high", "first")])

Node = Any  # one record of that type
Nodes = NDArray[np.void]

BLOCK = 256


@subroutine
def branch_of(node: Node, code: int) -> int:
    return int(min(max((np.int64(code) ^ node.flip) - node.low, 0), node.high))


@subroutine
def make_leaf(nodes: Nodes, place: int) -> None:
    node = nodes[place]
    node.column = node.flip = node.low = node.high = 0
    node.first = place


@subroutine
def descend(
    nodes: Nodes,
    root: int,
    codes: NDArray[Any],
    rows: NDArray[np.uint32],
    places: NDArray[np.uint32],
    moving: NDArray[np.uint32],
) -> None:
    """Write to `places` the leaves of up to a block of rows that miss no value.

    The rows go down together, a level at a time, so that none waits for memory alone and no
    jump is mispredicted. `moving` is scratch space.
    """
    count = len(rows)
    for i in range(count):
        prefetch(codes, (rows[i], 0))
        prefetch(codes, (rows[i], codes.shape[1] - 1))
        places[i] = root
        moving[i] = i
    while count:
        still = np.uint64(0)
        for k in range(count):
            i = moving[k]
            node = nodes[places[i]]
            code = codes[rows[i], np.uint32(node.column)]
            place = np.uint32(node.first + branch_of(node, code))
            places[i] = place
            moving[still] = i
            still += np.uint64(nodes[place].high != 0)
        count = int(np.int64(still))
