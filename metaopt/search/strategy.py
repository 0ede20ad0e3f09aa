"""The two sides of the interface: what a strategy is handed, and what it must do."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from metaopt._utils.registry import Registry
from metaopt.errors import UserError, unknown_name
from metaopt.search.ledger import Ledger
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.splits import Split, Splits
from metaopt.search.trial import Trial
from metaopt.space import Candidate, Space, Value, Values


@dataclass(frozen=True, repr=False)
class Search:
    """A strategy's whole view of a search. Cores, caches, budget and failures are behind it."""

    space: Space
    start: Candidate
    rng: np.random.Generator
    _problem: Problem
    _splits: Splits
    _ledger: Ledger
    _listener: Listener

    @property
    def folds(self) -> tuple[Split, ...]:
        """The folds of the training data, or the one dev split."""
        return self._splits.folds

    @property
    def training(self) -> tuple[Split]:
        """Train and score on all training data, as published MMST does."""
        return self._splits.training

    @property
    def balance(self) -> float:
        """The share of the negative training rows that would equal the positive ones in number."""
        positives = self._problem.task.positive_share
        return min(positives / (1 - positives), 1.0) if positives < 1 else 1.0

    def holdout(self, share: float) -> Split:
        """Score on this share of the training data, and train on the rest."""
        return self._splits.holdout(share)

    def evaluate(
        self, candidates: Sequence[Candidate], on: Sequence[Split] | None = None
    ) -> list[Trial]:
        """A trial for each candidate, on the folds by default. They run in parallel.

        A repeated trial is free. A failed one scores -inf. A spent budget raises `BudgetSpent`.
        """
        splits = self.folds if on is None else tuple(on)
        if not splits:
            raise UserError("evaluate needs at least one split, such as run.folds or run.training.")
        return self._ledger.evaluate(candidates, splits)

    def details(self, trial: Trial) -> dict[str, float]:
        """What the metric says of a trial beside its score, such as recall and precision."""
        return {} if trial.error else self._problem.metric.details(trial.counts.sum(axis=0))

    def starting_at(self, start: Candidate) -> "Search":
        """The same search, under the same budget, for a strategy that carries on from `start`."""
        return replace(self, start=start)

    def record(self, table: str, /, **row: Value) -> None:
        """Add a row to a named table of the result, such as a search tree or a curve."""
        if not re.fullmatch(r"\w[\w -]*", table):  # it becomes a file's name
            raise UserError(f"a table is called {table!r}. Use letters, digits, - and _ only.")
        self._listener.recorded(table, Values(row))


class SearchStrategy(ABC):
    """An algorithm and its settings, which are its attributes.

    It must follow from `run.rng` and its trials alone. Then it gives the same result on one core
    or a cluster, and resumes by replay.
    """

    @abstractmethod
    def search(self, run: Search) -> Trial:
        """Evaluate candidates, and return the trial that wins."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}


# MERGED: From a strategy's name and settings to the strategy.


STRATEGIES = Registry("strategy", "metaopt.strategies")


def get_strategy(
    spec: str | SearchStrategy | type[SearchStrategy], /, **settings: Any
) -> SearchStrategy:
    """The strategy for a name, an import path or a class, with these settings."""
    found = STRATEGIES.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, SearchStrategy) and not settings:
        return found
    if not (isinstance(found, type) and issubclass(found, SearchStrategy)):
        raise UserError(f"{spec!r} is no strategy class. Subclass metaopt.SearchStrategy.")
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
