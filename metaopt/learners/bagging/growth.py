"""Growing one tree on a bootstrap sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place, subroutine
from metaopt.learners.bagging.splits import (
    SAMPLED,
    Features,
    Integers,
    Scratch,
    State,
    best_split,
    random_below,
    random_bits,
)
from metaopt.learners.bagging.trees import LEAF, TEST, Tests
from metaopt.learners.bins import Bytes
from metaopt.learners.training import Limits

Rows = NDArray[np.uint32]

QUANTILES = 1 << 12  # of the number of times that a row is drawn


class Setup(NamedTuple):
    """What all trees are grown from."""

    by_column: Bytes  # the binned table, transposed
    rows: Rows  # those with a positive weight, sorted by class or by number
    class_starts: Integers  # in `rows`
    weights: Floats
    draws: Floats  # by quantile
    prior: Floats
    sample_size: int  # the rows of each class from which a test is chosen
    max_depth: int
    smoothing: float


class Workspace(NamedTuple):
    """A thread's arrays. Pages that are never written use no memory."""

    rows: Rows  # the bootstrap sample; a node's rows of one class are consecutive
    spare: Rows
    weights: NDArray[np.float32]  # by row of the table, times the number of draws
    sample: NDArray[np.void]
    totals: Floats
    pending: Integers  # the stack of nodes to split: number and depth
    spans: Integers  # for each of these and each class: start and stop in `rows`
    tests: Tests
    values: Floats  # by node and class: first the weight, then the probability


