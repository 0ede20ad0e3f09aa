"""Read the arguments of a `MetaSearchCV`, and what they leave to the strategy, into a plan."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from joblib import effective_n_jobs
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets

from metaopt.errors import UserError, unknown_name
from metaopt.learners.frames import COLUMN_SETTING, column_settings
from metaopt.learners.parameters import final_step, parts_of
from metaopt.search import STRATEGIES, Budget, SearchStrategy, Split, get_strategy
from metaopt.search.history import best_earlier, read_history
from metaopt.searchcv.callbacks import Callbacks
from metaopt.searchcv.data import Data
from metaopt.searchcv.fitting import first_step, fitted
from metaopt.searchcv.problem import EstimatorPlan, EstimatorProblem, as_splits
from metaopt.searchcv.processes import Processes
from metaopt.searchcv.scoring import MeanScore
from metaopt.searchcv.spaces import read_space
from metaopt.searchcv.trainer import Settings
from metaopt.space import Choice, Dimension, Space
from metaopt.tasks import decoding, sampling

_FAILURES_TO_GIVE_UP = 25
_FROM_PREDICTIONS = ("robust", "blend")  # the values of `select` that need more than scores
# The classes whose `score` is accuracy or R², as a blend's is.
_USUAL_SCORES = ("ClassifierMixin", "RegressorMixin", "KNeighborsClassifier")


def plan_of(search: Any, X: Any, y: Any, routed: Any, callbacks: Callbacks) -> EstimatorPlan:
    """`search` is a `MetaSearchCV`, and `routed` has the keywords of its `fit` by receiver."""
    estimator, budget = search.estimator, _budget(search)
    strategy = _strategy(search.strategy)
    is_grid, is_seeded = strategy.is_exhaustive, search.random_state is not None
    learner, others = read_space(estimator, search.space, in_order=is_grid, is_seeded=is_seeded)
    data = Data(estimator, X, y, routed.estimator.fit, routed.scorer.score)
    splitter = check_cv(search.cv, data.y, classifier=is_classifier(estimator))
    cv = as_splits(splitter.split(data.X, data.y, **routed.splitter.split), data)

    if search.select in _FROM_PREDICTIONS and is_classifier(estimator) and y is not None:
        check_classification_targets(y)
    obstacle = _obstacle_to_predictions(search, data)
    select, tunes = _selection(search, strategy, obstacle)
    groups = _groups(strategy, bool(learner.space) or not data.n_columns or data.is_pairwise) | {
        name.partition(".")[0] for name in others
    }
    if search.select_columns is not None:
        groups = groups | {"features"} if search.select_columns else groups - {"features"}
    data.space = _data_space(data, groups, can_decode=obstacle is None)
    _check_strategy(strategy, estimator, data, obstacle)
    if "features" in groups:
        _check_columns_can_go(estimator, data)

    is_local = search.client is None and not budget.max_trial_seconds
    settings = Settings(
        error_score=_error_score(search.error_score),
        refit=bool(search.refit) and not callable(search.refit),
        from_predictions=tunes or select in _FROM_PREDICTIONS,
        processes=Processes(effective_n_jobs(search.n_jobs) if is_local else 1),
        callbacks=callbacks,
        is_isolated=bool(budget.max_trial_seconds),
    )
    first = learner.build(learner.space.complete({}), 0)
    metric = _metric(search, data, cv[0], first, has_usual_score=obstacle is None)
    problem = EstimatorProblem(data, learner, metric, cv, others, settings)
    # A grid's invalid combinations come in runs, and may come first.
    problem.failures_to_give_up = float("inf") if is_grid else _FAILURES_TO_GIVE_UP
    history = read_history(search.history, None if search.out is None else Path(search.out))
    return EstimatorPlan(
        problem,
        strategy,
        _seed(search),
        budget,
        racing=search.racing,
        select=select,
        max_members=search.max_members,
        tune_decoding=tunes,
        history=best_earlier(history, problem),
    )


def scorers_by_name(search: Any) -> dict[str, Any]:
    """Empty unless `scoring` lists several."""
    scoring = search.scoring
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in (sorted(scoring) if type(scoring) is set else scoring)}
    named = scoring if isinstance(scoring, Mapping) else {}
    return {name: check_scoring(search.estimator, each) for name, each in named.items()}


def _budget(search: Any) -> Budget:
    trials = (
        int(search.max_trials) if isinstance(search.max_trials, Integral) else search.max_trials
    )
    return Budget(trials, search.max_seconds, search.max_trial_seconds)


def _seed(search: Any) -> int:
    if isinstance(search.random_state, Integral):
        return int(search.random_state) % 2**31
    if search.random_state is None and search.out is not None:
        return 0  # with a new seed, the search could not resume
    return int(check_random_state(search.random_state).randint(2**31 - 1))


def _error_score(given: Any) -> float | str:
    if not (isinstance(given, Real) or given == "raise"):
        raise UserError(f'error_score must be a number or "raise", not {given!r}.')
    return given if isinstance(given, str) else float(given)


def _strategy(spec: Any) -> SearchStrategy:
    is_name = isinstance(spec, str) and "." not in spec and ":" not in spec
    return get_strategy(_installed_strategy(spec) if is_name else spec)


@cache
def _installed_strategy(name: str) -> Any:
    """Reading the entry points takes as long as a few small fits, in every nested search."""
    return STRATEGIES.load(name)


def _groups(strategy: SearchStrategy, has_parameters: bool) -> set[str]:
    """The groups that the user asks for. By default, only parameters are searched if any exist."""
    if steps := getattr(strategy, "steps", None):
        return set().union(*(_groups(step, has_parameters) for step in steps))
    groups = getattr(strategy, "groups", ())
    if groups != getattr(type(strategy), "groups", ()):
        return set(groups)
    return {*strategy.needs, *({"features"} & set(() if has_parameters else groups))}


def _data_space(data: Data, groups: set[str], can_decode: bool) -> Space:
    dimensions: dict[str, Dimension] = {}
    if "features" in groups:
        dimensions |= {f"features.{name}": Choice([True, False]) for name in data.column_names()}
    if can_decode and data.classes is not None and len(data.classes) == 2:
        if "sampling" in groups:
            dimensions |= sampling.dimensions() | {"sampling.scheme": Choice(["all", "random"])}
        dimensions["decoding.threshold"] = decoding.THRESHOLDS
    return Space(dimensions)


def _obstacle_to_predictions(search: Any, data: Data) -> str | None:
    """Why predictions cannot be averaged or decoded, if they cannot."""
    estimator = search.estimator
    is_regression = is_regressor(estimator) and data.y is not None
    if not is_regression and (data.classes is None or len(data.classes) < 2):
        return "it takes a regressor, or a classifier and one column of two or more classes"
    last = type(final_step(estimator)[1])
    owner = getattr(getattr(last, "score", None), "__qualname__", "").partition(".")[0]
    if search.scoring is None and owner not in _USUAL_SCORES:
        return f"{last.__name__} has a score of its own. Name a scoring"
    return None


def _selection(search: Any, strategy: SearchStrategy, obstacle: str | None) -> tuple[Any, bool]:
    """The strategy's defaults apply where predictions surely suffice to score a model."""
    needs_predictions = search.select in _FROM_PREDICTIONS
    if (needs_predictions or search.tune_decoding) and obstacle:
        raise UserError(f"this search cannot blend, select robustly or tune decoding: {obstacle}.")
    if callable(search.refit) and needs_predictions:
        raise UserError(f"refit and select={search.select!r} both choose the model. Give only one.")
    scorers = scorers_by_name(search).values() or [check_scoring(search.estimator, search.scoring)]
    is_safe = not obstacle and all(type(s).__module__.startswith("sklearn.") for s in scorers)
    select = strategy.default_select if is_safe and not callable(search.refit) else "best"
    tunes = is_safe and strategy.default_tune_decoding
    return search.select or select, tunes if search.tune_decoding is None else search.tune_decoding


