"""A search's limits, and the clock that keeps its time."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from metaopt._utils.clock import now
from metaopt.errors import UserError
from metaopt.search.trial import Trial
from metaopt.space import Candidate
from metaopt.tasks import Units

_OVERTIME, _SELECTING = 1.03, 0.02  # shares of the limit
_USUAL_MEMBERS = 4
_SHORTEST_FIT = 0.5  # seconds
_NEARLY_ALL = 0.94


class BudgetSpent(Exception):
    """Raised by `Search.evaluate` when the budget is spent.

    A strategy should not catch it. The model is then selected from the trials so far.
    """


@dataclass(frozen=True)
class Budget:
    max_trials: int | None = None
    max_seconds: float | None = None
    max_trial_seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            kind = int if name == "max_trials" else int | float
            if limit is not None and not (isinstance(limit, kind) and limit > 0):
                raise UserError(f"{name} must be a number above 0, not {limit!r}.")


@dataclass
class Clock:
    """Keeps the time of one search, whose limit includes `final_fits` fits on all `units`."""

    limit: float = math.inf
    final_fits: int = 1
    units: int = 0
    cores: int = 1
    has_model: Callable[[Candidate, Units], bool] = lambda *_: False
    ended: float = 0.0  # when the trials ended. A resumed search has the same, and selects alike.
    is_resumed: bool = False
    _began: float = field(default_factory=now)
    _reserve: float = 0.0

    @property
    def elapsed(self) -> float:
        return now() - self._began

    def resume_at(self, elapsed: float) -> None:
        self._began, self.is_resumed = now() - elapsed, True

    def reserve_for(self, trials: Iterable[Trial]) -> None:
        """Set aside the time to fit the best of these trials on all data."""
        best = heapq.nlargest(self.final_fits, trials, key=lambda trial: trial.score)
        if len(best[0].on) == 1:  # its blends are small, and fitting again costs a whole trial
            best = best[:_USUAL_MEMBERS]
        needed = min(self._fitting_seconds(best), self.limit / 2)
        needed = 0 if self.keeps(best) else max(needed, self._fitting_seconds(best[:1]))
        self._reserve = needed + _SELECTING * self.limit

    def seconds_per_fit(self, splits: int, is_first: bool) -> float:
        """A later trial leaves half of the time, for its own final fit or for other trials."""
        left = (self.limit - self._reserve - self.elapsed) * (0.9 if is_first else 0.5)
        return max(left / (1 if splits == 1 else 1 + splits / self.cores), _SHORTEST_FIT)

    def final_seconds(self, trial: Trial, among: Sequence[Trial]) -> float:
        """The time for one of the final fits. Only a slow machine should cut it shorter."""
        own = self.refit_seconds(trial)
        share = own / max(self._fitting_seconds(among), 1e-9)
        usual = own * (1 if trial.is_cut_short else 2)
        return max(share * (self.limit - self.elapsed), usual) + _SHORTEST_FIT

    def keeps(self, trials: Sequence[Trial]) -> bool:
        """Whether the trials' own models should serve: fitting again gains little, or is late."""
        (split, *others) = trials[0].on
        if others or split.scheme != "folds" or self.limit == math.inf:
            return False
        is_needless = len(split.train) >= _NEARLY_ALL * self.units or not self.can_fit(trials)
        return is_needless and all(self.has_model(each.candidate, split.train) for each in trials)

    def is_up(self) -> bool:
        return self.elapsed + self._reserve > self.limit

    def is_overdue(self) -> bool:
        return self.elapsed + self._reserve > _OVERTIME * self.limit

    def can_fit(self, trials: Iterable[Trial]) -> bool:
        """Whether fitting these trials on all data would end about in time."""
        return self.ended + self._fitting_seconds(trials) <= _OVERTIME * self.limit

    def refit_seconds(self, trial: Trial) -> float:
        if trial.on[0].scheme in ("dev", "train") and self.has_model(
            trial.candidate, trial.on[0].train
        ):
            return 0.0
        return trial.seconds * self.units / sum(len(split.train) for split in trial.on)

    def _fitting_seconds(self, trials: Iterable[Trial]) -> float:
        seconds = list(map(self.refit_seconds, trials))
        return max([sum(seconds) / self.cores, *seconds])
