"""A search's limits, and the clock that keeps its time."""

import heapq
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from metaopt.errors import UserError
from metaopt.search.trial import Trial

_OVERTIME = 1.1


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
    ended: float = 0.0  # when the trials ended. A resumed search has the same, and selects alike.
    is_resumed: bool = False
    _began: float = field(default_factory=time.monotonic)
    _reserve: float = 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def resume_at(self, elapsed: float) -> None:
        self._began, self.is_resumed = time.monotonic() - elapsed, True

    def reserve_for(self, trials: Iterable[Trial]) -> None:
        """Set aside the time to fit the best of these trials on all data."""
        best = heapq.nlargest(self.final_fits, trials, key=lambda trial: trial.score)
        self._reserve = self._fitting_seconds(best)

    def is_up(self) -> bool:
        return self.elapsed + self._reserve > self.limit

    def is_overdue(self) -> bool:
        return self.elapsed + self._reserve > _OVERTIME * self.limit

    def can_fit(self, trials: Iterable[Trial]) -> bool:
        """Whether fitting these trials on all data would end about in time."""
        return self.ended + self._fitting_seconds(trials) <= _OVERTIME * self.limit

    def refit_seconds(self, trial: Trial) -> float:
        return trial.seconds * self.units / sum(len(split.train) for split in trial.on)

    def _fitting_seconds(self, trials: Iterable[Trial]) -> float:
        seconds = list(map(self.refit_seconds, trials))
        return max([sum(seconds) / self.cores, *seconds])
