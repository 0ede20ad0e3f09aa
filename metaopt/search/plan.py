"""A search's settings, and the identity by which its journal is found again."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Literal, get_args

import numpy as np

from metaopt._utils.digests import digest, package_digest
from metaopt.errors import UserError, unknown_name
from metaopt.own_code import code_digest
from metaopt.search.budget import Budget, Clock
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.runner import TrialRunner
from metaopt.search.splits import Splits
from metaopt.search.strategy import Search, SearchStrategy, Select
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial
from metaopt.space import Candidate

Racing = bool | Literal["each-fold"]  # which means the same as True

MAX_MEMBERS = 10
RETESTED = 5  # the finalists that `robust` scores on fresh folds
_SCORING_MODULES = ("trainer", "task_trainer", "predictions", "decoding_grid", "calibration")
_FINGERPRINTS = 256
_LENGTHS = ("trials", "generations")  # settings that only say when a strategy stops


@dataclass(frozen=True)
class Plan:
    """`select` and `tune_decoding` are None where the strategy's defaults apply."""

    problem: Problem
    strategy: SearchStrategy
    seed: int
    budget: Budget
    racing: Racing = False
    select: Select | None = None
    max_members: int = MAX_MEMBERS
    tune_decoding: bool | None = None
    history: tuple[Candidate, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**31:
            raise UserError(
                f"the seed must be a whole number from 0 to 2³¹ - 1, not {self.seed!r}."
            )
        if self._select not in get_args(Select):
            raise unknown_name("value of select", str(self._select), get_args(Select))
        if self.racing not in (True, False, "each-fold"):
            raise UserError(f"racing must be true or false, not {self.racing!r}.")
        if self.racing and self.problem.objectives.are_several:
            raise UserError(
                "racing would drop trials that are on the front. Leave out racing or objectives."
            )
        if not isinstance(self.max_members, int) or self.max_members < 1:
            raise UserError(f"max_members must be at least 1, not {self.max_members!r}.")
        object.__setattr__(self, "problem", self.problem.preferring(self.strategy.defaults))

    @property
    def selection(self) -> Select:
        """`highest` is `best` without the need for evidence."""
        return "best" if self._select == "highest" else self._select

    @property
    def _select(self) -> Select:
        return self.select or self.strategy.default_select

    @property
    def tunes_decoding(self) -> bool:
        given = self.tune_decoding
        return self.strategy.default_tune_decoding if given is None else given

    @property
    def needs_evidence(self) -> bool:
        is_waived = self._select == "highest" or self.problem.objectives.are_several
        return self.strategy.needs_evidence and not is_waived

    def clock(self, cores: int, trainer: Trainer) -> Clock:
        fits = {
            "best": 1,
            "robust": RETESTED * len(self.splits.folds) if self.splits.are_random else 1,
            "blend": self.max_members,
        }
        limit, units = self.budget.max_seconds or math.inf, len(self.problem.task.training)
        return Clock(limit, fits[self.selection], units, cores, trainer.has_model)

    def search(self, runner: TrialRunner, listener: Listener) -> Trial:
        """Run the strategy from its beginning, or from the best candidate of the history."""
        space, rng = self.problem.space, np.random.default_rng(self.seed)
        has_budget = bool(self.budget.max_trials or self.budget.max_seconds)
        parts = self.problem, self.splits, runner, listener, bool(self.racing), self.tune_decoding
        run = Search(
            space, Candidate(space.complete({})), rng, *parts, self.tunes_decoding, has_budget
        )
        if self.history:
            run = run.after(run.evaluate([run.start, *self.history]))
        return run.delegate(self.strategy)

    @cached_property
    def splits(self) -> Splits:
        return self.problem.splits(self.seed)

    @cached_property
    def identity(self) -> dict[str, str]:
        """Two runs with equal identities make the same trials, whatever their budgets."""
        problem, strategy = self.problem, self.strategy
        history = digest(*(candidate.digest for candidate in self.history))
        return {
            **problem.describe(),
            "strategy": strategy.name,
            "strategy_settings": digest(strategy.settings()),
            "metaopt_code": metaopt_digest(),
            "libraries": libraries_digest(),
            "own_code": self._own_code(_attributes(strategy)),
            "seed": str(self.seed),
            "racing": str(bool(self.racing)),
            "max_trial_seconds": str(self.budget.max_trial_seconds),
            **({"tune_decoding": "True"} if self.tunes_decoding else {}),
            **({"history": history} if self.history else {}),
        }

    @cached_property
    def fingerprints(self) -> list[int]:
        """They tell a later search, which has this one as its history, what data it saw."""
        return self.problem.task.fingerprints(_FINGERPRINTS)

    @cached_property
    def family(self) -> str:
        """Like the identity's `own_code`, but the same for any `trials` or `generations`."""
        return self._own_code(_without_length(self.strategy))

    def _own_code(self, settings: object) -> str:
        problem = self.problem
        further = problem.objectives.metrics.values()
        return code_digest(problem.metric, problem.learner, type(self.strategy), settings, *further)


def _attributes(strategy: SearchStrategy) -> dict[str, Any]:
    """Not its own `settings()`, which may give only the name of a nested strategy."""
    return SearchStrategy.settings(strategy)


def _without_length(value: Any) -> Any:
    if isinstance(value, SearchStrategy):
        kept = {k: _without_length(v) for k, v in _attributes(value).items() if k not in _LENGTHS}
        return type(value), kept
    return list(map(_without_length, value)) if isinstance(value, list | tuple) else value


def metaopt_digest() -> str:
    """A digest of the source that decides a trial's score. A change triggers a recheck."""
    parts = ("coreference", "corpus", "learners", "metrics", "searchcv", "space", "tasks")
    of_search = (f"search/{name}.py" for name in _SCORING_MODULES)
    return digest(*map(package_digest, (*parts, *of_search, "../strategies")))  # for their steps


@cache
def libraries_digest() -> str:
    return digest(*map(version, ("numpy", "scipy", "scikit-learn")))
