"""The strategy interface: `SearchStrategy`, and the `Search` that it works with."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import ValidationError

from metaopt._utils.registry import Registry
from metaopt.errors import UserError, unknown_name
from metaopt.search.listener import Listener
from metaopt.search.problem import Facts, Problem
from metaopt.search.runner import TrialRunner
from metaopt.search.splits import Split, Splits
from metaopt.search.trial import Trial
from metaopt.space import Candidate, Dimension, Space, Value, Values

ChildRuns = Literal["all", "best"]
Need = Literal["features", "sampling", "weights", "decoding"]
Select = Literal["best", "highest", "robust", "blend"]

_IDLE_ROUNDS = 200


@dataclass(frozen=True, repr=False)
class Search:
    """What a strategy sees of a search. It hides cores, caches, the budget and the journal.

    Attributes
    ----------
    space : Space
        The dimensions that may be varied.
    start : Candidate
        The candidate to start from.
    rng : numpy.random.Generator
        The only source of randomness that a strategy may use.
    has_budget : bool
        Whether `max_trials` or `max_seconds` will stop the search.
    history : tuple of Trial
        The best candidates of earlier searches, scored again on `folds`, best first. `start` is
        then the first one's candidate.
    """

    space: Space
    start: Candidate
    rng: np.random.Generator
    _problem: Problem
    _splits: Splits
    _runner: TrialRunner
    _listener: Listener
    _racing: bool = False
    _tune_decoding: bool | None = None  # what the user asked for
    _tunes: bool = False
    has_budget: bool = False
    history: tuple[Trial, ...] = ()

    @property
    def facts(self) -> Facts:
        """The kind and size of the task, and the learner's name."""
        return self._problem.facts

    @property
    def objectives(self) -> tuple[str, ...]:
        """The names of the metric and any further objectives, in the order of `Trial.fitness`."""
        return self._problem.objectives.names

    @property
    def folds(self) -> tuple[Split, ...]:
        """The folds of the training data, or the one dev split."""
        return self._splits.folds

    @property
    def training(self) -> tuple[Split]:
        """The split that trains and scores on all training data, as published MMST does."""
        return self._splits.training

    @property
    def balance(self) -> float:
        """The share of the negative training rows that would equal the positive ones in number."""
        positives = self._problem.task.positive_share
        return min(positives / (1 - positives), 1.0) if positives < 1 else 1.0

    def holdout(self, share: float) -> Split:
        """Return a split that scores on `share` of the training data and trains on the rest."""
        return self._splits.holdout(share)

    def first_look(self, share: float) -> Split:
        """Return the first fold with only `share` of its data, to compare candidates cheaply."""
        return self._splits.first_look(share)

    def has_time_for(self, seconds: float) -> bool:
        """Whether `max_seconds` leaves so many `seconds` after the trials so far."""
        return self._runner.elapsed + seconds <= self._runner.clock.limit

    def rounds(self, limit: int | None, without_budget: int | None = None) -> Iterator[int]:
        """Count the rounds of a strategy: `limit` of them or, with None, until the budget ends.

        If there is no budget either, there are `without_budget` rounds. Under a budget, it also
        stops once the strategy has long proposed nothing new.
        """
        if limit is None and not self.has_budget and (limit := without_budget) is None:
            raise UserError("this search would never end. Give it max_seconds or max_trials.")
        if limit is not None:
            yield from range(limit)
            return
        number = last_new = 0
        while number - last_new < _IDLE_ROUNDS:
            before = self._runner.count
            yield number
            number += 1
            last_new = number if self._runner.count > before else last_new

    def evaluate(
        self,
        candidates: Iterable[Candidate],
        on: Sequence[Split] | None = None,
        *,
        racing: bool = False,
    ) -> list[Trial]:
        """Fit and score candidates, in parallel.

        Parameters
        ----------
        candidates : iterable of Candidate
            One that was already evaluated on the same splits costs no time and no budget. A
            generator is read in portions, and no further once the budget is spent.
        on : sequence of Split, optional
            The splits to score on. By default, `folds`.
        racing : bool
            Drop a candidate after any fold on which it is clearly behind earlier trials.

        Returns
        -------
        list of Trial
            One for each candidate, in the same order. A failed trial scores -inf.

        Raises
        ------
        BudgetSpent
            If the budget ends before all are evaluated.
        """
        splits = self.folds if on is None else tuple(on)
        if not splits:
            raise UserError("evaluate needs at least one split, such as run.folds or run.training.")
        return self._runner.evaluate(candidates, splits, racing or self._racing, self._tunes)

    def details(self, trial: Trial) -> dict[str, float]:
        """Return the metric's other figures for a trial, such as recall and precision."""
        return {} if trial.error else self._problem.metric.details(trial.counts.sum(axis=0))

    def delegate(self, strategy: "SearchStrategy", *, leaves_budget: bool = False) -> Trial:
        """Run a `strategy` from `start`, within this search's budget, and return its winner.

        If it `leaves_budget` for later work, it runs only as long as it would without one.
        """
        tunes = (
            strategy.default_tune_decoding if self._tune_decoding is None else self._tune_decoding
        )
        return strategy.search(
            replace(self, _tunes=tunes, has_budget=self.has_budget and not leaves_budget)
        )

    def starting_at(self, start: Candidate) -> "Search":
        """Return this search with another `start`. The two share their trials and budget."""
        return replace(self, start=start)

    def after(self, history: Iterable[Trial]) -> "Search":
        """Return this search with these trials as its `history`, starting at the best one."""
        ranked = sorted((t for t in history if not t.error), key=lambda trial: -trial.score)
        start = ranked[0].candidate if ranked else self.start
        return replace(self, start=start, history=tuple(ranked))

    def record(self, table: str, /, **row: Value) -> None:
        """Add the keywords as a row to `result.tables[table]`, for a curve or a search tree."""
        if not re.fullmatch(r"\w[\w -]*", table):  # it becomes a file's name
            raise UserError(f"a table is called {table!r}. Use letters, digits, - and _ only.")
        self._listener.recorded(table, Values(row))


