"""Whether today's code gives the trials that an earlier release left in a journal."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from metaopt.progress import track
from metaopt.search.batch import Batches
from metaopt.search.jobs import Job, Part
from metaopt.search.journal import Journal, Record, Records
from metaopt.search.ledger import Budget, BudgetSpent, Ledger
from metaopt.search.listener import Listener
from metaopt.search.plan import Plan
from metaopt.search.racing import DROPPED
from metaopt.search.trial import Trial
from metaopt.space import Choice, Space


@dataclass(frozen=True)
class Check:
    records: Sequence[Record] = ()  # those that may be replayed; none if any trial differed
    reruns: int = 0


def rechecked(records: Records, plan: Plan, batches: Batches) -> Check:
    """Failures, and the winner's scores on other splits, are left out: they all run again."""
    trials = _rehearsed(records, plan, batches)
    scored = [trial for trial in trials if not trial.error]
    if any(batches.metric.score(trial.counts.sum(axis=0)) != trial.score for trial in scored):
        return Check()
    samples = _samples(scored, plan.problem.space)
    for earlier in track(samples, "Checking the journal", unit="trial"):
        (now,) = batches.run([earlier.candidate], earlier.on)
        if not np.array_equal(now.counts, earlier.counts):
            return Check()
    kept = [records[trial.digest, False] for trial in trials if trial.error in (None, DROPPED)]
    return Check(kept, len(samples))


class _NoWork:
    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        raise BudgetSpent


def _rehearsed(records: Records, plan: Plan, batches: Batches) -> list[Trial]:
    """A record holds no step and no split. The strategy makes them again, as far as records go."""
    idle, unheard = replace(batches, executor=_NoWork()), Listener()
    ledger = Ledger(plan.problem, idle, Budget(), Journal(records), unheard, plan.racing)
    with suppress(BudgetSpent):
        plan.search(ledger, unheard)
    return ledger.trials


def _samples(trials: Sequence[Trial], space: Space) -> list[Trial]:
    """The best on each set of splits, and a few more, so that every trait is met once."""
    samples = [
        max((trial for trial in trials if trial.on == on), key=lambda trial: trial.score)
        for on in dict.fromkeys(trial.on for trial in trials)
    ]
    traits = {trial: _traits(trial, space) for trial in trials}
    unmet = set().union(*traits.values()).difference(*(traits[trial] for trial in samples))
    while unmet:
        samples.append(max(trials, key=lambda trial: len(traits[trial] & unmet)))
        unmet -= traits[samples[-1]]
    return samples


def _traits(trial: Trial, space: Space) -> set[Hashable]:
    """What brings other code into play: a kind of step, a dimension, an option of a choice."""
    steps: set[Hashable] = {type(step).__qualname__ for step in trial.candidate.steps}
    return steps | {
        (name, value) if isinstance(space[name], Choice) else name
        for name, value in trial.candidate.values.items()
        if value or not name.startswith("features.")
    }