def grow(
    table: Features, setup: Setup, limits: Limits, seeds: NDArray[Any]
) -> list[tuple[Tests, NDArray[np.float32], Floats]]:
    """For each seed: a tree's tests, its leaves' outputs, and each feature's total gain."""
    size, classes, features = len(setup.rows), len(setup.prior), len(table.nominal)
    nodes = 2 * (size // table.min_leaf) + 1
    work = Workspace(
        np.empty(size, np.uint32),
        np.empty(size, np.uint32),
        np.empty(len(setup.weights), np.float32),
        np.empty(size, SAMPLED),
        np.empty(classes),
        np.empty((64, 2), np.int64),  # the smaller child is split first, so this is deep enough
        np.empty((64, classes, 2), np.int64),
        np.empty(nodes, TEST),
        np.empty((nodes, classes)),
    )
    trees = []
    for seed in seeds:
        state, gains = np.array([seed]), np.zeros(features)
        _bootstrap(setup, work, state)
        sizes = (work.spans[0, :, 1] - work.spans[0, :, 0]).tolist()
        count = _grow(table, setup, work, Scratch.of(features, classes), state, gains)
        # With noisy labels, a tree needs a split or more for each row outside the largest class.
        noise = 0 if len(table.numbers) else count // 2 / (sum(sizes) - max(sizes) + 5)
        smoothing = setup.smoothing * (1 + 16 * noise**3)
        leaves = np.empty((count // 2 + 1, classes), np.float32)
        _estimate(work.tests[:count], work.values, setup.prior, smoothing, leaves)
        trees.append((work.tests[:count].copy(), leaves[:, 1:] if classes == 2 else leaves, gains))
        if limits.is_late:
            break
    return trees


@kernel_in_place
def _bootstrap(setup: Setup, work: Workspace, state: State) -> None:
    count, bits = 0, np.uint64(0)
    for label in range(len(setup.prior)):
        work.spans[0, label, 0] = count
        rows = setup.rows[setup.class_starts[label] : setup.class_starts[label + 1]]
        for i in range(len(rows)):
            bits = bits >> np.uint64(16) if i & 3 else random_bits(state)
            weight = np.float32(setup.weights[rows[i]] * setup.draws[bits % np.uint64(QUANTILES)])
            work.rows[np.uint64(count)], work.weights[rows[i]] = rows[i], weight
            count += int(weight > 0)
        work.spans[0, label, 1] = count


@kernel_in_place
def _grow(
    table: Features, setup: Setup, work: Workspace, scratch: Scratch, state: State, gains: Floats
) -> int:
    """Write the tests and the weights in the leaves, and return the number of nodes."""
    rows, spare, weights, sample, totals, pending, spans, tests, values = work
    pending[0, 0] = pending[0, 1] = 0
    top, count, numbers = 0, 1, table.numbers
    while top >= 0:
        node, depth = pending[top, 0], pending[top, 1]
        size, classes = 0, 0
        for label in range(len(totals)):
            size += spans[top, label, 1] - spans[top, label, 0]
            classes += spans[top, label, 1] > spans[top, label, 0]

        if len(numbers) and size:
            lowest, highest = rows[spans[top, 0, 0]], rows[spans[top, 0, 1] - 1]
            classes += numbers[lowest] < numbers[highest]

        gain, feature, column, mask, sampled = -1.0, 0, 0, np.uint64(0), 0
        if classes > 1 and size >= 2 * table.min_leaf and depth < setup.max_depth:
            limit = setup.sample_size
            while gain < 0 and sampled < size:  # rare values may be absent from a sample
                sampled = _sample(rows, weights, spans[top], limit, sample, totals, state)
                if len(numbers):
                    totals[1] = 0
                    for i in range(sampled):
                        totals[1] += sample[i].weight * numbers[sample[i].row]
                    totals[0] -= totals[1]
                gain, feature, column, mask = best_split(
                    table, sample[:sampled], totals[:classes], scratch, state
                )
                limit = size
        if gain < 0:
            tests[node].column = LEAF
            for label in range(len(totals)):
                total = 0.0
                for i in range(np.uint64(spans[top, label, 0]), np.uint64(spans[top, label, 1])):
                    total += weights[rows[i]]
                values[node, label] = total
            for i in range(spans[top, 0, 0], spans[top, 0, 1] if len(numbers) else 0):
                share = weights[rows[i]] * numbers[rows[i]]
                values[node, 0] -= share
                values[node, 1] += share
            top -= 1
            continue

        gains[feature] += gain
        tests[node].column, tests[node].mask, tests[node].first = column, mask, count
        # Sampled rows are in the cache. For the others, one column is less to read.
        codes = table.binned[:, column] if sampled == size else setup.by_column[column]
        left = 0
        for label in range(len(totals)):
            start, stop = spans[top, label, 0], spans[top, label, 1]
            middle = start + _partition(codes, mask, rows[start:stop], spare)
            spans[top + 1, label, 0] = middle
            left += middle - start
        smaller = np.int64(2 * left > size)  # 0 for the left child
        for label in range(len(totals)):
            middle = spans[top + 1, label, 0]
            spans[top + 1, label, smaller] = spans[top, label, smaller]
            spans[top + 1, label, 1 - smaller] = spans[top, label, smaller] = middle
        pending[top, 0], pending[top + 1, 0] = count + 1 - smaller, count + smaller
        pending[top, 1] = pending[top + 1, 1] = depth + 1
        top, count = top + 1, count + 2
    return count


@subroutine
def _sample(
    rows: Rows,
    weights: NDArray[np.float32],
    spans: Integers,
    limit: int,
    sample: NDArray[np.void],
    totals: Floats,
    state: State,
) -> int:
    """Take one row from each of `limit` runs in a class, weighted by the run's length."""
    count, present = 0, 0
    for label in range(len(spans)):
        start, stop = spans[label, 0], spans[label, 1]
        if start == stop:
            continue
        step, total = 1 if stop - start <= limit else (stop - start - 1) // limit + 1, 0.0
        while start < stop:
            length = step if step < stop - start else stop - start
            row = rows[np.uint64(start + (random_below(state, length) if step > 1 else 0))]
            entry = sample[np.uint64(count)]
            entry.row, entry.label, entry.weight = row, present, weights[row] * length
            total += entry.weight
            start, count = start + step, count + 1
        totals[present] = total
        present += 1
    return count


@subroutine
def _partition(codes: Bytes, mask: np.uint64, rows: Rows, spare: Rows) -> int:
    """Move the rows that go left to the front, keeping the order, and return their number."""
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        goes_right = (mask >> np.uint64(codes[row])) & np.uint64(1)
        rows[left] = spare[right] = row  # writing both is faster than an `if`
        left += np.uint64(1) - goes_right
        right += goes_right
    for j in range(right):
        rows[left + j] = spare[j]
    return int(np.int64(left))


@kernel_in_place
def _estimate(
    tests: Tests, values: Floats, prior: Floats, smoothing: float, leaves: NDArray[np.float32]
) -> None:
    """Number the leaves, and write their probabilities: m-estimates, with the parent as prior."""
    for node in range(len(tests) - 1, -1, -1):
        if tests[node].column != LEAF:
            first = tests[node].first
            for label in range(len(prior)):
                values[node, label] = values[first, label] + values[first + 1, label]
    _smooth(values[0], prior, smoothing + 1e-300)  # a tiny table's sample may be empty
    count = 0
    for node in range(len(tests)):
        if tests[node].column == LEAF:
            tests[node].first, tests[node].mask = count, 0
            for label in range(len(prior)):
                leaves[count, label] = values[node, label]
            count += 1
        else:
            for side in range(2):
                _smooth(values[tests[node].first + side], values[node], smoothing)


@subroutine
def _smooth(weights: Floats, prior: Floats, smoothing: float) -> None:
    total = smoothing
    for label in range(len(weights)):
        total += weights[label]
    for label in range(len(weights)):
        weights[label] = (weights[label] + smoothing * prior[label]) / total
