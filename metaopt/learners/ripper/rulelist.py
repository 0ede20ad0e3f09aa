"""A learned list of rules as flat arrays, and how it decides rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.encoding import Encoding, Queries, starts_of
from metaopt.learners.ripper.costs import error_costs
from metaopt.learners.ripper.coverage import AT_LEAST, AT_MOST, NOT_EQUAL, Tests
from metaopt.learners.ripper.table import Floats, Integers

_BLOCK = 512  # rows decided at a time, so that each test is a short vector loop
_LEAD = 1.001  # the least by which a rule's class outweighs any other; float32 keeps it


class RuleList(NamedTuple):
    """Rule `k` has the tests `tests[starts[k]:starts[k + 1]]`. The last is the default."""

    starts: Integers
    tests: Tests
    labels: Integers
    counts: Floats  # for each rule and class, the weight of the training rows that it decides
    probabilities: Floats


def flatten(
    rules: list[tuple[int, Tests, list[float]]], order: Integers, classes: int, loss_ratio: float
) -> RuleList:
    labels = np.array([label for label, _, _ in rules])
    counts = np.zeros((len(rules), classes))
    counts[:, order] = [decided for _, _, decided in rules]
    bodies = [_tightest(tests) for _, tests, _ in rules]
    return RuleList(
        starts=starts_of([len(body) for body in bodies]),
        tests=np.vstack(bodies),
        labels=labels,
        counts=counts,
        probabilities=_probabilities(labels, counts, loss_ratio),
    )


def _tightest(tests: Tests) -> Tests:
    """Without the thresholds that a later one tightens: `x >= 3 and x >= 5` is `x >= 5`."""
    last = {
        (column, operator, code if operator == NOT_EQUAL else None): place
        for place, (column, operator, code) in enumerate(tests.tolist())
    }
    return tests[list(last.values())]


def _probabilities(labels: Integers, counts: Floats, loss_ratio: float) -> Floats:
    """Class shares, each class weighted by the cost of getting it wrong."""
    false_positive, false_negative = error_costs(loss_ratio)
    own = labels[:, None] == np.arange(counts.shape[1])
    learned = np.vstack([own[:-1], ~own[-1]])
    shares = counts * np.where(learned, false_negative, false_positive)
    rivals = np.where(own, 0.0, shares)
    needed = np.append(rivals[:-1].sum(axis=1), rivals[-1].max())
    shares[own] = np.maximum(shares[own], np.maximum(_LEAD * needed, np.finfo(float).tiny))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def deciding_rules(rules: RuleList, encoding: Encoding, queries: Queries) -> NDArray[np.int32]:
    """For each row, the first rule that covers it."""
    columns, operators, codes = rules.tests.T
    values = encoding.values[encoding.starts[columns] + codes]
    least, most = (0, 255) if queries.dtype == np.uint8 else (-np.inf, np.inf)
    lows = np.where(operators == AT_MOST, least, values).astype(queries.dtype)
    highs = np.where(operators == AT_LEAST, most, values).astype(queries.dtype)
    used, lines = np.unique(columns, return_inverse=True)
    return _decide(queries, used, rules.starts, lines, lows, highs, operators == NOT_EQUAL)


@kernel
def _decide(
    queries: Queries,
    columns: Integers,
    starts: Integers,
    lines: Integers,
    lows: NDArray[Any],
    highs: NDArray[Any],
    outside: NDArray[np.bool_],
) -> NDArray[np.int32]:
    """Test `t` wants column `columns[lines[t]]` in a range or outside it; NaN is in neither."""
    decided = np.empty(len(queries), np.int32)
    block = np.empty((len(columns), _BLOCK), queries.dtype)
    covered = np.empty(_BLOCK, np.bool_)
    for first in range(0, len(queries), _BLOCK):
        rules = decided[first : first + _BLOCK]
        for row in range(len(rules)):
            for line in range(len(columns)):
                block[line, row] = queries[first + row, columns[line]]
        for rule in range(len(starts) - 2, -1, -1):  # backwards, so that the first one stays
            covered.fill(True)
            for t in range(starts[rule], starts[rule + 1]):
                values, low, high = block[lines[t]], lows[t], highs[t]
                if outside[t]:
                    for row in range(len(rules)):
                        covered[row] &= (values[row] < low) | (values[row] > high)
                else:
                    for row in range(len(rules)):
                        covered[row] &= (values[row] >= low) & (values[row] <= high)
            for row in range(len(rules)):
                rules[row] = rule if covered[row] else rules[row]
    return decided
