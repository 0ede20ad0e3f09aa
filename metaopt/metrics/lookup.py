"""Build a `Metric` from a name, a class, a function or a mapping of weights."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.registry import Registry
from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore, Metric, WholeSplit, counts_of
from metaopt.metrics.comparison import Chains, Comparison
from metaopt.metrics.decisions import class_values
from metaopt.metrics.mentions import MentionTable
from metaopt.own_code import code_digest

ScoreFunction = Callable[[Chains, Chains], float] | Callable[[Chains, Chains, MentionTable], float]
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
    },
)


def get_metric(spec: MetricSpec, beta: float = 1.0) -> Metric:
    """Build a metric from any way of specifying one.

    Parameters
    ----------
    spec : str, Metric, type, callable or mapping
        A name in `METRICS`, an import path, a `Metric` or a subclass of it, a scikit-learn scorer
        or its name, a function of key and response, or a mapping from names to weights.
    beta : float, default 1.0
        The β of an F-score. Values above 1 favour recall.

    Returns
    -------
    Metric

    Examples
    --------
    >>> get_metric("muc", beta=2)
    MUC(beta=2.0)
    >>> get_metric({"muc": 1, "b3": 2}).name
    'mean_b3_muc'
    """
    if not isinstance(spec, str):
        return _to_metric(spec, spec, beta)
    metric = _to_metric(_load_by_name(spec), spec, beta)
    if metric.name != spec and spec not in METRICS.built_in and spec in METRICS.names():
        metric = copy.copy(metric)  # report the scores under the entry point's name
        vars(metric)["name"] = spec
    return metric


def _to_metric(found: Any, spec: MetricSpec, beta: float) -> Metric:
    if type(found).__module__.startswith("sklearn.metrics."):
        found = _scorer(found)
    if isinstance(found, Mapping):
        return WeightedMean([(get_metric(name, beta), weight) for name, weight in found.items()])
    if isinstance(found, type) and issubclass(found, Metric):
        return _instantiate(found, beta)
    if isinstance(found, type) or not (isinstance(found, Metric) or callable(found)):
        raise UserError(
            f"{spec!r} is not a metric. Give a name, a subclass of metaopt.Metric, "
            "or a function of key and response."
        )
    metric = found if isinstance(found, Metric) else FunctionMetric(found)
    if beta != 1 and not (isinstance(metric, FScore) and metric.beta == beta):
        raise _beta_error(metric.name)
    return metric


def _load_by_name(name: str) -> Any:
    """Try the registry first, because scikit-learn is slow to import."""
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


def _instantiate(kind: type[Metric], beta: float) -> Metric:
    signature = inspect.signature(kind)
    if beta != 1 and "beta" not in signature.parameters:
        raise _beta_error(kind.name)
    try:
        return kind(**({} if beta == 1 else {"beta": beta}))
    except TypeError as error:
        raise UserError(
            f"cannot make the metric {kind.__name__}: {error}. Define `counts` and `score`, and "
            "give every setting a default, or name an instance."
        ) from error


def _beta_error(name: str) -> UserError:
    return UserError(f"beta cannot be set for the metric {name!r}. Leave beta out.")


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

    def _value(self, comparison: Comparison) -> float:
        further = {"mentions": comparison.mentions_for(self.name)} if self.reads_mentions else {}
        value = self.function(*_key_and_response(comparison), **further)
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            raise UserError(f"the metric {self.name!r} must return a finite number, not {value!r}.")
        return float(value)

    def __repr__(self) -> str:
        return f"FunctionMetric({self.name} #{code_digest(self.function)[:12]})"


def _key_and_response(comparison: Comparison) -> tuple[Any, Any]:
    """Return the chains of both sides or, for a table, the true and predicted classes."""
    if comparison.key is not None or (rows := comparison.decisions) is None or not rows.classes:
        return comparison.chains()
    classes = class_values(rows.classes)
    return classes[rows.labels], classes[rows.predicted]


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