def _check_strategy(
    strategy: SearchStrategy, estimator: Any, data: Data, obstacle: str | None
) -> None:
    if "sampling" in strategy.needs and "sampling.scheme" not in data.space:
        raise UserError(f"{strategy.name} cannot run: {obstacle or 'it takes two classes'}.")
    if obstacle and {"decoding", "weights"}.intersection(strategy.needs):
        raise UserError(f"{strategy.name} cannot run: {obstacle}.")
    if {"weights", "sampling"}.intersection(strategy.needs):
        for sampler in (part for part in parts_of(estimator) if part is not estimator):
            if hasattr(sampler, "fit_resample") and not hasattr(sampler, "steps"):
                raise UserError(
                    f"{strategy.name} weights the rows, and weights cannot follow them through "
                    f"{type(sampler).__name__}. Remove that step, or choose another strategy."
                )
    if "weights" in strategy.needs:
        last = final_step(estimator)[1]
        arguments = inspect.signature(last.fit).parameters.values()
        if not any(
            each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in arguments
        ):
            raise UserError(
                f"{strategy.name} weights the rows, and the fit of {type(last).__name__} takes no "
                "sample_weight. Choose another estimator or strategy."
            )


def _check_columns_can_go(estimator: Any, data: Data) -> None:
    """Only a leading `ColumnTransformer` follows its columns when others are dropped."""

    def has_table(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(has_table, value[:1]))
        return getattr(value, "shape", ())[1:] == (data.n_columns,)

    fixed = column_settings(estimator) + [
        name
        for name, value in data.fit_params.items()
        if has_table(value) or COLUMN_SETTING.fullmatch(name.rpartition("__")[2])
    ]
    selectors = [part for part in parts_of(estimator) if isinstance(part, ColumnTransformer)]
    if selectors and first_step(estimator) not in selectors:
        fixed.append("a ColumnTransformer that is not the first step")
    if fixed:
        raise UserError(
            f"the search would drop columns of X, and {fixed[0]} would then mean other columns. "
            "Leave it out, or search the parameters only."
        )


