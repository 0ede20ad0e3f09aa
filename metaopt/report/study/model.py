"""An experiment's searches, grouped the way that they are compared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)

Round = tuple[int, int | None]  # a seed and an outer fold: its searches share their splits


@dataclass(frozen=True)
class StoredTrial:
    digest: str
    scored_on: str
    score: float | None  # None where it failed, or was dropped in a race
    elapsed: float
    values: dict[str, Any] | None  # kept for random trials only
    splits: int | None = None  # the same for those that compare; early files lack it


@dataclass(frozen=True, eq=False)
class StoredSearch:
    dataset: str | None
    learner: str
    strategy: str  # its title in the experiment file
    method: str  # the strategy's own name, whatever its title
    seed: int
    fold: int | None
    folder: str
    is_raced: bool
    crossing_share: float  # of the user's own pairs, those that no fold scores
    seconds: float
    scored_on: str
    scores: dict[str, float]  # the winner's, by kind
    chosen_by: list[str]  # the kinds that are optimistic
    overfitting: str | None  # the warning
    best: dict[str, Any]
    steps: list[str]
    start: dict[str, Any]
    varied: list[str]  # the groups of dimensions in which its trials differ
    problem: dict[str, str]
    trials: list[StoredTrial]
    tables: dict[str, list[dict[str, Any]]]
    test_counts: list[list[float]] | None  # the metric's, one row for each test document
    classifier: str | None

    @property
    def round(self) -> Round:
        return self.seed, self.fold

    def curve(self, kind: str) -> list[tuple[int, float, float]]:
        """The number, time and score of each trial on the last splits of this kind.

        Tuned MMST first trains and scores on two thirds of the data, where scores are higher.
        """
        own = [(n, trial) for n, trial in enumerate(self.trials, 1) if trial.scored_on == kind]
        last = own[-1][1].splits if own else None
        if last is None and kind == "train" and "mmst_tuning" in self.tables:
            return []
        return [(n, t.elapsed, t.score) for n, t in own if t.splits == last and t.score is not None]


@dataclass(frozen=True)
class System:
    """A learner, set up in one way: one search for each round."""

    learner: str
    strategy: str | None  # None where validation chooses among the strategies
    searches: Sequence[StoredSearch]

    @property
    def title(self) -> str:
        return f"{self.learner}, {self.strategy or 'optimised'}"

    @property
    def chosen(self) -> str | None:
        """The strategy of all its searches, if they share one."""
        strategies = {search.strategy for search in self.searches}
        return strategies.pop() if len(strategies) == 1 else None

    def mean(self, kind: str) -> float | None:
        scores = [search.scores[kind] for search in self.searches if kind in search.scores]
        return fmean(scores) if len(scores) == len(self.searches) else None

    def is_optimistic(self, kind: str) -> bool:
        """Whether a choice was made on the data behind this score."""
        if self.strategy is None:
            return kind != "test"
        return any(kind in search.chosen_by for search in self.searches)


@dataclass(frozen=True)
class Dataset:
    name: str | None
    searches: Sequence[StoredSearch]
    significance: dict[str, Any] | None = None  # None until the run has finished

    @cached_property
    def rounds(self) -> set[Round]:
        return {search.round for search in self.searches}

    @cached_property
    def validation(self) -> str:
        return "dev" if self.searches[0].problem["validation"] == "dev" else "folds"

    @cached_property
    def unit(self) -> str:
        """What the metric counts by. A block is a table's group, or rows dealt at random."""
        return "document" if self.searches[0].problem["task"] == "coreference" else "block"

    @cached_property
    def learners(self) -> dict[str, list[StoredSearch]]:
        return grouped(self.searches, lambda search: search.learner)

    @cached_property
    def systems(self) -> list[System]:
        pairs = grouped(self.searches, lambda search: (search.learner, search.strategy))
        return [System(*names, searches) for names, searches in pairs.items()]

    @cached_property
    def defaults(self) -> dict[str, System]:
        return {s.learner: s for s in self.systems if s.searches[0].method == "default"}

    @cached_property
    def optimised(self) -> dict[str, System]:
        """For each learner that was searched, each round's best search on validation.

        A choice by the mean over outer folds would have seen every fold's test documents.
        """
        chosen, kind = {}, self.validation
        for learner, searches in self.learners.items():
            rounds = grouped((s for s in searches if kind in s.scores), lambda s: s.round)
            is_whole = len(rounds) == len({search.round for search in searches})
            if is_whole and any(len(search.trials) > 1 for search in searches):
                best = [max(each, key=lambda s: s.scores[kind]) for each in rounds.values()]
                chosen[learner] = System(learner, None, best)
        return chosen

    def recording(self, table: str, *columns: str) -> list[System]:
        """Those with such a table in every round. Another strategy's may merely share its name."""

        def fits(search: StoredSearch) -> bool:
            rows = search.tables.get(table, [])
            is_numeric = all(isinstance(v, int | float) for row in rows for v in row.values())
            is_validated = any(trial.scored_on == self.validation for trial in search.trials)
            has_columns = all(set(columns) <= row.keys() for row in rows)
            return bool(rows) and is_numeric and is_validated and has_columns

        return [system for system in self.systems if all(map(fits, system.searches))]

    def ranked(self, systems: Iterable[System]) -> list[tuple[System, float]]:
        """By validation score, the best first. Test scores never rank anything."""
        scored = [(s, score) for s in systems if (score := s.mean(self.validation)) is not None]
        return sorted(scored, key=lambda pair: -pair[1])


@dataclass(frozen=True)
class Study:
    results: dict[str, Any]  # the content of results.json
    searches: Sequence[StoredSearch]

    @property
    def is_finished(self) -> bool:
        return self.results["significance"] is not None

    @cached_property
    def datasets(self) -> list[Dataset]:
        by_name = grouped(self.searches, lambda search: search.dataset)
        tests = {each["dataset"]: each for each in self.results["significance"] or ()}
        return [Dataset(name, _whole_rounds(own), tests.get(name)) for name, own in by_name.items()]


def grouped(
    searches: Iterable[StoredSearch], key: Callable[[StoredSearch], K]
) -> dict[K, list[StoredSearch]]:
    groups: dict[K, list[StoredSearch]] = defaultdict(list)
    for search in searches:
        groups[key(search)].append(search)
    return dict(groups)


def _whole_rounds(searches: Sequence[StoredSearch]) -> list[StoredSearch]:
    """An interrupted run may end in half a round, whose splits only some learners have met."""
    sizes = Counter(search.round for search in searches)
    return [search for search in searches if sizes[search.round] == max(sizes.values())]
