"""The mention model's input: hashed facts about each mention and its surroundings."""

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.mentions.described import Columns
from metaopt.coreference.syntax.tree import Tree


def cues(tree: Tree, columns: Columns) -> NDArray[np.uint16]:
    facts = np.array([columns[name] for name in ("form", "role", "lemma", "text")], np.uint64)
    salted = facts + (np.arange(len(facts), dtype=np.uint64)[:, None] << np.uint64(40))
    return ((salted * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(48)).T.astype(np.uint16)
