"""Outer folds, scored as one corpus."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

import numpy as np

from metaopt.experiment.entries import Entry
from metaopt.experiment.names import Names
from metaopt.metrics import Comparison, Counts, Metric


class Pool:
    """A system's folds wait here for its last one."""

    def __init__(self, metric: Metric, outer_folds: int | None) -> None:
        self.pooled: list[Entry] = []
        self._metric, self._outer_folds = metric, outer_folds
        self._waiting: dict[Names, list[tuple[Entry, Comparison]]] = defaultdict(list)

    def add(
        self,
        names: Names,
        entry: Entry,
        comparison: Comparison,
        scores: Callable[[Comparison], dict[str, Any]],
    ) -> dict[str, Counts]:
        """After the last fold, each one's part of the pooled counts, by its folder."""
        if names.fold is None:
            return {}
        system = replace(names, fold=None)
        self._waiting[system].append((entry, comparison))
        if names.fold + 1 != self._outer_folds:
            return {}
        entries, parts = zip(*self._waiting.pop(system), strict=True)
        whole = Comparison.joined(parts)
        counts = self._metric.counts(whole)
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
                "scores": means | {"test": self._metric.score(counts.sum(axis=0))},
                "test": scores(whole),
            }
        )
        if not self._metric.per_document:
            return {}
        shares = np.split(counts, np.cumsum([part.n_groups for part in parts])[:-1])
        return {each["folder"]: own for each, own in zip(entries, shares, strict=True)}
