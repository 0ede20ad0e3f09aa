"""Find the candidates that earlier searches rated best, and translate them to another problem."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from metaopt.errors import UserError, notify
from metaopt.learners.choice import NAME, LearnerChoice, qualified
from metaopt.search.journal import read_header, read_identity, read_records
from metaopt.search.problem import Problem
from metaopt.search.result import Result
from metaopt.space import Candidate, Value, Values
from metaopt.tasks import TrainingData

Source = str | os.PathLike[str] | Result
History = Source | Iterable[Source]

MAX_CANDIDATES = 6  # all that a misleading history can cost


class Earlier(NamedTuple):
    learner: str
    ranked: list[Mapping[str, Value]]  # best first
    fingerprints: Sequence[int]  # of some of its training data
    data: str = ""  # the digest of all of it


def read_history(history: History | None, own_folder: Path | None = None) -> list[Earlier]:
    """Searches inside `own_folder` are left out, or else a rerun would have another history."""
    sources = [history] if isinstance(history, str | os.PathLike | Result) else history or ()
    return [each for source in sources for each in _searches(source, own_folder)]


def best_earlier(
    history: Sequence[Earlier], problem: Problem, is_tested: bool = False
) -> tuple[Candidate, ...]:
    """Return the winners of the searches in `history`, then their runners-up, without repeats."""
    if history and is_tested:
        history = _blind_to_the_test(history, problem.task)
    if not history:
        return ()
    searches = sorted(history, key=lambda each: each.learner != problem.learner.name)
    found = {problem.complete(Candidate(Values({}))): None}
    for same_rank in zip_longest(*(_translated(each, problem) for each in searches)):
        found |= dict.fromkeys(filter(None, same_rank))
        if len(found) > MAX_CANDIDATES:
            break
    if len(found) == 1:
        notify("the history has no setting that this search could use, so it starts as usual.")
    return tuple(found)[1 : 1 + MAX_CANDIDATES]


def _blind_to_the_test(history: Sequence[Earlier], task: TrainingData) -> list[Earlier]:
    """The searches that saw only this task's data. Any other data may be its test data now."""
    own, data = set(task.fingerprints()), task.describe().get("data")
    kept = [
        each
        for each in history
        if (own.issuperset(each.fingerprints) if each.fingerprints else each.data == data)
    ]
    if len(kept) < len(history):
        notify(
            f"{len(history) - len(kept)} of the history's {len(history)} search(es) saw data that "
            "is not in this training data. It may be the test data, so they are left out."
        )
    return kept


def _searches(source: Source, own_folder: Path | None) -> Iterator[Earlier]:
    if isinstance(source, Result):
        scored = [(t.scored_on, t.score, t.candidate.values) for t in source.trials if not t.error]
        yield Earlier(source.learner, _ranked(scored), source.fingerprints)
        return
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"history takes output folders and results, not {source!r:.60}.")
    path = Path(source).expanduser()
    journals = sorted((path.parent if path.is_file() else path).rglob("journal-*.jsonl"))
    if not journals:
        raise UserError(
            f"{source}: holds no journal of a search. As history, name the `out` folder of an "
            "earlier search or experiment."
        )
    for journal in journals:
        if own_folder is None or not journal.resolve().is_relative_to(own_folder.resolve()):
            records = read_records(journal, repair=False).values()
            kept = (each for each in records if not (each["aside"] or each["error"]))
            scored = [(r.get("scored_on", "folds"), r["score"], r["values"]) for r in kept]
            header, identity = read_header(journal), read_identity(journal)
            seen = header.get("fingerprints", ()), identity.get("data", "")
            yield Earlier(identity.get("learner", ""), _ranked(scored), *seen)


def _ranked(scored: Sequence[tuple[str, float, Mapping[str, Value]]]) -> list[Mapping[str, Value]]:
    """A score on the training data or on a few splits ranks below all validation scores."""
    ranked = sorted(scored, key=lambda each: (each[0] not in ("folds", "dev"), -each[1]))
    return [values for _, _, values in ranked]


def _translated(earlier: Earlier, problem: Problem) -> Iterator[Candidate]:
    """Keep the values that the problem's space allows. The rest stay at their defaults."""
    space, is_choice = problem.space, isinstance(problem.learner, LearnerChoice)
    for values in earlier.ranked:
        learner = str(values.get(NAME, earlier.learner))
        kept: dict[str, Value] = {NAME: learner} if is_choice else {}
        for name, value in values.items():
            if not name.startswith("learner."):
                kept[name] = value
            elif name != NAME and (is_choice or learner == problem.learner.name):
                own = name.replace(f"learner.{learner}.", "learner.", 1)
                kept[qualified(own, learner) if is_choice else own] = value
        kept = {name: v for name, v in kept.items() if name in space and v in space[name]}
        candidate = problem.complete(Candidate(Values(kept)))
        if any((candidate.values.group("features") or {"": True}).values()):
            yield candidate
