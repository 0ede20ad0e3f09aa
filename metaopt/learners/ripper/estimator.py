"""RIPPER as a scikit-learn classifier, and the loop that learns rules for each class in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners.arrays import are_starts, check_arrays, within
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, ValueNames
from metaopt.learners.parameters import require_boolean, require_number
from metaopt.learners.ripper.growth import (
    AT_LEAST,
    AT_MOST,
    EQUAL,
    NOT_EQUAL,
    TOLERANCE,
    Tests,
    sample_of,
    weigh,
)
from metaopt.learners.ripper.induction import Induction, Options
from metaopt.learners.ripper.rulelist import deciding_rules, flatten
from metaopt.learners.ripper.table import Integers, Table, build_table, pack

_SYMBOLS = {EQUAL: "=", NOT_EQUAL: "!=", AT_MOST: "<=", AT_LEAST: ">="}

CLASS_ORDERS = ("+freq", "-freq", "mdl")


@dataclass(eq=False, repr=False)
class Ripper(CodedClassifier):
    """Cohen's rule learner. The first rule that covers a row decides it.

    Weights count as rows, so keep them near 1 or above. A missing value fails every test.

    Parameters
    ----------
    class_order : "+freq", "-freq" or "mdl"
        Which class is learned first: the rarest, the most frequent, or the one whose rules have
        the shortest description length in a first pass. The last class is the default, and gets
        no rules.
    negative_tests : bool
        Allow `!=` on nominal columns.
    simplification : float
        Multiplies the description length of rules; higher gives fewer and shorter ones.
    min_coverage : float
        The least weight of positives that a rule must cover among the rows it is grown on.
    passes : int
        Optimisation passes. With none, no rule is revised or deleted.
    loss_ratio : float
        The cost of a false positive divided by that of a false negative, for each class that gets
        rules. A value below 1 favours the recall of that class, which is the rarer class under
        "+freq" and the more frequent one under "-freq".
    categorical_features : a mask, indices or column names
        The nominal columns, besides those of strings or categories.
    random_state : int, numpy generator or None
        Seeds the splits into growing and pruning rows. Row order has no effect.

    Examples
    --------
    >>> rules = Ripper().fit([["rain"]] * 30 + [["sun"]] * 60, ["in"] * 30 + ["out"] * 60)
    >>> print(rules.to_text(["sky"]))
    if sky = rain then in (covers 30, 0 wrong)
    otherwise out (covers 60, 0 wrong)
    """

    class_order: str = "+freq"
    negative_tests: bool = False
    simplification: float = 1.0
    min_coverage: float = 1
    passes: int = 2
    loss_ratio: float = 1.0
    categorical_features: CategoricalFeatures = None
    random_state: Any = 0

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        if self.class_order not in CLASS_ORDERS:
            raise unknown_name("class_order", str(self.class_order), CLASS_ORDERS)
        require_boolean(self, "negative_tests")
        require_number(self, "passes", whole=True, at_least=0)
        require_number(self, "simplification", "min_coverage", "loss_ratio", above=0)

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        super().check_stored()
        starts, tests, labels, counts, probabilities = self.rules_
        columns, operators, codes = tests.T
        check_arrays(
            "rules",
            are_starts(starts, np.diff(starts)),
            starts[-2:] == len(tests),  # the default has no test, so every row is decided
            counts.shape == probabilities.shape == (len(starts) - 1, len(self.classes_)),
            len(labels) == len(counts),
            within(labels, len(self.classes_)),
            within(columns, self.n_features_in_),
            within(operators, len(_SYMBOLS)),
            within(codes, self.encoding_.sizes[columns]),
        )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the rules.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 1 counts as one row, so the scale of the weights matters.

        Returns
        -------
        self
        """
        self.check_parameters()
        rng = _generator(self.random_state)
        training = self._training(X, y, sample_weight)
        if training.weights.sum() < 2 <= np.count_nonzero(training.weights):
            notify(
                "Ripper counts weights as rows, and sample_weight sums to less than two rows, so "
                "it will find few rules or none. Scale the weights to average 1."
            )
        table = build_table(training, self.encoding_)
        options = Options(
            negative_tests=bool(self.negative_tests),
            simplification=float(self.simplification),
            min_coverage=float(self.min_coverage),
            loss_ratio=float(self.loss_ratio),
            possible_tests=possible_tests(table),
        )
        order = order_classes(table, self.class_order, options, rng)
        rules = learn_rules(table, order, self.passes, options, rng)
        self.rules_ = flatten(rules, order, len(self.classes_), options.loss_ratio)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the cost-weighted class distribution of the first rule that covers each row.

        The rule's own class is weighted by 1 / `loss_ratio`, and the default class under the
        default rule by `loss_ratio`. A rule's class therefore gets more than 0.5, and a threshold
        of 0.5 agrees with `predict` at any loss ratio. If another class outweighs the default class
        among the uncovered training rows, the default class is raised to just above it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        queries = self._queries(X)
        deciding = deciding_rules(self.rules_, self.encoding_, queries)
        return self.rules_.probabilities.take(deciding, axis=0)

    def to_text(
        self, feature_names: Sequence[str] | None = None, value_names: ValueNames | None = None
    ) -> str:
        """Format the rules, one on each line.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default, the data frame's column names, or x0, x1 and so on.
        value_names : sequence, optional
            Item `j` holds the names of the codes of column `j`, or None.

        Returns
        -------
        str
            Each rule shows the training weight that it classifies and the weight of its errors.
        """
        names = self._feature_names(feature_names)
        starts, tests, labels, counts, _ = self.rules_
        conditions = [
            f"{names[column]} {_SYMBOLS[operator]} {self._value_name(column, code, value_names)}"
            for column, operator, code in tests.tolist()
        ]
        lines = []
        for k, label in enumerate(labels):
            body = " and ".join(conditions[starts[k] : starts[k + 1]]) or "true"
            head = f"if {body} then" if k < len(labels) - 1 else "otherwise"
            covered, wrong = counts[k].sum(), np.delete(counts[k], label).sum()
            coverage = f"covers {round(covered, 2):.15g}, {round(wrong, 2):.15g} wrong"
            lines.append(f"{head} {self.classes_[label]} ({coverage})")
        return "\n".join(lines)


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise UserError(
            f"random_state is {random_state!r}. Give a whole number, 0 or more."
        ) from None