def _metric(search: Any, data: Data, split: Split, first: Any, has_usual_score: bool) -> MeanScore:
    scoring, refit, named = search.scoring, search.refit, scorers_by_name(search)
    scorer = check_scoring(
        search.estimator, named or scoring, raise_exc=search.error_score == "raise"
    )
    keys = list(named)
    is_function = callable(scoring) and not type(scoring).__module__.startswith("sklearn.")
    if is_function and refit is not True:  # only its result shows the keys of a dict
        with suppress(*() if isinstance(refit, str) else (Exception,)):  # a trial will report it
            estimator = fitted(first, None, data.to_fit(split.train, first))
            test = data.to_score(split.test, split.train, first)
            result = scorer(estimator, *test.arguments, **test.params)
            keys = list(result) if isinstance(result, Mapping) else []
    if keys and isinstance(refit, str):
        if refit not in keys:
            raise unknown_name("score for refit", refit, keys)
        keys.sort(key=lambda key: key != refit)
    elif keys and refit and not callable(refit):
        raise UserError(f"with several scores, refit must be False or name one of {keys}.")
    if scoring is None and data.classes is not None and has_usual_score:
        scoring = "accuracy"
    name = keys[0] if keys else scoring if isinstance(scoring, str) else "score"
    metric = MeanScore(scorer, name, keys, bool(search.return_train_score))
    # The scorer of the main score tells which decoding to tune.
    main = scoring.get(name) if isinstance(scoring, Mapping) else name if named else scoring
    if main is None and has_usual_score:
        main = "r2"
    metric.take_facts(main)
    return metric
