"""Compare learners over several data sets, after Demšar (2006) and Benavoli et al. (2016)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import stats

from metaopt._utils.arrays import Floats
from metaopt.metrics.significance import holm
from metaopt.report.study.questions import LEVEL

_DIGITS = 10  # scores that agree this far are tied


@dataclass(frozen=True)
class SignedRanks:
    """An exact two-sided Wilcoxon test. Data sets without a difference are left out."""

    wins: int
    ties: int
    losses: int
    is_ahead: bool  # whether the positive differences have the larger sum of ranks
    p: float

    @classmethod
    def of(cls, differences: Sequence[float] | Floats) -> "SignedRanks":
        rounded = np.round(differences, _DIGITS)
        unequal = rounded[rounded != 0]
        ranks = (2 * stats.rankdata(np.abs(unequal))).astype(int)  # tied ones may end in a half
        lead, chances = ranks @ np.sign(unequal), np.ones(1)
        for rank in ranks:  # with ties, SciPy's exact test takes up to a second
            chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
        p = float(chances[np.abs(2 * np.arange(len(chances)) - ranks.sum()) >= abs(lead)].sum())
        wins = int((unequal > 0).sum())
        return cls(wins, len(rounded) - len(unequal), len(unequal) - wins, bool(lead > 0), p)


@dataclass(frozen=True)
class Ranking:
    scores: Mapping[str, Sequence[float]]  # each learner's, on the same data sets

    @cached_property
    def _table(self) -> Floats:
        return np.round(list(self.scores.values()), _DIGITS)

    @property
    def size(self) -> int:
        return int(self._table.shape[1])

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """The best first. On each data set the highest score has rank 1, and ties share ranks."""
        means = stats.rankdata(-self._table, axis=0).mean(axis=1).tolist()
        return dict(sorted(zip(self.scores, means, strict=True), key=lambda pair: pair[1]))

    @property
    def leaders(self) -> list[str]:
        """The learners with the best mean rank."""
        best = min(self.mean_ranks.values())
        return [name for name, rank in self.mean_ranks.items() if rank == best]

    @cached_property
    def winners(self) -> list[set[str]]:
        """The learners with the highest score, for each data set."""
        names = np.array(list(self.scores))
        return [set(names[each == each.max()].tolist()) for each in self._table.T]

    @cached_property
    def friedman(self) -> tuple[float, float] | None:
        """The statistic, corrected for ties, and its p-value. It takes three learners."""
        if len(self.scores) < 3:
            return None
        if not np.ptp(self._table, axis=0).any():
            return 0.0, 1.0
        found = stats.friedmanchisquare(*self._table)
        return float(found.statistic), float(found.pvalue)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], SignedRanks]:
        """A test for every two learners, the one with the better mean rank first."""
        return {
            (first, second): SignedRanks.of(np.subtract(self.scores[first], self.scores[second]))
            for first, second in combinations(self.mean_ranks, 2)
        }

    @cached_property
    def corrected(self) -> dict[tuple[str, str], float]:
        return dict(zip(self.pairs, holm([test.p for test in self.pairs.values()]), strict=True))

    def differ(self, first: str, second: str) -> bool:
        is_any = self.friedman is None or self.friedman[1] < LEVEL
        return is_any and self.corrected[first, second] < LEVEL

    @cached_property
    def groups(self) -> list[list[str]]:
        """The longest runs of neighbours in rank, of which no two differ significantly."""
        names, last = list(self.mean_ranks), 0
        groups = []
        for start in range(len(names)):
            end = start + 1
            while end < len(names) and not any(
                self.differ(each, names[end]) for each in names[start:end]
            ):
                end += 1
            if end > max(last, start + 1):
                groups.append(names[start:end])
            last = max(last, end)
        return groups
