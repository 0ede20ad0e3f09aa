"""Use a plain function as a metric."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import WholeSplit
from metaopt.metrics.comparison import Chains, Comparison
from metaopt.metrics.mentions import MentionTable
from metaopt.own_code import code_digest

ScoreFunction = Callable[[Chains, Chains], float] | Callable[[Chains, Chains, MentionTable], float]

_OF_PROBABILITIES = re.compile(
    r"(y_|pred\w*_|y_pred_)?(probs?|probas?|probabilit(y|ies))|y_scores?|pred_decision|log_loss"
    r"|(roc_auc|average_precision|top_k_accuracy)_score|brier_score_loss"
    r"|(roc|precision_recall)_curve"
)


class FunctionMetric(WholeSplit):
    """A user's `function(key, response)`, called on a whole split. It may also take `mentions`."""

    reads_mentions = False

    def __init__(self, function: ScoreFunction) -> None:
        named = function.func if isinstance(function, partial) else function
        self.function: Callable[..., Any] = function
        self.name = str(getattr(named, "__name__", type(named).__name__)).strip("<>")
        try:
            signature = inspect.signature(function)
            self.reads_mentions = any(
                each.name == "mentions" and each.default is each.empty
                for each in list(signature.parameters.values())[2:]
            )
            signature.bind([], [], **({"mentions": None} if self.reads_mentions else {}))
        except (TypeError, ValueError) as error:
            raise UserError(
                f"the metric {self.name!r} must take two arguments, key and response: {error}."
            ) from error

    def check(self, perfect: Comparison) -> None:
        """It gets hard predictions and is maximised, which must not be wrong in silence."""
        rows = perfect.rows(self.name)
        if not rows.are_numbers and _wants_probabilities(self.function):
            raise self._needs_scorer(
                "seems to need probabilities", 'response_method="predict_proba"'
            )
        wrong = rows.labels * 2 + 1 if rows.are_numbers else (rows.labels + 1) % rows.width
        if self._whole(perfect) < self._whole(
            perfect.with_decisions(replace(rows, predicted=wrong))
        ):
            raise self._needs_scorer("is higher for wrong predictions", "greater_is_better=False")

    def _needs_scorer(self, finding: str, option: str) -> UserError:
        return UserError(
            f"the metric {self.name!r} {finding}, but a plain function gets the predictions and is "
            f"maximised. Write sklearn.metrics.make_scorer({self.name}, {option})."
        )

    def _whole(self, comparison: Comparison) -> float:
        further = {"mentions": comparison.mentions_for(self.name)} if self.reads_mentions else {}
        value = self.function(*_key_and_response(comparison), **further)
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            raise UserError(f"the metric {self.name!r} must return a finite number, not {value!r}.")
        return float(value)

    def __repr__(self) -> str:
        return f"FunctionMetric({self.name} #{code_digest(self.function)[:12]})"


def _key_and_response(comparison: Comparison) -> tuple[Any, Any]:
    """Return the chains of both sides or, for a table, the truth and the predictions."""
    if comparison.key is not None or (rows := comparison.decisions) is None:
        return comparison.chains()
    if rows.are_numbers:
        return rows.labels, rows.predicted
    return rows.values[rows.labels], rows.values[rows.predicted]


def _wants_probabilities(function: Callable[..., Any]) -> bool:
    """Whether its second parameter, or a function that it calls, has a name that says so."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    second = list(inspect.signature(function).parameters)[1:2]
    return any(map(_OF_PROBABILITIES.fullmatch, [*second, *(code.co_names if code else ())]))
