"""Optuna's tree-structured Parzen estimator, through ask and tell."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from metaopt import (
    Candidate,
    Choice,
    Dimension,
    Integer,
    Real,
    Search,
    SearchStrategy,
    Trial,
    UserError,
    Value,
)
from strategies.settings import Count, Groups, checked

if TYPE_CHECKING:
    import optuna

_LOGGING = threading.Lock()
_WARM_UP = 20  # trials


@checked
class OptunaSearch(SearchStrategy):
    """TPE over some `groups` of the space, from the starting point on.

    `batch_size` trials are asked for at once, to run in parallel. It shapes the result, so it is
    a setting and does not follow the number of cores. Where features are searched with other
    groups, the first trials keep the starting features.
    """

    trials: Count = 100
    groups: Groups = ("learner",)
    batch_size: Count = 4

    @property
    def name(self) -> str:
        return "optuna"

    def search(self, run: Search) -> Trial:
        import optuna  # slow, and the other strategies do without it

        names = run.space.names(*self.groups)
        if not names:
            raise UserError(
                f"optuna has nothing to tune: the space has no dimension in {self.groups}. "
                "Give the learner a space, or name other groups."
            )
        sampler = optuna.samplers.TPESampler(seed=int(run.rng.integers(2**32)))
        with _quiet():
            study = optuna.create_study(direction="maximize", sampler=sampler)
        for fixed in self._opening(run, names):
            study.enqueue_trial(fixed)
        seen: list[Trial] = []
        while size := min(self.batch_size, self.trials - len(seen)):
            asked = [study.ask() for _ in range(size)]
            trials = run.evaluate([_candidate(run, names, each) for each in asked])
            for each, trial in zip(asked, trials, strict=True):
                study.tell(each, trial.score)  # -inf teaches it to avoid what fails
            seen += trials
        return max(seen, key=lambda trial: trial.score)

    def _opening(self, run: Search, names: list[str]) -> list[dict[str, Value]]:
        """What is fixed in each of the first trials.

        TPE sets out at random, and the loss of half the features would drown every other effect.
        """
        values = run.start.values
        start = {n: values[n] for n in names if n in values and values[n] in run.space[n]}
        features = {name: start[name] for name in run.space.names("features") if name in start}
        if len(features) in (0, len(names)):
            return [start]
        return [start, *[features] * (min(_WARM_UP, self.trials // 2) - 1)]


def _candidate(run: Search, names: list[str], asked: "optuna.Trial") -> Candidate:
    suggested: dict[str, Value] = {}
    for name in names:
        if name in run.space.complete({**run.start.values, **suggested}):
            suggested[name] = _suggest(asked, name, run.space[name])
    return run.start.replace(run.space.with_a_feature(suggested, run.rng))


def _suggest(asked: "optuna.Trial", name: str, dimension: Dimension) -> Value:
    match dimension:
        case Choice(options=options):
            return asked.suggest_categorical(name, options)
        case Integer(low=low, high=high, log=log):
            return asked.suggest_int(name, int(low), int(high), log=log)
        case Real(low=low, high=high, log=log):
            return asked.suggest_float(name, low, high, log=log)
    raise TypeError(f"optuna cannot search {name}, a {type(dimension).__name__}")


@contextmanager
def _quiet() -> Iterator[None]:
    """Optuna announces each new study, at one level of logging for all threads."""
    import optuna

    with _LOGGING:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield
        finally:
            optuna.logging.set_verbosity(verbosity)
