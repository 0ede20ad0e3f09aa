"""The fitted C4.5 tree as flat arrays, and prediction with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel, prefetch, subroutine
from metaopt.learners.encoding import Encoding, Queries

# Every kind of test is evaluated by one branch-free formula. A code goes to the child
# `first + clip((code ^ flip) - low, 0, high)`, so a node's children are consecutive.
#
#   test          flip  low  high
#   code <= c     0     c    1
#   code == c     c     0    1
#   by value      0     0    the number of values: the last branch is for unseen ones
#   none (leaf)   0     0    0, and `first` is the leaf itself
NODE = np.dtype([(field, np.int32) for field in ("column", "flip", "low", "high", "first")])

Counts = NDArray[np.int64]  # weights, as integer multiples of a small unit
Node = Any  # one NODE record
Nodes = NDArray[np.void]

BLOCK = 256  # rows that descend the tree together
MISSING = -1
TOLERANCE = 1e-6  # J48 treats numbers this close as equal


class Tree(NamedTuple):
    """The root is node 0, and every node comes before its children."""

    tests: NDArray[np.int32]  # a row for each node, with the fields of `NODE`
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


def probabilities(
    tree: Tree, encoding: Encoding, queries: Queries, laplace: bool
) -> NDArray[np.float64]:
    nodes, distributions = tree.nodes, tree.distributions(laplace)
    result = np.empty((len(queries), distributions.shape[1]))
    if queries.dtype == np.uint8:
        _predict_bytes(nodes, distributions, queries, result)
    else:
        weights = tree.weights.sum(axis=1)
        shares = weights / weights[tree.parents]
        _predict_with_missing(nodes, distributions, shares, _codes(queries, encoding), result)
    return result


def _codes(queries: Queries, encoding: Encoding) -> NDArray[np.int32]:
    """Give each number the code of the smallest training value that is not below it."""
    codes = np.empty(queries.shape, np.int32)
    for j, column in enumerate(queries.T):
        codes[:, j] = np.where(
            np.isnan(column), MISSING, encoding.values_of(j).searchsorted(column)
        )
    return codes


@kernel
def _predict_bytes(
    nodes: Nodes,
    distributions: NDArray[np.float64],
    codes: NDArray[Any],
    result: NDArray[np.float64],
) -> None:
    scratch = np.zeros((3, BLOCK), np.uint32)
    rows, node_ids, moving = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(codes), BLOCK):
        count = min(BLOCK, len(codes) - start)
        for i in range(count):
            rows[i] = start + i
        descend(nodes, 0, codes, rows[:count], node_ids, moving)
        for label in range(result.shape[1]):
            for i in range(count):
                result[rows[i], label] = distributions[node_ids[i], label]


@kernel
def _predict_with_missing(
    nodes: Nodes,
    distributions: NDArray[np.float64],
    shares: NDArray[np.float64],
    codes: NDArray[np.int32],
    result: NDArray[np.float64],
) -> None:
    """A row with a missing value takes every branch, weighted by its share of training rows."""
    stack = [(0, 1.0) for _ in range(0)]
    for row in range(len(codes)):
        for label in range(result.shape[1]):
            result[row, label] = 0.0
        stack.append((0, 1.0))
        while stack:
            node_id, share = stack.pop()
            node = nodes[node_id]
            while node.high and codes[row, node.column] != MISSING:
                node_id = node.first + branch_of(node, codes[row, node.column])
                node = nodes[node_id]
            if node.high:
                for child in range(node.first, node.first + node.high + 1):
                    stack.append((child, share * shares[child]))
            else:
                for label in range(result.shape[1]):
                    result[row, label] += share * distributions[node_id, label]


@subroutine
def descend(
    nodes: Nodes,
    root: int,
    codes: NDArray[Any],
    rows: NDArray[np.uint32],
    node_ids: NDArray[np.uint32],
    moving: NDArray[np.uint32],
) -> None:
    """Write to `node_ids` the leaf that each row reaches. No row may have a missing value.

    At most `BLOCK` rows descend together, one level at a time, which overlaps their memory accesses
    and avoids mispredicted branches. `moving` is scratch space.
    """
    count = len(rows)
    for i in range(count):
        prefetch(codes, (rows[i], 0))
        prefetch(codes, (rows[i], codes.shape[1] - 1))
        node_ids[i] = root
        moving[i] = i
    while count:
        still = np.uint64(0)
        for k in range(count):
            i = moving[k]
            node = nodes[node_ids[i]]
            code = codes[rows[i], np.uint32(node.column)]
            node_id = np.uint32(node.first + branch_of(node, code))
            node_ids[i] = node_id
            moving[still] = i
            still += np.uint64(nodes[node_id].high != 0)
        count = int(np.int64(still))


@subroutine
def branch_of(node: Node, code: int) -> int:
    return int(min(max((np.int64(code) ^ node.flip) - node.low, 0), node.high))


@subroutine
def make_leaf(nodes: Nodes, node_id: int) -> None:
    node = nodes[node_id]
    node.column = node.flip = node.low = node.high = 0
    node.first = node_id


def compact(nodes: Nodes, counts: Counts, unit: float) -> Tree:
    """Copy the nodes that are reachable from the root into a `Tree`."""
    node_ids, parents = np.zeros((2, len(nodes)), np.int32)
    size = _renumber(nodes, node_ids, parents)
    node_ids = node_ids[:size]
    tests = nodes.view(np.int32).reshape(len(nodes), -1)[node_ids]
    return Tree(tests, parents[:size].copy(), counts[node_ids].astype(np.float64) * unit)


@kernel
def _renumber(nodes: Nodes, node_ids: NDArray[np.int32], parents: NDArray[np.int32]) -> int:
    done, size = 0, 1
    while done < size:
        node = nodes[node_ids[done]]
        first = node.first
        node.first = size if node.high else done
        for branch in range(node.high + 1 if node.high else 0):
            node_ids[size], parents[size] = first + branch, done
            size += 1
        done += 1
    return size
