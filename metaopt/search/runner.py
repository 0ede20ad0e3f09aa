"""Run each distinct trial of a search once, within the budget, and report trials in order."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from metaopt.errors import UserError
from metaopt.search.batch import DROPPED, BatchRunner, Race
from metaopt.search.journal import Journal
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.splits import Split
from metaopt.search.trial import Trial, trial_digest
from metaopt.space import Candidate

_FAILURES_TO_GIVE_UP = 5
_VALUES_AT_ONCE = 250_000  # limits the candidates that are built before the first one runs


class BudgetSpent(Exception):
    """Raised by `Search.evaluate` when the budget is spent.

    A strategy should not catch it. The best trial so far then wins.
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


class TrialRunner:
    def __init__(
        self,
        problem: Problem,
        batches: BatchRunner,
        budget: Budget,
        journal: Journal,
        listener: Listener,
        racing: bool,
    ) -> None:
        self._problem, self._batches, self._budget = problem, batches, budget
        self._journal, self._listener, self._racing = journal, listener, racing
        self._trials: dict[str, Trial] = {}
        self._best: dict[tuple[Split, ...], Trial] = {}
        self._last_on: tuple[Split, ...] = ()
        self._began = time.monotonic()

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def elapsed(self) -> float:
        """Seconds of searching until the last trial ended. Replaying adds none."""
        return max((trial.elapsed for trial in self._trials.values()), default=0.0)

    @property
    def best(self) -> Trial | None:
        """The best trial on the splits last used. Scores on other splits do not compare."""
        return self._best.get(self._last_on)

    def evaluate(self, candidates: Iterable[Candidate], on: tuple[Split, ...]) -> list[Trial]:
        """All portions race against the same rivals, so their size changes no result."""
        race = None
        if self._racing:
            rivals = [each for each in self._trials.values() if each.on == on and not each.error]
            race = Race(self._problem.metric, rivals)
        waiting, size = iter(candidates), 1 + _VALUES_AT_ONCE // max(len(self._problem.space), 1)
        trials: list[Trial] = []
        while portion := [self._problem.complete(each) for each in islice(waiting, size)]:
            trials += self._evaluate(portion, on, race)
        return trials

    def _evaluate(
        self, complete: list[Candidate], on: tuple[Split, ...], race: Race | None
    ) -> list[Trial]:
        digests = [trial_digest(candidate, on) for candidate in complete]
        new = {d: c for d, c in zip(digests, complete, strict=True) if d not in self._trials}
        room = (self._budget.max_trials or math.inf) - len(self._trials)
        if on in self._best:
            self._last_on = on
        for trial in self._in_order(list(new.values())[: int(min(room, len(new)))], on, race):
            self._add(trial)
        if not new.keys() <= self._trials.keys():
            raise BudgetSpent
        return [self._trials[digest] for digest in digests]

    def evaluate_aside(self, candidate: Candidate, on: tuple[Split, ...]) -> Trial:
        """Evaluate a candidate after the search, without counting it against the budget."""
        known = self._trials.get(trial_digest(candidate, on))
        if known is None or known.error == DROPPED:
            known = self._journal.find(candidate, on, aside=True)
        if known is not None:
            return known
        (trial,) = self._batches.run([candidate], on)
        self._journal.append(trial, None, aside=True)
        return trial

    def explain_failure(self) -> UserError:
        """The error for a search with no result. A journal of failures only is deleted."""
        trials = self.trials
        if not trials:
            return UserError("the strategy evaluated no candidate. Call run.evaluate in `search`.")
        failures = [trial for trial in trials if trial.error]
        if len(failures) == len(trials):
            self._journal.clear()
        return UserError(
            f"the search has no result: {len(failures)} of its {len(trials)} trial(s) failed. "
            f"The cause of the first: {failures[0].error}"
        )

    def _in_order(
        self, candidates: list[Candidate], on: tuple[Split, ...], race: Race | None
    ) -> Iterator[Trial]:
        """Replay or run the trials, in the order of the candidates, until time is up."""
        ended = {c: trial for c in candidates if (trial := self._journal.find(c, on)) is not None}
        limit = self._budget.max_seconds or math.inf
        for place, trial in enumerate(map(ended.get, candidates)):
            # Do not replay trials that ended after the current limit, under a larger one.
            is_late = trial and trial.elapsed > limit and self._journal.max_seconds(trial) > limit
            if is_late and (place or self._trials):
                candidates = candidates[:place]
                break
        if replayed := [ended[c].elapsed for c in candidates if c in ended]:
            self._began = time.monotonic() - max(self.elapsed, *replayed)
        begun = bool(self._trials or ended)

        def time_is_up() -> bool:
            nonlocal begun
            is_up, begun = begun and time.monotonic() - self._began > limit, True
            return is_up

        work = self._batches.run([c for c in candidates if c not in ended], on, race, time_is_up)
        with closing(work):  # cancels the running jobs if the search stops
            for candidate in candidates:
                while candidate not in ended and (fresh := next(work, None)) is not None:
                    ended[fresh.candidate] = replace(fresh, elapsed=time.monotonic() - self._began)
                    self._journal.append(ended[fresh.candidate], self._budget.max_seconds)
                if candidate not in ended:
                    return
                yield ended[candidate]

    def _add(self, trial: Trial) -> None:
        self._trials[trial.digest] = trial
        if trial.error is None and trial.score > self._best.setdefault(trial.on, trial).score:
            self._best[trial.on] = trial
        if trial.on in self._best:
            self._last_on = trial.on
        self._listener.trial_ended(len(self._trials) - 1, trial, self._best.get(trial.on))
        if not self._best and len(self._trials) >= _FAILURES_TO_GIVE_UP:
            raise self.explain_failure()