def possible_tests(table: Table) -> int:
    """Count one test for each nominal value that occurs, and two for each numeric value."""
    rows = pack(np.ones(len(table.labels), np.bool_))
    occurs = sample_of(table, rows, rows).counts[0, :-1] > TOLERANCE
    starts = table.bins.starts
    occurs[starts[1:] - 1] = False  # the bins of missing values
    values = np.add.reduceat(occurs, starts[:-1], dtype=np.int64)
    return max(int(values @ np.where(table.bins.nominal, 1, 2)), 1)


def order_classes(table: Table, how: str, options: Options, rng: np.random.Generator) -> Integers:
    """The classes that have rows, in the order of learning. The last is the default."""
    totals = np.bincount(table.labels, table.weights.values)
    classes = np.flatnonzero(totals)
    keys = -totals[classes] if how == "-freq" else totals[classes]
    if how == "mdl":
        rows = pack(np.ones(len(table.labels), np.bool_))
        for k, label in enumerate(classes):
            share = float(totals[label] / totals.sum())
            trial = Induction(table, rows, pack(table.labels == label), share, options, rng)
            keys[k] = trial.length(trial.learn(passes=0))
    return classes[np.argsort(keys, kind="stable")]


def learn_rules(
    table: Table, order: Integers, passes: int, options: Options, rng: np.random.Generator
) -> list[tuple[int, Tests, list[float]]]:
    """Return each rule's class, its tests, and the weight that it covers of each class in `order`.

    A row counts only for the first rule that covers it. The last rule is the default, without
    tests.
    """
    totals = np.bincount(table.labels, table.weights.values)[order]
    members = [pack(table.labels == label) for label in order]
    rows = np.bitwise_or.reduce(members)
    rules = []
    for k, label in enumerate(order[:-1]):
        share = float(totals[k] / totals[k:].sum())
        for rule in Induction(table, rows, members[k], share, options, rng).learn(passes):
            decided, rows = rows & rule.cover, rows & ~rule.cover
            rules.append(
                (label, rule.tests, [weigh(table.weights, decided, m)[0] for m in members])
            )
    left = [weigh(table.weights, rows, m)[0] for m in members]
    return [*rules, (order[-1], np.empty((0, 3), np.int64), left)]
