"""Optuna's samplers, through its ask-and-tell interface."""

import threading
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from metaopt import (
    Candidate,
    Choice,
    Dimension,
    Integer,
    Real,
    Search,
    Trial,
    UserError,
    Value,
)
from strategies import portfolios
from strategies.optuna_samplers import describe, new_sampler
from strategies.settings import Count, Groups, Limit, validated
from strategies.trials import (
    Optimiser,
    best_trial,
    counts_features,
    features_of_any_number,
    is_active,
)

if TYPE_CHECKING:
    import optuna

_LOGGING_LOCK = threading.Lock()
_WARM_UP_TRIALS, _KNOWN_TRIALS = 20, 6
# By `has_pairs`.
_GROUPS_THAT_PAY = {False: ("learner",), True: ("features", "learner", "sampling")}


@validated
class OptunaSearch(Optimiser):
    """Bayesian optimisation with Optuna's TPE.

    The first trial has the starting values. When features are searched together with another
    group, the first 20 trials (at most half of `trials`) keep the starting features.

    With several objectives, the sampler sees them all. If the number of features is one of them,
    features are always searched, and those first trials have random sets of all sizes.

    Parameters
    ----------
    trials : int, optional
        The number of candidates, including the start. A repeated one is evaluated only once. By
        default the budget ends the search, or else 100 do.
    groups : sequence of str, optional
        The groups of dimensions to search: any of "mentions", "features", "learner", "sampling"
        and "decoding". By default the learner, and for pairs also the features and the sampling.
    batch_size : int, default=4
        How many candidates are suggested at once and evaluated in parallel. It changes the
        result, so it does not depend on the number of cores.
    sampler : optuna.samplers.BaseSampler, str or mapping, optional
        Another sampler than TPE: an object, "module:Class", or one of "random", "qmc", "cmaes",
        "gp", "nsga2", "nsga3", "grid" and "brute-force". A mapping has its "name" and settings.
        Each search uses a copy, and seeds it unless it has a seed.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
    >>> strategy = OptunaSearch(trials=4, groups=["learner", "decoding"])
    >>> result = metaopt.optimize(problem, strategy, tracking=False, progress=False)
    >>> len(result.trials), result.best.scored_on
    (4, 'folds')
    """

    trials: Limit = None
    groups: Groups | None = None
    batch_size: Count = 4
    sampler: Any = None

    def __post_init__(self) -> None:
        if self.sampler is not None:
            new_sampler(self.sampler, 0)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"sampler": describe(self.sampler)}

    @property
    def name(self) -> str:
        return "optuna"

    def search(self, run: Search) -> Trial:
        import optuna  # slow to import, and no other strategy needs it

        groups = self.groups or _GROUPS_THAT_PAY[run.facts.has_pairs]
        names = run.space.names(*groups, *(["features"] if counts_features(run) else []))
        if not names:
            raise UserError(
                f"optuna has nothing to tune: the space has no dimension in {groups}. "
                "Give the learner a space, or name other groups."
            )
        sampler = new_sampler(self.sampler, int(run.rng.integers(2**32)))
        with _silence_optuna():
            directions: list[Any] = ["maximize"] * len(run.objectives)
            study = optuna.create_study(directions=directions, sampler=sampler)
        # A sampler that has tried everything stops the study, which only `Study.optimize` allows.
        is_exhausted = threading.Event()
        study.stop = is_exhausted.set  # type: ignore[method-assign]
        for fixed in self._initial_values(run, names):
            positions = {n: _position(run.space[n], value) for n, value in fixed.items()}
            study.enqueue_trial(positions, user_attrs=fixed)
        history: list[Trial] = []
        numbers = run.rounds(self.trials, 100)
        while not is_exhausted.is_set():
            with _explaining_errors(sampler):
                asked = [study.ask() for _ in islice(numbers, self.batch_size)]
                candidates = [_candidate(run, names, each) for each in asked]
            if not asked:
                break
            trials = run.evaluate(candidates)
            for each, trial in zip(asked, trials, strict=True):
                if trial.error and len(directions) > 1:
                    study.tell(each, state=optuna.trial.TrialState.FAIL)
                else:
                    study.tell(each, trial.fitness)  # a failure scores -inf, so TPE avoids it
            history += trials
        return best_trial(history)

    def _initial_values(self, run: Search, names: list[str]) -> list[dict[str, Value]]:
        """The values that are fixed in each of the first trials.

        TPE begins with random draws. These would drop half the features, which would hide the
        effect of every other dimension.
        """
        known = portfolios.openers(
            run, _KNOWN_TRIALS if self.sampler is None else len(run.history[1:])
        )
        own = (
            tuple((n, values[n]) for n in names if n in values and values[n] in run.space[n])
            for values in (run.start.values, *(each.values for each in known))
        )
        start, *earlier = map(dict, dict.fromkeys(own))
        features = {name: start[name] for name in run.space.names("features") if name in start}
        warm_up = min(_WARM_UP_TRIALS, self.trials // 2) if self.trials else _WARM_UP_TRIALS
        drawn = range(warm_up - 1 - len(earlier))
        if counts_features(run):
            return [start, *earlier, *(features_of_any_number(run) for _ in drawn)]
        if len(features) in (0, len(names)):
            return [start, *earlier]
        return [start, *earlier, *(features for _ in drawn)]


def _candidate(run: Search, names: list[str], asked: "optuna.Trial") -> Candidate:
    suggested: dict[str, Value] = {}
    values, fixed = ChainMap(suggested, dict(run.start.values)), asked.user_attrs
    for name in names:
        if is_active(run.space, name, values):
            value = _suggest(asked, name, run.space[name])
            suggested[name] = fixed.get(name, value)  # exact, which a position is not
    return run.start.replace(run.space.with_a_feature(suggested, run.rng))


def _suggest(asked: "optuna.Trial", name: str, dimension: Dimension) -> Value:
    match dimension:
        case Choice(options=options):
            return asked.suggest_categorical(name, options)
        case Integer() | Real() if dimension.values:
            return _suggest_in_steps(asked, name, dimension.values)
        case Integer(has_own_scale=True) | Real(has_own_scale=True):
            return dimension.at(asked.suggest_float(name, 0, 1))
        case Integer(low=low, high=high, log=log):
            return asked.suggest_int(name, int(low), int(high), log=log)
        case Real(low=low, high=high, log=log):
            return asked.suggest_float(name, low, high, log=log)
    raise TypeError(f"optuna cannot search {name}, a {type(dimension).__name__}")


def _suggest_in_steps(asked: "optuna.Trial", name: str, values: Sequence[float]) -> Value:
    low, high, step = values[0], values[-1], values[1] - values[0]
    if isinstance(step, int):
        return asked.suggest_int(name, int(low), int(high), step=step)
    found = asked.suggest_float(name, low, high, step=float(f"{step:.12g}"))
    return min(values, key=lambda value: abs(value - found))


def _position(dimension: Dimension, value: Value) -> Value:
    """The value as Optuna sees it: for a distribution of another shape, its quantile."""
    if isinstance(dimension, Integer | Real) and dimension.has_own_scale and not dimension.values:
        return dimension.position(cast("float", value))
    return value


@contextmanager
def _explaining_errors(sampler: object) -> Iterator[None]:
    name = type(sampler).__name__
    try:
        yield
    except ImportError as error:
        raise UserError(f"{name} needs a package: {error}. Install it with pip.") from error
    except ValueError as error:
        raise UserError(f"{name} cannot search this space: {error}") from error


@contextmanager
def _silence_optuna() -> Iterator[None]:
    """Hide the log message for a new study. All threads share Optuna's log level, so lock it."""
    import optuna

    with _LOGGING_LOCK:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield
        finally:
            optuna.logging.set_verbosity(verbosity)
