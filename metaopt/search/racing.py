"""Dropping a candidate that is hopeless after its first folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.metrics import Counts, Metric
from metaopt.search.splits import Split
from metaopt.search.trial import Trial

DROPPED = "dropped by racing"
_MIN_RIVALS = 5
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Race:
    """Rivals come from earlier batches only, so the order in which jobs end changes nothing."""

    metric: Metric
    rivals: Sequence[Trial]  # complete, and on the same splits

    def first_folds(self, on: tuple[Split, ...]) -> tuple[Split, ...]:
        return on if len(self.rivals) < _MIN_RIVALS else on[: math.ceil(len(on) / 3)]

    def is_hopeless(self, counts: Counts) -> bool:
        """Below the median rival on these documents, and behind the leader beyond chance."""
        n, totals = len(counts), counts.sum(axis=0)
        score = self.metric.score
        rivals = [score(rival.counts[:n].sum(axis=0)) for rival in self.rivals]
        if not self.metric.per_document:  # nothing measures chance: it must trail them all
            return score(totals) < min(rivals)
        if n < 2 or score(totals) >= np.median(rivals):
            return False
        leader = max(self.rivals, key=lambda rival: rival.score).counts[:n]
        leads = leader.sum(axis=0)
        gaps_without_one = [score(leads - leader[i]) - score(totals - counts[i]) for i in range(n)]
        jackknife_error = math.sqrt((n - 1) * np.var(gaps_without_one))
        return score(leads) - score(totals) > _STANDARD_ERRORS * jackknife_error
