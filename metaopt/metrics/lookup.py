"""From whatever a user calls a metric to a `Metric`."""

import inspect
from collections.abc import Mapping
from typing import Any

from metaopt.errors import UserError
from metaopt.metrics.base import FScore, Metric
from metaopt.metrics.function import FunctionMetric, ScoreFunction
from metaopt.metrics.mean import WeightedMean
from metaopt.registry import Registry

MetricSpec = str | Metric | type[Metric] | Mapping[str, float] | ScoreFunction

METRICS = Registry(
    "metric",
    "metaopt.metrics",
    {
        "muc": "metaopt.metrics.links:MUC",
        "b3": "metaopt.metrics.mentions:B3",
        "b3-all": "metaopt.metrics.mentions:B3All",
        "b3-0": "metaopt.metrics.mentions:B3Zero",
        "ceafe": "metaopt.metrics.ceaf:CEAFe",
        "ceafm": "metaopt.metrics.ceaf:CEAFm",
        "blanc": "metaopt.metrics.links:BLANC",
        "lea": "metaopt.metrics.links:LEA",
        "mentions": "metaopt.metrics.mentions:Mentions",
        "conll": "metaopt.metrics.mean:CoNLL",
        "pairwise": "metaopt.metrics.pairwise:Pairwise",
    },
)


def get_metric(spec: MetricSpec, beta: float = 1.0) -> Metric:
    """The metric for a name, an import path, a class, a function, or names with weights."""
    found: Any = METRICS.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, Mapping):
        return WeightedMean([(get_metric(name, beta), weight) for name, weight in found.items()])
    if isinstance(found, type) and issubclass(found, Metric):
        return _build(found, beta)
    if isinstance(found, type) or not (isinstance(found, Metric) or callable(found)):
        raise UserError(
            f"{spec!r} is not a metric. Give a name, a subclass of metaopt.Metric, "
            "or a function of key and response."
        )
    entry_point = spec if isinstance(spec, str) and not {".", ":"} & set(spec) else None
    metric = found if isinstance(found, Metric) else FunctionMetric(found, entry_point)
    if beta != 1 and not (isinstance(metric, FScore) and metric.beta == beta):
        raise _no_beta(metric.name)
    return metric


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
