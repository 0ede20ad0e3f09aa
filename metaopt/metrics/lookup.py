"""From whatever a user calls a metric to a `Metric`."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from metaopt._utils.registry import Registry
from metaopt.errors import UserError
from metaopt.metrics.base import FScore, Metric
from metaopt.metrics.function import FunctionMetric, ScoreFunction
from metaopt.metrics.mean import WeightedMean

MetricSpec = str | Metric | type[Metric] | Mapping[str, float] | ScoreFunction

METRICS = Registry(
    "metric",
    "metaopt.metrics",
    {
        "muc": "metaopt.metrics.clusters:MUC",
        "b3": "metaopt.metrics.clusters:B3",
        "b3-all": "metaopt.metrics.clusters:B3All",
        "b3-0": "metaopt.metrics.clusters:B3Zero",
        "ceafe": "metaopt.metrics.clusters:CEAFe",
        "ceafm": "metaopt.metrics.clusters:CEAFm",
        "blanc": "metaopt.metrics.clusters:BLANC",
        "lea": "metaopt.metrics.clusters:LEA",
        "mentions": "metaopt.metrics.clusters:Mentions",
        "conll": "metaopt.metrics.mean:CoNLL",
        "pairwise": "metaopt.metrics.classes:Pairwise",
        "accuracy": "metaopt.metrics.classes:Accuracy",
        "fbeta": "metaopt.metrics.classes:FBeta",
    },
)


def get_metric(spec: MetricSpec, beta: float = 1.0) -> Metric:
    """The metric for a name, an import path, a class, a function, or names with weights."""
    if not isinstance(spec, str):
        return _made(spec, spec, beta)
    metric = _made(_named(spec), spec, beta)
    if metric.name != spec and spec not in METRICS.built_in and spec in METRICS.names():
        metric = copy.copy(metric)  # an entry point's scores stand under the name asked for
        vars(metric)["name"] = spec
    return metric


def _made(found: Any, spec: MetricSpec, beta: float) -> Metric:
    if type(found).__module__.startswith("sklearn.metrics."):
        found = _scorer(found)
    if isinstance(found, Mapping):
        return WeightedMean([(get_metric(name, beta), weight) for name, weight in found.items()])
    if isinstance(found, type) and issubclass(found, Metric):
        return _build(found, beta)
    if isinstance(found, type) or not (isinstance(found, Metric) or callable(found)):
        raise UserError(
            f"{spec!r} is not a metric. Give a name, a subclass of metaopt.Metric, "
            "or a function of key and response."
        )
    metric = found if isinstance(found, Metric) else FunctionMetric(found)
    if beta != 1 and not (isinstance(metric, FScore) and metric.beta == beta):
        raise _no_beta(metric.name)
    return metric


def _named(name: str) -> Any:
    """One of ours, or else a scorer of scikit-learn's, which is slow to import."""
    try:
        return METRICS.load("fbeta" if name == "f1" else name)
    except UserError:
        from sklearn.metrics import get_scorer_names

        if name in get_scorer_names():
            return _scorer(name)
        raise


def _scorer(scorer: Any) -> Metric:
    from metaopt.metrics.scorer import Scorer

    return Scorer(scorer)


def _build(kind: type[Metric], beta: float) -> Metric:
    signature = inspect.signature(kind)
    if beta != 1 and "beta" not in signature.parameters:
        raise _no_beta(kind.name)
    try:
        return kind(**({} if beta == 1 else {"beta": beta}))
    except TypeError as error:
        raise UserError(
            f"cannot make the metric {kind.__name__}: {error}. Define `counts` and `score`, and "
            "give every setting a default, or name an instance."
        ) from error


def _no_beta(name: str) -> UserError:
    return UserError(f"beta cannot be set for the metric {name!r}. Leave beta out.")
