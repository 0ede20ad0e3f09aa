"""Which journal a search carries on: its own, one from before an upgrade, or a new one."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from metaopt._utils.digests import digest
from metaopt._utils.progress import track
from metaopt.errors import notify
from metaopt.search.batch import DROPPED, Batches
from metaopt.search.jobs import Job, Part, is_of_the_moment
from metaopt.search.journal import (
    Journal,
    Record,
    Records,
    read_identity,
    read_records,
    write_journal,
)
from metaopt.search.ledger import Budget, BudgetSpent, Ledger
from metaopt.search.listener import Listener
from metaopt.search.plan import Plan
from metaopt.search.trial import Trial
from metaopt.space import Choice, Space

_RELEASES = {"metaopt_code", "libraries"}
# `own_code` takes in the source of a learner's base classes, and a strategy may gain a setting.
_MOVED_BY_RELEASES = {*_RELEASES, "own_code", "strategy_settings"}


def open_journal(folder: Path, plan: Plan, batches: Batches) -> Journal:
    """Its name is the digest of the search's identity, so other data or settings get another."""
    path = folder / f"journal-{digest(sorted(plan.identity.items()))[:12]}.jsonl"
    if not path.exists() and (others := list(folder.glob("journal-*.jsonl"))):
        _take_over(path, others, plan, batches)
    records = read_records(path) if path.exists() else {}
    lasting = {key: each for key, each in records.items() if not is_of_the_moment(each["error"])}
    return Journal(lasting, path, plan.identity)


def _take_over(path: Path, others: list[Path], plan: Plan, batches: Batches) -> None:
    """Begin with the trials of the same search under earlier releases, or say why not."""
    changes = {other: _changes(read_identity(other), plan.identity) for other in others}
    same = [other for other in others if set(changes[other]) <= _MOVED_BY_RELEASES]
    # Once the search has run under today's releases, any further change is the user's own edit.
    current = [other for other in same if not _is_upgrade(changes[other])]
    earlier = max(current or same or others, key=lambda other: other.stat().st_mtime)
    news = f"{path.parent}: since the last run, these changed: {', '.join(changes[earlier])}."
    if _is_upgrade(changes[earlier]):
        check = rechecked(read_records(earlier), plan, batches)
        if check.records:
            write_journal(path, plan.identity, check.records)
            notify(
                f"{news} {check.reruns} of the {len(check.records)} earlier trial(s) ran again "
                "with the same counts, so the search resumes."
            )
            return
        news += " Its earlier trials do not come out the same."
    notify(f"{news} The search starts afresh. The earlier trials stay in {earlier.name}.")


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**now, **before} if now.get(name) != before.get(name)]


def _is_upgrade(changes: list[str]) -> bool:
    return not _RELEASES.isdisjoint(changes) and set(changes) <= _MOVED_BY_RELEASES


# MERGED: Whether today's code gives the trials that an earlier release left in a journal.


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
