"""The stored searches of an experiment, grouped for comparison.

The fields of `StoredTrial` and `StoredSearch` are filled by name from the keys of `search.json` and
`results.json`. Their scores are such that higher is better, so a loss is negated.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, median
from typing import Any, TypeVar

from metaopt.metrics import Scale
from metaopt.tasks.linking import RULES

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

# A seed and an outer fold. All searches of one repetition use the same splits.
Repetition = tuple[int, int | None]

BUILT_IN = ""  # the strategy of the baseline that is measured beside every search


@dataclass(frozen=True)
class AlignedScale(Scale):
    """Prints all scores and their differences with the decimals of a typical score."""

    typical: float = 0.0

    def format(self, value: float | None) -> str:
        decimals = super().format(self.typical).partition(".")[2]
        if value is None or "e" in decimals or abs(value) > 1e13:
            return super().format(value)
        return f"{self.factor * value + 0.0:.{len(decimals)}f}"


@dataclass(frozen=True)
class StoredTrial:
    digest: str
    scored_on: str
    score: float | None  # None if the trial failed or was dropped by racing
    elapsed: float
    values: dict[str, Any] | None  # features for random trials only; format 1 has no others
    splits: int | None = None  # equal for trials on the same splits; absent from early files


@dataclass(frozen=True, eq=False)
class StoredSearch:
    dataset: str | None
    learner: str
    strategy: str  # its title in the experiment file
    method: str  # the strategy's registered name
    seed: int
    fold: int | None
    folder: str
    is_raced: bool
    seconds: float
    scored_on: str
    scores: dict[str, float]  # the winner's, by kind
    chosen_by: list[str]  # the kinds of score that are optimistic
    overfitting: str | None  # the text of the warning, if any
    best: dict[str, Any]
    steps: list[str]
    start: dict[str, Any]
    varied: list[str]  # the groups of dimensions in which its trials differ
    problem: dict[str, str]
    trials: list[StoredTrial]
    tables: dict[str, list[dict[str, Any]]]
    test_counts: list[list[float]] | None  # the metric's counts, a row for each test document
    test_rows: int | None
    classifier: str | None
    front: list[dict[str, Any]]  # empty with a single objective
    importances: dict[str, float]  # by feature
    ended_by_budget: bool
    expected: dict[str, float] | None  # score, low and high
    why_no_expected: str | None
    members: list[dict[str, Any]]  # each model's weight and values
    division: str
    columns: dict[str, str]  # what became of each column of a table
    diagnosis: dict[str, Any]  # with outer folds, of all of them together
    baseline: dict[str, Any] | None  # its name, and its scores as for a search
    baseline_counts: list[list[float]] | None

    @property
    def is_search(self) -> bool:
        """Whether it chose settings. These two do so even with one trial."""
        return len(self.trials) > 1 or self.method in ("auto", "threshold")

    @property
    def is_rules(self) -> bool:
        return self.method == RULES

    @property
    def models(self) -> list[tuple[dict[str, Any], float]]:
        """The values and weight of each model, of which a blend has several."""
        return [(each["values"], each["weight"]) for each in self.members] or [(self.best, 1.0)]

    @property
    def repetition(self) -> Repetition:
        return self.seed, self.fold

    def curve(self, kind: str) -> list[tuple[int, float, float]]:
        """Return the number, time and score of each trial on the last splits of this kind.

        Other splits are not comparable: tuned MMST first trains and scores on two thirds of the
        data, where scores are higher.
        """
        own = [(n, trial) for n, trial in enumerate(self.trials, 1) if trial.scored_on == kind]
        last = own[-1][1].splits if own else None
        if last is None and kind == "train" and "mmst_tuning" in self.tables:
            return []
        return [(n, t.elapsed, t.score) for n, t in own if t.splits == last and t.score is not None]


@dataclass(frozen=True)
class System:
    """A learner with a strategy, and one search for each repetition."""

    learner: str
    strategy: str | None  # None if validation chose different strategies in the repetitions
    searches: Sequence[StoredSearch] = field(compare=False)

    @property
    def learns_nothing(self) -> bool:
        return self.strategy == BUILT_IN or self.is_rules

    @property
    def is_rules(self) -> bool:
        """As the baseline beside every search, or as a strategy."""
        return self.learner == RULES if self.strategy == BUILT_IN else self.searches[0].is_rules

    @property
    def title(self) -> str:
        if self.learns_nothing:
            return self.strategy or self.learner
        return f"{self.learner}, {self.strategy or 'optimised'}"

    @property
    def names(self) -> dict[str, str | None]:
        return {"learner": self.learner, "strategy": self.strategy}

    @property
    def method(self) -> str | None:
        return None if self.strategy is None else self.searches[0].method

    @property
    def is_search(self) -> bool:
        return self.strategy is None or any(search.is_search for search in self.searches)

    def mean(self, kind: str) -> float | None:
        scores = [search.scores[kind] for search in self.searches if kind in search.scores]
        return fmean(scores) if len(scores) == len(self.searches) else None

    def is_optimistic(self, kind: str) -> bool:
        """Whether this score uses data on which the winner was chosen."""
        if self.strategy is None:
            return kind != "test"
        return any(kind in search.chosen_by for search in self.searches)


@dataclass(frozen=True)
class Dataset:
    name: str | None
    searches: Sequence[StoredSearch]
    results: dict[str, Any]  # the content of results.json
    significance: dict[str, Any] | None = None  # None until the run has finished

    @cached_property
    def scale(self) -> Scale:
        sizes = [abs(score) for search in self.searches for score in search.scores.values()]
        return AlignedScale(**self.results["scale"], typical=median(sizes or [0]))

    @cached_property
    def repetitions(self) -> set[Repetition]:
        return {search.repetition for search in self.searches}

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({seed for seed, _ in self.repetitions})

    @cached_property
    def outer_folds(self) -> int:
        return len({fold for _, fold in self.repetitions} - {None})

    @cached_property
    def validation(self) -> str:
        return "dev" if self.searches[0].problem["validation"] == "dev" else "folds"

    @cached_property
    def unit(self) -> str:
        """The unit of the metric's counts. A block is a group of rows, or a random set of rows."""
        return "document" if self.searches[0].problem["task"] == "coreference" else "block"

    @cached_property
    def training_size(self) -> tuple[int, str] | None:
        """The amount of training data and its unit; with outer folds, that of the first."""
        problem = self.searches[0].problem
        unit = next((each for each in ("document", "row", "pair") if f"{each}s" in problem), None)
        return (int(problem[f"{unit}s"]), unit) if unit else None

    @cached_property
    def learners(self) -> dict[str, list[StoredSearch]]:
        return grouped(self.searches, lambda search: search.learner)

    @cached_property
    def systems(self) -> list[System]:
        """The rules are the same with every learner, so they come once, and last."""
        pairs = grouped(self.searches, lambda search: (search.learner, search.strategy))
        found = [System(*names, searches) for names, searches in pairs.items()]
        rules = [system for system in found if system.is_rules]
        return [system for system in found if system not in rules] + rules[:1]

    @property
    def is_plain_fit(self) -> bool:
        """Whether it is only `auto`, whose user wants a model and not a study of the search."""
        return [system.method for system in self.systems] == ["auto"]

    @cached_property
    def defaults(self) -> dict[str, System]:
        """With a history, the strategy default chooses among trials, and so does not count."""
        return {s.learner: s for s in self.systems if s.method == "default" and not s.is_search}

    @cached_property
    def floor(self) -> System | None:
        """The baseline that learns nothing: the rules, or the best constant."""
        if ran := [system for system in self.systems if system.is_rules]:
            return ran[0]
        first = [own[0] for own in grouped(self.searches, lambda s: s.repetition).values()]
        searches = [
            replace(search, **own, trials=[], method=BUILT_IN, test_counts=search.baseline_counts)
            for search in first
            if search.baseline
            for own in [{key: search.baseline[key] for key in ("scores", "expected")}]
        ]
        if len(searches) < len(first):
            return None
        return System((first[0].baseline or {})["name"], BUILT_IN, searches)

    @cached_property
    def all_systems(self) -> list[System]:
        """Also those that no one strategy stands for."""
        floors = [self.floor] if self.floor else []
        return list(dict.fromkeys([*self.systems, *self.optimised.values(), *floors]))

    def system(self, names: Mapping[str, str | None]) -> System | None:
        if names["strategy"] is None:
            return self.optimised.get(str(names["learner"]))
        return next(
            (each for each in self.all_systems if each.names.items() <= names.items()), None
        )

    @cached_property
    def optimised(self) -> dict[str, System]:
        """For each learner that was searched, the best search on validation in each repetition.

        Choosing by the mean over outer folds would use every fold's test documents.
        """
        chosen, kind = {}, self.validation
        for learner, searches in self.learners.items():
            learned = (s for s in searches if kind in s.scores and not s.is_rules)
            repetitions = grouped(learned, lambda search: search.repetition)
            is_complete = len(repetitions) == len({search.repetition for search in searches})
            if is_complete and any(search.is_search for search in searches):
                best = [max(each, key=lambda s: s.scores[kind]) for each in repetitions.values()]
                titles = {search.strategy for search in best}
                chosen[learner] = System(learner, titles.pop() if len(titles) == 1 else None, best)
        return chosen

    def systems_with_table(self, table: str, *columns: str) -> list[System]:
        """Return the systems that recorded this table, with these columns, in every repetition.

        The content is checked because another strategy may record a table of the same name.
        """

        def fits(search: StoredSearch) -> bool:
            rows = search.tables.get(table, [])
            is_numeric = all(isinstance(v, int | float) for row in rows for v in row.values())
            is_validated = any(trial.scored_on == self.validation for trial in search.trials)
            has_columns = all(set(columns) <= row.keys() for row in rows)
            return bool(rows) and is_numeric and is_validated and has_columns

        return [system for system in self.systems if all(map(fits, system.searches))]


