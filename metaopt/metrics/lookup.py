"""Build a `Metric` from a name, a class, a function or a mapping of weights."""

import copy
import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.registry import Registry
from metaopt.errors import UserError, unknown_name
from metaopt.metrics.base import Counts, Metric, counts_of
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.functions import FunctionMetric, ScoreFunction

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
        "conll": "metaopt.metrics.clusters:CoNLL",
        "pronouns": "metaopt.coreference.evaluation:PronounAccuracy",
        "pairwise": "metaopt.metrics.classes:Pairwise",
        "accuracy": "metaopt.metrics.classes:Accuracy",
        "fbeta": "metaopt.metrics.classes:FBeta",
        "balanced_accuracy": "metaopt.metrics.classes:BalancedAccuracy",
        "mcc": "metaopt.metrics.classes:MCC",
        "kappa": "metaopt.metrics.classes:Kappa",
        "cost": "metaopt.metrics.classes:Cost",
        "recall_at_precision": "metaopt.metrics.classes:RecallAtPrecision",
        "precision_at_recall": "metaopt.metrics.classes:PrecisionAtRecall",
        "auc": "metaopt.metrics.losses:AUC",
        "log_loss": "metaopt.metrics.losses:LogLoss",
        "brier": "metaopt.metrics.losses:Brier",
        "rmse": "metaopt.metrics.losses:RMSE",
        "mae": "metaopt.metrics.losses:MAE",
        "r2": "metaopt.metrics.losses:R2",
        "rmsle": "metaopt.metrics.losses:RMSLE",
        "mape": "metaopt.metrics.losses:MAPE",
        "pinball": "metaopt.metrics.losses:Pinball",
    },
)


def get_metric(spec: MetricSpec, beta: float = 1.0, **settings: Any) -> Metric:
    """Build a metric from any way of specifying one.

    Parameters
    ----------
    spec : str, Metric, type, callable or mapping
        A name in `METRICS`, an import path, a `Metric` or a subclass of it, a scikit-learn scorer
        or its name, a function of key and response, or a mapping from names to weights.
    beta : float, default 1.0
        The β of an F-score. Values above 1 favour recall.
    **settings
        The metric's own: `costs`, `precision`, `recall` or `quantile`.

    Returns
    -------
    Metric

    Examples
    --------
    >>> get_metric("muc", beta=2)
    MUC(beta=2.0)
    >>> get_metric({"muc": 1, "b3": 2}).name
    'mean_b3_muc'
    >>> get_metric("cost", costs={"fraud": {"ok": 100}, "ok": {"fraud": 1}}).scale.is_lower_better
    True
    """
    settings |= {} if beta == 1 else {"beta": beta}
    if not isinstance(spec, str):
        return _to_metric(spec, spec, settings)
    metric = _to_metric(_load_by_name(spec), spec, settings)
    if metric.name != spec and spec not in METRICS.built_in and spec in METRICS.names():
        metric = copy.copy(metric)  # report the scores under the entry point's name
        vars(metric)["name"] = spec
    return metric


def _to_metric(found: Any, spec: MetricSpec, settings: dict[str, Any]) -> Metric:
    if isinstance(found, Mapping):
        parts = [(get_metric(name, **settings), weight) for name, weight in found.items()]
        return WeightedMean(parts)
    if isinstance(found, type) and issubclass(found, Metric):
        return _instantiate(found, settings)
    if isinstance(found, type) or not (isinstance(found, Metric) or callable(found)):
        raise UserError(
            f"{spec!r} is not a metric. Give a name, a subclass of metaopt.Metric, "
            "or a function of key and response."
        )
    if str(getattr(found, "__module__", "")).startswith("sklearn.metrics."):
        from metaopt.metrics.scorer import from_sklearn

        found = from_sklearn(found)
    metric = found if isinstance(found, Metric) else FunctionMetric(found)
    for name in (name for name in settings if getattr(metric, name, None) != settings[name]):
        raise _setting_error(name, metric.name)
    return metric


def _load_by_name(name: str) -> Any:
    """Try the registry first, because scikit-learn is slow to import."""
    if name == "f1" or "." in name or ":" in name or name in METRICS.built_in:
        return METRICS.load("fbeta" if name == "f1" else name)
    if name in (own := METRICS.names()):
        return METRICS.load(name)
    from sklearn.metrics import get_scorer_names

    from metaopt.metrics.scorer import Scorer

    if name not in get_scorer_names():
        error = unknown_name("metric", name, [*own, *get_scorer_names()])
        raise UserError(f"{error} `metaopt list metrics` shows all but scikit-learn's scorers.")
    return Scorer(name)


def _instantiate(kind: type[Metric], settings: dict[str, Any]) -> Metric:
    parameters = inspect.signature(kind).parameters
    for name in settings.keys() - parameters.keys():
        raise _setting_error(name, kind.name)
    for name, each in parameters.items():
        is_required = each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        if is_required and name not in settings:
            raise UserError(
                f"the metric {kind.name!r} needs its {name}. Give it under [metric], or write "
                f"metaopt.get_metric({kind.name!r}, {name}=...)."
            )
    try:
        return kind(**settings)
    except TypeError as error:
        raise UserError(
            f"cannot make the metric {kind.__name__}: {error}. Define `counts` and `score`, and "
            "give every setting a default, or name an instance."
        ) from error


def _setting_error(setting: str, metric: str) -> UserError:
    return UserError(f"{setting} cannot be set for the metric {metric!r}. Leave {setting} out.")


class WeightedMean(Metric):
    """The weighted mean of several metrics' scores."""

    def __init__(self, parts: Sequence[tuple[Metric, float]]) -> None:
        if not parts:
            raise UserError("a mean of metrics is empty. Write it as {muc = 1, b3 = 2}.")
        for metric, weight in parts:
            if not (isinstance(weight, int | float) and 0 < weight < math.inf):
                raise UserError(f"the weight of {metric.name!r} must be above 0, not {weight!r}.")
        total = math.fsum(weight for _, weight in parts)
        shares = [(metric, weight / total) for metric, weight in parts]
        self.parts = tuple(sorted(shares, key=lambda part: part[0].name))
        self.name = "_".join(["mean", *(metric.name for metric, _ in self.parts)])
        self.per_document = all(metric.per_document for metric, _ in parts)
        if len(scales := {metric.scale for metric, _ in parts}) == 1:
            self.scale = scales.pop()
        if len(reads := {metric.reads for metric, _ in parts}) == 1:
            self.reads = reads.pop()

    def check(self, perfect: Comparison) -> None:
        for metric, _ in self.parts:
            metric.check(perfect)

    def counts(self, comparison: Comparison) -> Counts:
        """Append ones and each part's width, so that `_split` can separate summed counts."""
        blocks = [counts_of(metric, comparison) for metric, _ in self.parts]
        widths = [1, *(block.shape[1] for block in blocks)]
        return np.hstack([*blocks, np.tile(widths, (comparison.n_groups, 1))])

    def score(self, totals: Floats) -> float:
        return math.fsum(share * metric.score(own) for metric, share, own in self._split(totals))

    def _split(self, totals: Floats) -> Iterator[tuple[Metric, float, Floats]]:
        rows, *widths = totals[-len(self.parts) - 1 :].tolist()
        start = 0
        for (metric, share), width in zip(self.parts, widths, strict=True):
            if rows:
                end = start + round(width / rows)
                yield metric, share, totals[start:end]
                start = end

    def __repr__(self) -> str:
        return f"WeightedMean({self.parts!r})"
