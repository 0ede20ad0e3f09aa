"""A finished tree, and the probabilities that it gives."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.c45.nodes import BLOCK, NODE, Nodes, branch_of, descend
from metaopt.learners.c45.rows import TOLERANCE, Counts
from metaopt.learners.encoding import Encoding, Queries

MISSING = -1


class Tree(NamedTuple):
    """The root comes first, and every node before its children."""

    tests: NDArray[np.int32]  # a line for each node, with the fields of `NODE`
    parents: NDArray[np.int32]
    weights: NDArray[np.float64]  # by node and class

    @property
    def nodes(self) -> Nodes:
        return np.require(self.tests, requirements=["C", "W"]).view(NODE)[:, 0]

    def distributions(self, laplace: bool) -> NDArray[np.float64]:
        """Class probabilities by node. A node that no row reached has its parent's."""
        empty = self.weights.sum(axis=1, keepdims=True) < TOLERANCE
        weights = np.where(empty, self.weights[self.parents], self.weights) + laplace
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def compact(nodes: Nodes, counts: Counts, unit: float) -> Tree:
    """The nodes that can be reached from the root."""
    places, parents = np.zeros((2, len(nodes)), np.int32)
    size = _renumber(nodes, places, parents)
    places = places[:size]
    tests = nodes.view(np.int32).reshape(len(nodes), -1)[places]
    return Tree(tests, parents[:size].copy(), counts[places].astype(np.float64) * unit)


@kernel
def _renumber(nodes: Nodes, places: NDArray[np.int32], parents: NDArray[np.int32]) -> int:
    done, size = 0, 1
    while done < size:
        node = nodes[places[done]]
        first = node.first
        node.first = size if node.high else done
        for branch in range(node.high + 1 if node.high else 0):
            places[size], parents[size] = first + branch, done
            size += 1
        done += 1
    return size


def probabilities(
    tree: Tree, encoding: Encoding, queries: Queries, laplace: bool
) -> NDArray[np.float64]:
    nodes, distributions = tree.nodes, tree.distributions(laplace)
    result = np.empty((len(queries), distributions.shape[1]))
    if queries.dtype == np.uint8:
        _look_up(nodes, distributions, queries, result)
    else:
        weights = tree.weights.sum(axis=1)
        shares = weights / weights[tree.parents]
        _blend(nodes, distributions, shares, _codes(queries, encoding), result)
    return result


def _codes(queries: Queries, encoding: Encoding) -> NDArray[np.int32]:
    """A number takes the code of the first training value that is not below it."""
    codes = np.empty(queries.shape, np.int32)
    for j, column in enumerate(queries.T):
        codes[:, j] = np.where(
            np.isnan(column), MISSING, encoding.values_of(j).searchsorted(column)
        )
    return codes


@kernel
def _look_up(
    nodes: Nodes,
    distributions: NDArray[np.float64],
    codes: NDArray[Any],
    result: NDArray[np.float64],
) -> None:
    scratch = np.zeros((3, BLOCK), np.uint32)
    rows, places, moving = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(codes), BLOCK):
        count = min(BLOCK, len(codes) - start)
        for i in range(count):
            rows[i] = start + i
        descend(nodes, 0, codes, rows[:count], places, moving)
        for label in range(result.shape[1]):
            for i in range(count):
                result[rows[i], label] = distributions[places[i], label]


@kernel
def _blend(
    nodes: Nodes,
    distributions: NDArray[np.float64],
    shares: NDArray[np.float64],
    codes: NDArray[np.int32],
    result: NDArray[np.float64],
) -> None:
    """A row that misses a value takes every branch, in the shares of the training rows."""
    waiting = [(0, 1.0) for _ in range(0)]
    for row in range(len(codes)):
        for label in range(result.shape[1]):
            result[row, label] = 0.0
        waiting.append((0, 1.0))
        while waiting:
            place, share = waiting.pop()
            node = nodes[place]
            while node.high and codes[row, node.column] != MISSING:
                place = node.first + branch_of(node, codes[row, node.column])
                node = nodes[place]
            if node.high:
                for child in range(node.first, node.first + node.high + 1):
                    waiting.append((child, share * shares[child]))
            else:
                for label in range(result.shape[1]):
                    result[row, label] += share * distributions[place, label]