@dataclass(frozen=True)
class Study:
    results: dict[str, Any]  # the content of results.json
    searches: Sequence[StoredSearch]

    @property
    def is_finished(self) -> bool:
        return self.results["significance"] is not None

    @property
    def warnings(self) -> list[str]:
        """The searches' distinct warnings of leaks."""
        entries = self.results["results"]
        return list(dict.fromkeys(text for each in entries for text in each["warnings"]))

    @cached_property
    def datasets(self) -> list[Dataset]:
        by_name = grouped(self.searches, lambda search: search.dataset)
        tests = {each["dataset"]: each for each in self.results["significance"] or ()}
        return [
            Dataset(name, _complete_repetitions(own), self.results, tests.get(name))
            for name, own in by_name.items()
        ]


def baseline_names(learner: str, strategy: str) -> list[str]:
    """The values of the key `baseline` that stand for this system."""
    return [learner, strategy, f"{learner}, {strategy}"]


def by_title(results: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    """The experiment file's "learners" or "strategies", by the names that the results have."""
    return {each.get("label") or each["name"]: each for each in results["settings"].get(key, ())}


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _complete_repetitions(searches: Sequence[StoredSearch]) -> list[StoredSearch]:
    """Drop a repetition that an interrupted run finished for only some of its searches."""
    sizes = Counter(search.repetition for search in searches)
    return [search for search in searches if sizes[search.repetition] == max(sizes.values())]


def overfitting_warning(entry: Mapping[str, Any], scale: Scale) -> str | None:
    """Return a warning if the search raised the training score but not the validation score."""
    before, after = entry["start_scores"], entry["scores"]
    kinds = before.keys() & after.keys()
    held_out = next((kind for kind in ("dev", "folds") if kind in kinds), None)
    if held_out is None or "train" not in kinds:
        return None
    gains = {kind: scale.value(after[kind] - before[kind]) for kind in kinds}
    if gains["train"] <= 0 or gains[held_out] > 0:
        return None
    where = f"{entry['dataset']}, " if entry.get("dataset") else ""
    where += f"seed {entry['seed']}" + ("" if entry["fold"] is None else f", fold {entry['fold']}")
    train, unseen = (
        f"{scale.format(before[k])} to {scale.format(after[k])}" for k in ("train", held_out)
    )
    return (
        f"Warning: {entry['strategy']} overfits {entry['learner']} ({where}). The training score "
        f"went from {train}, but the score on {held_out} from {unseen}. The strategy mmst ranks "
        "its states on validation data instead."
    )
