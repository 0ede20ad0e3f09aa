"""Find the journal that a search resumes, or one from a shorter run or from before an upgrade."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from metaopt._utils.digests import digest
from metaopt._utils.progress import track
from metaopt.errors import notify
from metaopt.search.batch import BatchRunner
from metaopt.search.budget import Budget, BudgetSpent, Clock
from metaopt.search.jobs import is_transient
from metaopt.search.journal import (
    Journal,
    Record,
    Records,
    header_of,
    read_header,
    read_identity,
    read_records,
    write_journal,
)
from metaopt.search.listener import Listener
from metaopt.search.plan import Plan
from metaopt.search.racing import DROPPED
from metaopt.search.runner import TrialRunner
from metaopt.search.trial import Trial
from metaopt.space import Choice, Space

_VERSIONS = {"metaopt_code", "libraries"}
# `own_code` covers the source of a learner's base classes, and any default may change.
_DEFAULTS = {"strategy_settings", "learner_settings", "space", "tune_decoding"}
_MAY_CHANGE_ON_UPGRADE = {*_VERSIONS, "own_code", *_DEFAULTS}
# `own_code` covers these whole objects, also if they are built in.
_IN_OWN_CODE = {"metric", "objective", "learner", "strategy"}


def open_journal(folder: Path, plan: Plan, batches: BatchRunner) -> Journal:
    """The file is named by the search's identity, so other data or settings get a new one."""
    path = folder / f"journal-{digest(sorted(plan.identity.items()))[:12]}.jsonl"
    if not path.exists() and (others := list(folder.glob("journal-*.jsonl"))):
        if family := [each for each in others if _differs_in_length(each, plan)]:
            _continue(path, family, plan)
        else:
            _migrate(path, others, plan, batches)
    records = read_records(path) if path.exists() else {}
    kept = {key: each for key, each in records.items() if not is_transient(each["error"])}
    return Journal(kept, path, _header(plan))


def _header(plan: Plan) -> Record:
    return header_of(plan.identity, plan.family, plan.fingerprints)


def _differs_in_length(journal: Path, plan: Plan) -> bool:
    changes = set(_changes(read_identity(journal), plan.identity))
    is_family = read_header(journal).get("family") == plan.family
    return is_family and changes <= {"strategy_settings", "own_code"}


def _continue(path: Path, family: list[Path], plan: Plan) -> None:
    """Copy the trials that this search shares with a run of other `trials` or `generations`."""
    runs = [(dry_run(plan, records), records) for records in map(read_records, family)]
    trials, records = max(runs, key=lambda run: len(run[0]))
    kept = [records[trial.digest, False] for trial in trials]
    write_journal(path, _header(plan), kept)
    notify(f"{path.parent}: the search continues after {len(kept)} earlier trial(s).")


def _migrate(path: Path, others: list[Path], plan: Plan, batches: BatchRunner) -> None:
    """Copy the trials of the same search from before an upgrade, or say why it starts afresh."""
    changes = {other: _changes(read_identity(other), plan.identity) for other in others}
    same = [other for other in others if set(changes[other]) <= _MAY_CHANGE_ON_UPGRADE]
    # Once the search has run under today's releases, any further change is the user's own edit.
    current = [other for other in same if not _is_upgrade(changes[other])]
    earlier = max(current or same or others, key=lambda other: other.stat().st_mtime)
    is_explained = any(name.removesuffix("_settings") in _IN_OWN_CODE for name in changes[earlier])
    named = [name for name in changes[earlier] if not (name == "own_code" and is_explained)]
    message = f"{path.parent}: since the last run, these changed: {', '.join(named)}."
    if _is_upgrade(changes[earlier]):
        check = recheck(read_records(earlier), plan, batches)
        if check.records:
            write_journal(path, _header(plan), check.records)
            notify(
                f"{message} {check.reruns} of the {len(check.records)} earlier trial(s) ran again "
                "with the same counts, so the search resumes."
            )
            return
        message += " Its earlier trials are not asked for, or do not come out the same."
    notify(f"{message} The search starts afresh. The earlier trials stay in {earlier.name}.")


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**now, **before} if now.get(name) != before.get(name)]


def _is_upgrade(changes: list[str]) -> bool:
    return not _VERSIONS.isdisjoint(changes) and set(changes) <= _MAY_CHANGE_ON_UPGRADE


@dataclass(frozen=True)
class Recheck:
    records: Sequence[Record] = ()  # those that may be replayed; none if any trial differed
    reruns: int = 0


def recheck(records: Records, plan: Plan, batches: BatchRunner) -> Recheck:
    """Run a sample of the trials again. Failed trials and those `aside` are never kept."""
    trials = dry_run(plan, records)
    scored = [trial for trial in trials if not trial.error]
    if any(plan.problem.metric.score(trial.counts.sum(axis=0)) != trial.score for trial in scored):
        return Recheck()
    samples = _samples(scored, plan.problem.space)
    for earlier in track(samples, "Checking the journal", unit="trial"):
        (now,) = batches.run([earlier.candidate], earlier.on)
        if not np.array_equal(now.counts, earlier.counts) or now.fitness != earlier.fitness:
            return Recheck()
    kept = [records[trial.digest, False] for trial in trials if trial.error in (None, DROPPED)]
    return Recheck(kept, len(samples))


def dry_run(plan: Plan, records: Records | None = None) -> list[Trial]:
    """Run the strategy without fitting anything, until it asks for a trial that has no record.

    This rebuilds the steps and splits of stored trials, which a journal does not hold. With no
    records, it raises the errors that the strategy finds before its first trial.
    """
    problem, listener = plan.problem, Listener()
    batches = BatchRunner(problem, problem.trainer(plan.seed), _NoExecutor())
    runner = TrialRunner(problem, batches, Budget(), Journal(records or {}), listener, Clock())
    with suppress(BudgetSpent):
        plan.search(runner, listener)
    return runner.trials


class _NoExecutor:
    def run(self, *_: object) -> NoReturn:
        raise BudgetSpent


def _samples(trials: Sequence[Trial], space: Space) -> list[Trial]:
    """The best on each set of splits, and a few more, so that each code path is covered."""
    samples = [
        max((trial for trial in trials if trial.on == on), key=lambda trial: trial.score)
        for on in dict.fromkeys(trial.on for trial in trials)
    ]
    paths = {trial: _code_paths(trial, space) for trial in trials}
    uncovered = set().union(*paths.values()).difference(*(paths[trial] for trial in samples))
    while uncovered:
        samples.append(max(trials, key=lambda trial: len(paths[trial] & uncovered)))
        uncovered -= paths[samples[-1]]
    return samples


def _code_paths(trial: Trial, space: Space) -> set[Hashable]:
    """What selects a code path: each kind of step, active dimension and chosen option."""
    steps: set[Hashable] = {type(step).__qualname__ for step in trial.candidate.steps}
    return steps | {
        (name, value) if isinstance(space.get(name), Choice) else name
        for name, value in trial.candidate.values.items()
        if value or not name.startswith("features.")
    }
