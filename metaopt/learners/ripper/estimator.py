"""RIPPER as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, ValueNames
from metaopt.learners.constraints import require, require_switch
from metaopt.learners.integrity import are_starts, ensure, within
from metaopt.learners.ripper.classes import CLASS_ORDERS, learn_rules, order_classes, possible_tests
from metaopt.learners.ripper.coverage import AT_LEAST, AT_MOST, EQUAL, NOT_EQUAL
from metaopt.learners.ripper.induction import Options
from metaopt.learners.ripper.rulelist import deciding_rules, flatten
from metaopt.learners.ripper.table import build_table

_SYMBOLS = {EQUAL: "=", NOT_EQUAL: "!=", AT_MOST: "<=", AT_LEAST: ">="}


class Ripper(CodedClassifier):
    """Cohen's rule learner. The first rule that covers a row decides it.

    Weights count as rows, so keep them near 1 or above. A missing value passes no test.

    Parameters
    ----------
    class_order : "+freq", "-freq" or "mdl"
        Learn the rarest class first, the commonest, or the one with the shortest trial rules.
        The last class gets no rules: it is the default.
    negative_tests : bool
        Allow `!=` on nominal columns.
    simplification : float
        Multiplies the description length of rules; higher gives fewer and shorter ones.
    min_coverage : float
        The least weight of positives that a rule must cover among the rows it is grown on.
    passes : int
        Optimisation passes. With none, no rule is revised or deleted.
    loss_ratio : float
        The cost of a false positive over that of a false negative, for each class that gets
        rules. Below 1 favours its recall: the rarer class's under "+freq", the commoner's
        under "-freq".
    categorical_features : a mask, indices or column names
        The nominal columns, besides those of strings or categories.
    random_state : int, numpy generator or None
        Seeds the splits into growing and pruning rows. Row order has no effect.
    """

    def __init__(
        self,
        class_order: str = "+freq",
        negative_tests: bool = False,
        simplification: float = 1.0,
        min_coverage: float = 1,
        passes: int = 2,
        loss_ratio: float = 1.0,
        categorical_features: CategoricalFeatures = None,
        random_state: Any = 0,
    ) -> None:
        self.class_order = class_order
        self.negative_tests = negative_tests
        self.simplification = simplification
        self.min_coverage = min_coverage
        self.passes = passes
        self.loss_ratio = loss_ratio
        self.categorical_features = categorical_features
        self.random_state = random_state

    def check_parameters(self) -> None:
        if self.class_order not in CLASS_ORDERS:
            raise unknown_name("class_order", str(self.class_order), CLASS_ORDERS)
        require_switch(self, "negative_tests")
        require(self, "passes", whole=True, at_least=0)
        require(self, "simplification", "min_coverage", "loss_ratio", above=0)

    def check_stored(self) -> None:
        super().check_stored()
        starts, tests, labels, counts, probabilities = self.rules_
        columns, operators, codes = tests.T
        ensure(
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
        self.check_parameters()
        rng = _generator(self.random_state)
        training = self._training(X, y, sample_weight)
        if training.weights.sum() < 2 <= np.count_nonzero(training.weights):
            notify(
                "Ripper counts weights as rows, and sample_weight sums to less than two rows, so "
                "it can find next to no rules. Scale the weights to average 1."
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
        """The class shares of the training rows that the deciding rule took, adjusted for cost.

        The rule's own class is weighted by 1 / `loss_ratio`, and the default class under the
        default rule by `loss_ratio`. So a rule gives its class over a half, and a threshold of
        0.5 agrees with `predict` at any loss ratio. Where another class outweighs the default
        among the rows that no rule took, the default is raised to just above it.
        """
        queries = self._queries(X)
        deciding = deciding_rules(self.rules_, self.encoding_, queries)
        return self.rules_.probabilities.take(deciding, axis=0)

    def to_text(
        self, feature_names: Sequence[str] | None = None, value_names: ValueNames | None = None
    ) -> str:
        """One rule a line, with the weight of the training rows that it decides, and gets wrong.

        `value_names[j]`, where given, names the codes of column `j`.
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
