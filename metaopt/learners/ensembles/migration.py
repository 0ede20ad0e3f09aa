"""Reading boosted trees of format 1, which had the form that a forest has."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.bins import Binning
from metaopt.learners.ensembles.moves import BINS, FIRST, MISSING, NEW, BoostedTrees, Tree
from metaopt.learners.ensembles.trees import LEAF, NUMERIC, Trees


def as_moves(trees: Trees, nominal: NDArray[np.bool_]) -> BoostedTrees:
    """Each split moves the rows that went left to a new leaf."""
    trees.check(len(nominal))
    nodes, codes = trees.nodes, np.flatnonzero(trees.subsets.any(axis=0))
    marks: list[Any] = [
        codes * 1.0 if is_nominal else np.unique(nodes.threshold[nodes.column == j])
        for j, is_nominal in enumerate(nominal)
    ]
    binning = Binning.with_marks(marks, BINS)

    @functools.cache
    def ranges(feature: int, threshold: float, subset: int, missing_left: bool) -> list[Any]:
        found = []
        for column in range(*binning.starts[feature : feature + 2]):
            own = binning.marks[column]
            if subset != NUMERIC:
                left = np.isin(own, np.flatnonzero(trees.subsets[subset]))
            elif threshold in own:
                left = np.arange(BINS) <= np.searchsorted(own, threshold)
            else:
                continue
            left = np.roll(left, FIRST)
            left[MISSING] = missing_left
            edges = np.flatnonzero(np.diff(left, prepend=False, append=False))
            found += [(column, low, end - 1) for low, end in edges.reshape(-1, 2).tolist()]
        return found

    tests = list(zip(*(array.tolist() for array in nodes[:5]), strict=True))
    converted = []
    for root, end in zip(trees.starts[:-1].tolist(), trees.starts[1:].tolist(), strict=True):
        leaf_of, moves, count = {root: 0}, [], 1
        values = np.zeros((nodes.values.shape[1], (end - root + 1) // 2))
        for node, (*test, (left, right)) in enumerate(tests[root:end], root):
            if test[0] == LEAF:
                values[:, leaf_of[node]] = nodes.values[node]
            else:
                moves += [(*each, leaf_of[node], count) for each in ranges(*test)]
                leaf_of[left], leaf_of[right], count = count, leaf_of[node], count + 1
        converted.append(Tree(np.array(moves, np.uint32).reshape(-1, NEW + 1), values))
    return BoostedTrees.of(binning, nominal, np.zeros(nodes.values.shape[1]), converted)
