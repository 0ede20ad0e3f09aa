"""The fitted rule list as flat arrays, and prediction with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.arrays import starts_of
from metaopt.learners.encoding import Encoding, Queries
from metaopt.learners.ripper.growth import AT_LEAST, AT_MOST, NOT_EQUAL, Tests
from metaopt.learners.ripper.induction import error_costs
from metaopt.learners.ripper.table import Integers

_BLOCK = 512  # rows classified at a time, so that each test is a short vectorised loop
_MARGIN = 1.001  # the minimum ratio of a rule's class to the others; it survives float32 rounding


class RuleList(NamedTuple):
    """Rule `k` has the tests `tests[starts[k]:starts[k + 1]]`. The last is the default."""

    starts: Integers
    tests: Tests
    labels: Integers
    counts: Floats  # by rule and class: the training weight that the rule is the first to cover
    probabilities: Floats


def flatten(
    rules: list[tuple[int, Tests, list[float]]], order: Integers, classes: int, loss_ratio: float
) -> RuleList:
    labels = np.array([label for label, _, _ in rules])
    counts = np.zeros((len(rules), classes))
    counts[:, order] = [decided for _, _, decided in rules]
    bodies = [_without_redundant_tests(tests) for _, tests, _ in rules]
    return RuleList(
        starts=starts_of([len(body) for body in bodies]),
        tests=np.vstack(bodies),
        labels=labels,
        counts=counts,
        probabilities=_probabilities(labels, counts, loss_ratio),
    )


def _without_redundant_tests(tests: Tests) -> Tests:
    """Drop redundant thresholds: `x >= 3 and x >= 5` becomes `x >= 5`."""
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
    others = np.where(own, 0.0, shares)
    needed = np.append(others[:-1].sum(axis=1), others[-1].max())
    shares[own] = np.maximum(shares[own], np.maximum(_MARGIN * needed, np.finfo(float).tiny))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def deciding_rules(rules: RuleList, encoding: Encoding, queries: Queries) -> NDArray[np.int32]:
    """For each row, the first rule that covers it."""
    columns, operators, codes = rules.tests.T
    values = encoding.values[encoding.starts[columns] + codes]
    minimum, maximum = (0, 255) if queries.dtype == np.uint8 else (-np.inf, np.inf)
    lows = np.where(operators == AT_MOST, minimum, values).astype(queries.dtype)
    highs = np.where(operators == AT_LEAST, maximum, values).astype(queries.dtype)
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
    """Test `t` requires column `columns[lines[t]]` to be inside or outside a range. NaN fails."""
    decided = np.empty(len(queries), np.int32)
    block = np.empty((len(columns), _BLOCK), queries.dtype)
    covered = np.empty(_BLOCK, np.bool_)
    for first in range(0, len(queries), _BLOCK):
        rules = decided[first : first + _BLOCK]
        for row in range(len(rules)):
            for line in range(len(columns)):
                block[line, row] = queries[first + row, columns[line]]
        for rule in range(len(starts) - 2, -1, -1):  # backwards, so that the first rule wins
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
