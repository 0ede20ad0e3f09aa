"""Score the outer folds of a system as one test set."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from metaopt.experiment.names import Names
from metaopt.metrics import Comparison, Counts, Metric
from metaopt.metrics.pooling import is_mean_of_splits
from metaopt.results.diagnosis import diagnose

Entry = dict[str, Any]  # one result in results.json


@dataclass(frozen=True)
class OuterFold:
    """What is pooled with the other outer folds."""

    comparison: Comparison
    baseline: Comparison | None
    scores: Callable[[Comparison], dict[str, Any]]
    further: Sequence[Metric] = ()


class OuterFoldPool:
    """Scores a system's outer folds as one corpus, once its last fold has ended."""

    def __init__(self, metric: Metric, outer_folds: int | None) -> None:
        self.pooled: list[Entry] = []
        self._metric, self._outer_folds = metric, outer_folds
        self._waiting: dict[Names, list[tuple[Entry, OuterFold]]] = defaultdict(list)

    def add(self, names: Names, entry: Entry, fold: OuterFold) -> dict[str, Entry]:
        """After the last fold, return what changes in each fold's `search.json`, by its folder.

        Its counts become its part of the pooled ones: a fold that lacks a class has fewer columns.
        """
        if names.fold is None:
            return {}
        system = replace(names, fold=None)
        self._waiting[system].append((entry, fold))
        if names.fold + 1 != self._outer_folds:
            return {}
        entries, folds = zip(*self._waiting.pop(system), strict=True)
        whole, figures, shares = self._pooled([each.comparison for each in folds], fold)
        kinds = set.intersection(*(set(each["scores"]) for each in entries))
        means = {kind: fmean(each["scores"][kind] for each in entries) for kind in sorted(kinds)}
        self.pooled.append(
            {
                **{key: name for key, name in asdict(system).items() if key != "fold"},
                "folds": len(entries),
                "trials": sum(each["trials"] for each in entries),
                "seconds": sum(each["seconds"] for each in entries),
                "scored_on": entries[0]["scored_on"],
                "chosen_by": sorted({kind for each in entries for kind in each["chosen_by"]}),
                "scores": means | figures["scores"],
                "test": figures["test"],
                "expected": _mean_expected([each.get("expected") for each in entries]),
                "warnings": list(dict.fromkeys(w for each in entries for w in each["warnings"])),
                "baseline": None,
            }
        )
        changes = {
            e["folder"]: {"test_counts": own} for e, own in zip(entries, shares, strict=True)
        }
        if all(baselines := [each.baseline for each in folds]):
            _, figures, shares = self._pooled(baselines, fold)
            self.pooled[-1]["baseline"] = entry["baseline"] | figures
            diagnosis = diagnose(whole, self._metric)
            for own, counts in zip(changes.values(), shares, strict=True):
                own |= {"baseline_counts": counts, "diagnosis": diagnosis}
        return changes

    def _pooled(
        self, parts: Sequence[Comparison], fold: OuterFold
    ) -> tuple[Comparison, Entry, list[Any]]:
        """Return the parts as one, its scores, and each part's rows of its counts."""
        whole = Comparison.joined(parts)
        figures = fold.scores(whole)
        for metric in (*fold.further, self._metric):
            counts = _pooled_counts(metric, parts, whole)
            value = metric.value(counts.sum(axis=0))
            if "score" in figures.get(metric.name, ()):
                figures[metric.name]["score"] = value
        shares = np.split(counts, np.cumsum([part.n_groups for part in parts])[:-1])
        return whole, {"scores": {"test": value}, "test": figures}, [s.tolist() for s in shares]


def _pooled_counts(metric: Metric, parts: Sequence[Comparison], whole: Comparison) -> Counts:
    """As in validation, so that no AUC ranks the scores of different models together."""
    if all(is_mean_of_splits(metric, part) for part in parts):
        return np.concatenate([metric.counts(part) for part in parts])
    return metric.counts(whole)


def _mean_expected(estimates: list[dict[str, float] | None]) -> dict[str, float] | None:
    known = [each for each in estimates if each]
    if len(known) < len(estimates):
        return None
    return {
        key: fmean(each[key] for each in known) for key in known[0] if known[0][key] is not None
    }
