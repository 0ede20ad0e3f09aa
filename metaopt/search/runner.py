"""Run each distinct trial of a search once, within the budget, and report trials in order."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice

from metaopt.errors import UserError
from metaopt.search.batch import BatchRunner, Deadline
from metaopt.search.budget import Budget, BudgetSpent, Clock
from metaopt.search.journal import Journal
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.racing import Race
from metaopt.search.splits import Split
from metaopt.search.trial import Trial, trial_digest
from metaopt.space import Candidate

_VALUES_AT_ONCE = 250_000  # limits the candidates that are built before the first one runs


class TrialRunner:
    def __init__(
        self,
        problem: Problem,
        batches: BatchRunner,
        budget: Budget,
        journal: Journal,
        listener: Listener,
        clock: Clock,
    ) -> None:
        self._problem, self._batches, self._budget = problem, batches, budget
        self._journal, self._listener, self.clock = journal, listener, clock
        self._trials: dict[str, Trial] = {}
        self._best: dict[tuple[Split, ...], Trial] = {}
        self._last_on: tuple[Split, ...] = ()
        # A trial that the clock cut short has no record, and a rerun must not try it again.
        self._end = f"end under {budget} with {clock.final_fits} final fits"
        max_trials, clock.ended = journal.noted(self._end) or (budget.max_trials, 0.0)
        self._max_trials: float = max_trials or math.inf

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def count(self) -> int:
        return len(self._trials)

    @property
    def elapsed(self) -> float:
        """Seconds of searching until the last trial ended. Replaying adds none."""
        return max((trial.elapsed for trial in self._trials.values()), default=0.0)

    @property
    def best(self) -> Trial | None:
        """The best trial on the splits last used, since scores on other splits compare poorly.

        But a new candidate on a new holdout has earned nothing by coming last.
        """
        last = self._best.get(self._last_on)
        if last is None or last.scored_on != "holdout":
            return last
        others = [t for t in self._trials.values() if t.on != last.on and t.scored_on != "train"]
        if any(trial.candidate == last.candidate for trial in others):
            return last
        return max([last, *others], key=lambda trial: trial.score)

    def scored(self, on: tuple[Split, ...]) -> list[Trial]:
        """The trials that have a score on these splits."""
        return [trial for trial in self._trials.values() if trial.on == on and not trial.error]

    def evaluate(
        self, candidates: Iterable[Candidate], on: tuple[Split, ...], racing: bool, tunes: bool
    ) -> list[Trial]:
        """All portions race against the same rivals, so their size changes no result."""
        if self._problem.objectives.are_several:  # a trial that is behind may be on the front
            racing = False
        race = Race(self._problem.metric, self.scored(on)) if racing else None
        waiting, size = iter(candidates), 1 + _VALUES_AT_ONCE // max(len(self._problem.space), 1)
        trials: list[Trial] = []
        while portion := [self._problem.complete(each) for each in islice(waiting, size)]:
            trials += self._evaluate(portion, on, race, tunes)
        return trials

    def evaluate_aside(self, candidate: Candidate, on: tuple[Split, ...]) -> Trial:
        """Evaluate a candidate after the search, without counting it against the budget."""
        for known in self.scored(on):
            if known.candidate == candidate:
                return known
        if stored := self._journal.find(candidate, on, aside=True):
            return self._with_scores(stored)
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

    def _evaluate(
        self, complete: list[Candidate], on: tuple[Split, ...], race: Race | None, tunes: bool
    ) -> list[Trial]:
        digests = [trial_digest(candidate, on, tunes) for candidate in complete]
        new = {d: c for d, c in zip(digests, complete, strict=True) if d not in self._trials}
        room = int(min(self._max_trials - len(self._trials), len(new)))
        if on in self._best:
            self._last_on = on
        for trial in self._in_order(dict(islice(new.items(), room)), on, race, tunes):
            self._add(trial)
        if not new.keys() <= self._trials.keys():
            if len(self._trials) < self._max_trials:
                self.clock.ended = min(self.clock.elapsed, self.clock.limit)
                self._journal.note(self._end, [len(self._trials), self.clock.ended])
            raise BudgetSpent
        return [self._trials[digest] for digest in digests]

    def _in_order(
        self,
        candidates: dict[str, Candidate],
        on: tuple[Split, ...],
        race: Race | None,
        tunes: bool,
    ) -> Iterator[Trial]:
        """Replay or run the trials, in the order of the candidates, until time is up."""
        found = (self._journal.find(each, on, is_tuned=tunes) for each in candidates.values())
        digests, clock = list(candidates), self.clock
        ended = {
            trial.digest: self._with_scores(trial)
            for trial in found
            if trial and not (trial.is_cut_short and self._journal.max_seconds(trial) < clock.limit)
        }
        for place, trial in enumerate(map(ended.get, digests)):
            # Do not replay trials that ended after the current limit, under a larger one.
            is_late = trial and min(trial.elapsed, self._journal.max_seconds(trial)) > clock.limit
            if is_late and (place or self._trials):
                digests = digests[:place]
                break
        if replayed := [ended[digest].elapsed for digest in digests if digest in ended]:
            clock.resume_at(max(self.elapsed, *replayed))

        def has_result() -> bool:  # the first trial runs at any cost
            return bool(self._best) or any(not trial.error for trial in ended.values())

        waiting = [candidates[digest] for digest in digests if digest not in ended]
        if clock.is_up() and has_result():
            waiting = []
        deadline = Deadline(
            clock.is_up,
            lambda: clock.is_overdue() and has_result(),
            lambda: clock.seconds_per_fit(len(on), is_first=not has_result()),
        )
        work = self._batches.run(waiting, on, race, deadline, tunes)
        with closing(work):  # cancels the running jobs if the search stops
            for digest in digests:
                while digest not in ended and (fresh := next(work, None)) is not None:
                    ended[fresh.digest] = fresh = replace(fresh, elapsed=clock.elapsed)
                    self._journal.append(fresh, self._budget.max_seconds)
                if digest not in ended:
                    return
                yield ended[digest]

    def _with_scores(self, trial: Trial) -> Trial:
        """A journal holds `scores` only if there are several."""
        objectives = self._problem.objectives
        trial = replace(trial, scales=objectives.scales)
        if trial.scores or trial.error:
            return trial
        return replace(trial, scores={objectives.names[0]: trial.value})

    def _add(self, trial: Trial) -> None:
        self._trials[trial.digest] = trial
        self.clock.ended = max(self.clock.ended, trial.elapsed)
        if trial.error is None and trial.fitness > self._best.setdefault(trial.on, trial).fitness:
            self._best[trial.on] = trial
        if trial.on in self._best:
            self._last_on = trial.on
            if self._budget.max_seconds:
                self.clock.reserve_for(self.scored(trial.on))
        self._listener.trial_ended(len(self._trials) - 1, trial, self._best.get(trial.on))
        if not self._best and len(self._trials) >= self._problem.failures_to_give_up:
            raise self.explain_failure()
