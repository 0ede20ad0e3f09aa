"""Racing: drop a candidate that is clearly behind after some of its folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from metaopt.metrics import Counts, Metric
from metaopt.metrics.classes import scores_of
from metaopt.search.splits import Split, disjoint_runs
from metaopt.search.trial import Trial

Racing = bool | Literal["each-fold"]  # True checks once, after a third of the folds

DROPPED = "dropped by racing"
_MIN_RIVALS = 5
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Race:
    """Rivals come from earlier batches only, so the order in which jobs end changes nothing."""

    metric: Metric
    rivals: Sequence[Trial]  # complete, and on the same splits
    each_fold: bool = False

    def checks(self, on: tuple[Split, ...]) -> list[int]:
        """After how many splits a candidate is checked."""
        # Folds that were scored together have one row of counts, and no scores of their own.
        if len(self.rivals) < _MIN_RIVALS or len(self.rivals[0].counts) < len(on):
            return []
        # Later repeats score the same data again, so their rows are not independent.
        last = len(disjoint_runs(on)[0]) if on[0].scheme == "folds" else len(on)
        ends = range(1, last + 1) if self.each_fold else [min(math.ceil(len(on) / 3), last)]
        return [end for end in ends if end < len(on)]

    def is_hopeless(self, counts: Counts) -> bool:
        """Whether it is below the median rival here, and significantly behind the leader."""
        n, totals = len(counts), counts.sum(axis=0)
        score = self.metric.score
        rivals = [score(rival.counts[:n].sum(axis=0)) for rival in self.rivals]
        if not self.metric.per_document:  # no standard error, so it must trail every rival
            return score(totals) < min(rivals)
        if n < 2 or score(totals) >= np.median(rivals):
            return False
        leader = max(self.rivals, key=lambda rival: rival.score).counts[:n]
        leads = leader.sum(axis=0)
        gaps_without_one = scores_of(self.metric, leads - leader)
        gaps_without_one -= scores_of(self.metric, totals - counts)
        jackknife_error = math.sqrt((n - 1) * np.var(gaps_without_one))
        return score(leads) - score(totals) > _STANDARD_ERRORS * jackknife_error
