"""Racing: drop a candidate that is clearly behind after some of its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.metrics import Counts, Metric
from metaopt.metrics.significance import lead
from metaopt.search.splits import Split, disjoint_runs
from metaopt.search.trial import Trial

DROPPED = "dropped by racing"
_MIN_RIVALS = 5
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Race:
    """Rivals come from earlier batches only, so the order in which jobs end changes nothing."""

    metric: Metric
    rivals: Sequence[Trial]  # complete, and on the same splits

    def checks(self, on: tuple[Split, ...]) -> list[int]:
        """After how many splits a candidate is checked."""
        # Folds that were scored together have no scores of their own.
        if len(self.rivals) < _MIN_RIVALS or len(self.rivals[0].split_counts) < len(on):
            return []
        # Later repeats score the same data again, so their rows are not independent.
        last = len(disjoint_runs(on)[0]) if on[0].scheme == "folds" else len(on)
        return list(range(1, min(last + 1, len(on))))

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
        return lead(self.metric, leader, counts) > _STANDARD_ERRORS
