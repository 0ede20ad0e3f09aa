"""Several objectives: what is measured beside the metric, and which trials none dominates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics import Metric, MetricSpec, Scale, get_metric
from metaopt.metrics.base import finite
from metaopt.metrics.pooling import Part, joined_counts
from metaopt.metrics.scale import LOSS
from metaopt.search.trial import FEATURES, Trial
from metaopt.space import Candidate


@dataclass(frozen=True)
class Objectives:
    """The keys of `Trial.scores`. The first is the problem's metric."""

    names: tuple[str, ...]
    metrics: Mapping[str, Metric]  # the further ones
    scales: tuple[Scale, ...] = field(repr=False)

    @classmethod
    def of(cls, metric: Metric, spec: MetricSpec, further: Any) -> "Objectives":
        """`spec` is how the user gave `metric`, which `further` may list again."""
        found: dict[str, Metric | None] = {_name(spec, metric): metric}
        is_list = isinstance(further, Iterable) and not isinstance(further, str | Mapping)
        for each in further if is_list else [further]:
            other = None if each == FEATURES else get_metric(each)
            if repr(other) in map(repr, found.values()):
                continue
            name = FEATURES if other is None else _name(each, other)
            if name in found or (other is not None and name == FEATURES):
                raise UserError(
                    f"two objectives are called {name!r}. Give one of them as a Metric with "
                    "another name."
                )
            found[name] = other
        others = {name: each for name, each in list(found.items())[1:] if each is not None}
        return cls(tuple(found), others, tuple(m.scale if m else LOSS for m in found.values()))

    @property
    def are_several(self) -> bool:
        return len(self.names) > 1

    def values(self, candidate: Candidate, score: float, parts: Sequence[Part]) -> dict[str, float]:
        """Pool the further metrics over the `parts` of the splits, as the first one is pooled."""
        scores = {self.names[0]: self.scales[0].value(score)}
        for place, (name, metric) in enumerate(self.metrics.items()):
            counts = joined_counts(metric, [part.further[place] for part in parts])
            scores[name] = finite(metric, metric.value(counts.sum(axis=0)))
        if FEATURES in self.names[1:]:
            scores[FEATURES] = sum(map(bool, candidate.values.group("features").values()))
        return {name: scores[name] for name in self.names}


def pareto_front(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that no other beats in one objective and equals in the rest, best score first."""
    front: list[Trial] = []
    points = np.empty((0, 0))
    # In this order, only an earlier trial can dominate a later one.
    for trial in sorted(trials, key=lambda each: each.fitness, reverse=True):
        own = np.array(trial.fitness)
        if not front or not ((points >= own).all(axis=1) & (points > own).any(axis=1)).any():
            front.append(trial)
            points = np.array([each.fitness for each in front])
    return front


def _name(spec: object, metric: Metric) -> str:
    return spec if isinstance(spec, str) and ":" not in spec else metric.name