class SearchStrategy(ABC):
    """The base class of search algorithms. Its public attributes are its settings.

    A strategy's decisions must depend only on `run.rng` and on the trials that it gets back. Then
    it gives the same result on one core or a cluster, and can be resumed from a journal.

    Attributes
    ----------
    child_runs : {"best", "all"}
        The default for the `child_runs` of `optimize`. A subclass may set these, and also the
        properties, as class attributes.
    default_select : {"best", "highest", "robust", "blend"}
        The default for its `select`.
    is_exhaustive : bool
        Whether it tries every combination. `MetaSearchCV` then does as `GridSearchCV` does.

    Examples
    --------
    >>> import metaopt
    >>> class TwoThresholds(metaopt.SearchStrategy):
    ...     def search(self, run):
    ...         tried = [run.start.replace({"decoding.threshold": t}) for t in (0.3, 0.5)]
    ...         return max(run.evaluate(tried), key=lambda trial: trial.score)
    >>> problem = metaopt.Problem(metaopt.Coreference(metaopt.sample_corpus()[0][:6]), "c45")
    >>> len(metaopt.optimize(problem, TwoThresholds(), tracking=False, progress=False).trials)
    2
    """

    child_runs: ClassVar[ChildRuns] = "best"
    default_select: ClassVar[Select] = "best"
    is_exhaustive: ClassVar[bool] = False

    @abstractmethod
    def search(self, run: Search) -> Trial:
        """Evaluate candidates with `run.evaluate`, and return the trial that wins."""

    @property
    def name(self) -> str:
        """What reports and MLflow call the strategy."""
        return type(self).__name__.lower()

    @property
    def default_tune_decoding(self) -> bool:
        """Whether each trial chooses its own decoding, unless the user decides."""
        return False

    @property
    def defaults(self) -> Mapping[str, Value | Dimension]:
        """The starting values and dimensions that belong to the method."""
        return {}

    @property
    def needs_evidence(self) -> bool:
        """Whether the start wins unless the winner leads it by more than the noise."""
        return False

    @property
    def needs(self) -> tuple[Need, ...]:
        """What the strategy cannot work without."""
        return ()

    def settings(self) -> dict[str, Any]:
        """Return the settings by name. They are logged, and identify the search's journal."""
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}


STRATEGIES = Registry("strategy", "metaopt.strategies")


def get_strategy(
    spec: str | SearchStrategy | type[SearchStrategy], /, **settings: Any
) -> SearchStrategy:
    """Make a strategy.

    Parameters
    ----------
    spec : str, class or SearchStrategy
        A name such as "genetic", an import path such as "module:Class", or a class. A strategy
        object is returned as it is.
    **settings
        Arguments for its constructor.

    Returns
    -------
    SearchStrategy

    Examples
    --------
    >>> get_strategy("genetic", generations=5).generations
    5
    """
    found = STRATEGIES.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, SearchStrategy) and not settings:
        return found
    if not (isinstance(found, type) and issubclass(found, SearchStrategy)):
        raise UserError(f"{spec!r} is not a strategy class. Subclass metaopt.SearchStrategy.")
    parameters = inspect.signature(found).parameters
    if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
        for name in settings.keys() - parameters.keys():
            raise unknown_name(f"setting of {spec}", name, parameters)
    try:
        return found(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        if cause := first.get("ctx", {}).get("error"):  # raised by the strategy's own check
            raise UserError(f"in the strategy {spec!r}: {cause}") from error
        if first["type"] == "missing":
            raise UserError(
                f"the strategy {spec!r} needs the setting {first['loc'][0]}."
            ) from error
        raise UserError(
            f"{first['loc'][0]} of the strategy {spec!r} is {first['input']!r}. {first['msg']}."
        ) from error
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot make the strategy {spec!r}: {error}") from error
