"""Find a maximum-weight one-to-one pairing in a sparse bipartite graph.

SciPy is used only for large graphs: importing it takes longer than scoring a corpus, and it cannot
break ties exactly.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics.overlap import Integers

_MIN_EDGES_FOR_SCIPY = 2000


def best_totals(
    rows: Integers, columns: Integers, weights: Floats, groups: Integers, n_groups: int
) -> Floats:
    """Return the weight of the best pairing in each group of edges. Groups share no node.

    A node can always be paired with its heaviest leaf. Adding that edge's weight to the total and
    subtracting it from all the node's edges leaves the optimum unchanged. Repeating this removes
    nearly all edges with array operations, before the general solver runs.
    """
    totals = np.zeros(n_groups)
    before = np.inf
    while 0 < len(weights) < 0.9 * before:  # a long path would lose only one edge per round
        before = len(weights)
        for _ in ("rows", "columns"):
            leaves = np.flatnonzero(np.bincount(columns)[columns] == 1)
            best_leaf = np.zeros(rows.max(initial=0) + 1)
            np.maximum.at(best_leaf, rows[leaves], weights[leaves])
            row_groups = np.zeros(len(best_leaf), np.intp)
            row_groups[rows] = groups
            totals += np.bincount(row_groups, best_leaf, n_groups)
            weights = weights - best_leaf[rows]
            remaining = np.flatnonzero(weights > 0)
            rows, columns, weights, groups = (
                columns[remaining],
                rows[remaining],
                weights[remaining],
                groups[remaining],
            )
    if len(weights) < _MIN_EDGES_FOR_SCIPY:
        chosen = best_pairing(rows.tolist(), columns.tolist(), weights.tolist())
    else:
        chosen = _by_scipy(rows, columns, weights)
    return totals + np.bincount(groups[chosen], weights[chosen], n_groups)


def _by_scipy(rows: Integers, columns: Integers, weights: Floats) -> list[int]:
    from scipy.sparse import coo_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(ends, return_inverse=True)[1] for ends in (rows, columns))
    # Every row must be paired, so each gets a spare column. A weight of 0 would mean no edge.
    graph = hstack([coo_array((weights + 1, (rows, columns))), eye_array(rows.max() + 1)], "csr")
    _, partners = min_weight_full_bipartite_matching(graph, maximize=True)
    return np.flatnonzero(partners[rows] == columns).tolist()


def best_pairing(
    rows: Sequence[int], columns: Sequence[int], weights: Sequence[float]
) -> list[int]:
    """Return the edges of the best pairing, by shortest augmenting paths. Exact for integers."""
    Arc = tuple[int, float, int]  # column, cost, edge
    arcs: dict[int, list[Arc]] = defaultdict(list)
    for edge, (row, column, weight) in enumerate(zip(rows, columns, weights, strict=True)):
        arcs[row].append((column, -weight, edge))
    for row, own in arcs.items():
        own.append((~row, 0, -1))  # an extra column means that the row stays unpaired

    price: dict[int, float] = defaultdict(int)
    owner: dict[int, int] = {}
    held: dict[int, Arc] = {}
    for start in arcs:
        reached: dict[int, tuple[float, int, Arc]] = {}
        queue: list[tuple[float, bool, int, Arc]] = []
        row, base = start, 0 * weights[0]
        while True:
            for arc in arcs[row]:
                if arc[0] not in reached:  # among equals, a free column ends the search sooner
                    length = base + arc[1] + price[arc[0]]
                    heapq.heappush(queue, (length, arc[0] in owner, row, arc))
            while queue[0][3][0] in reached:
                heapq.heappop(queue)
            distance, taken, row, arc = heapq.heappop(queue)
            column = arc[0]
            reached[column] = distance, row, arc
            if not taken:
                break
            row = owner[column]
            base = distance - held[row][1] - price[column]
        for passed, (length, _, _) in reached.items():
            price[passed] += distance - length
        while True:  # each row on the path moves to the column that it reached
            _, row, arc = reached[column]
            former = held.get(row)
            owner[column], held[row] = row, arc
            if former is None:
                break
            column = former[0]
    return [edge for _, _, edge in held.values() if edge >= 0]
