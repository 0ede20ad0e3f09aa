"""`get_learner`, and the named learners with their default search spaces."""

import difflib
from contextlib import suppress
from dataclasses import replace
from typing import Any

from metaopt._utils.registry import Registry
from metaopt.errors import UserError, notify
from metaopt.learners.builtin import ESTIMATORS, builtin_name
from metaopt.learners.learner import Learner
from metaopt.learners.parameters import final_step, parameters_of
from metaopt.space import Choice, Dimension, Integer, Real, Space

LEARNERS = Registry(
    "learner", "metaopt.learners", {name: f"metaopt.learners.named:{name}" for name in ESTIMATORS}
)


def get_learner(spec: Any, /, **parameters: Any) -> Learner:
    """Make a `Learner` from a name, an import path or a classifier.

    Parameters
    ----------
    spec : str, classifier, Learner or callable
        A name such as "c45", an import path such as "sklearn.svm:SVC", a classifier or pipeline, a
        `Learner`, or a class or function that returns one of the last two.
    **parameters
        Estimator parameters. A search starts from those in the learner's space, and the others stay
        fixed.

    Returns
    -------
    Learner

    Examples
    --------
    >>> get_learner("c45", confidence=0.1).space["learner.confidence"].default
    0.1
    """
    found = LEARNERS.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        found, parameters = _build(found, parameters)
    if isinstance(found, Learner):
        learner = found
    elif name := builtin_name(found):
        learner = get_learner(name, **parameters_of(found))
    else:
        is_name = isinstance(spec, str) and "." not in spec and ":" not in spec
        learner = Learner(spec if is_name else type(final_step(found)[1]).__name__, found)
    return learner.starting_at(parameters)


def _build(factory: Any, parameters: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Call a class or function. Return its result, and the parameters that are not yet set."""
    try:
        built = factory()
    except TypeError:
        further = parameters  # it has required arguments
    else:
        if not (further := parameters and _further_keywords(factory, built, parameters)):
            return built, parameters
    try:
        return factory(**further), {k: v for k, v in parameters.items() if k not in further}
    except TypeError as error:
        raise UserError(
            f"cannot make a learner from {getattr(factory, '__name__', factory)}: {error}. Give it "
            "as a parameter, or name a function that returns the classifier."
        ) from error


def _further_keywords(factory: Any, built: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the classifier does not list, but that its class or function takes."""
    known = parameters_of(built.estimator if isinstance(built, Learner) else built, deep=True)
    further = {}
    for name in (name for name in parameters if name not in known):
        with suppress(TypeError):
            trial = factory(**{name: parameters[name]})
            # A copy of a scikit-learn classifier keeps only the parameters that it lists.
            is_copied = isinstance(factory, type) and hasattr(trial, "get_params")
            if not is_copied or name in parameters_of(trial):
                further[name] = parameters[name]
    for name in further:
        for similar in difflib.get_close_matches(name, known, n=1, cutoff=0.9):
            notify(f"{name!r} is passed on to the learner unchecked. Did you mean {similar!r}?")
    return further


def c45() -> Learner:
    from metaopt.learners.c45 import C45

    pruned = {"learner.prune": [True]}
    space = _space(
        prune=_boolean(True),
        confidence=Real(0.001, 0.5, log=True, default=0.25, when=pruned),
        subtree_raising=Choice([False, True], default=True, when=pruned),
        min_leaf_weight=Integer(1, 500, log=True, default=2),
        binary_splits=_boolean(False),
        laplace=_boolean(False),
    )
    return Learner("c45", C45(), space)


def ripper() -> Learner:
    from metaopt.learners.ripper import Ripper

    space = _space(
        class_order=Choice(["+freq", "-freq", "mdl"], default="+freq"),
        negative_tests=_boolean(False),
        simplification=Choice([0.5, 1.0, 1.5], default=1.0),
        min_coverage=Integer(1, 4, default=1),
        passes=Integer(0, 2, default=2),
        loss_ratio=Real(0.05, 2.0, log=True, default=1.0),
    )
    return Learner("ripper", Ripper(), space)


def memory() -> Learner:
    from metaopt.learners.memory import MemoryBased

    weightings = ["none", "information_gain", "gain_ratio", "chi_squared", "shared_variance"]
    votings = ["majority", "inverse_distance", "inverse_linear", "exponential"]
    space = _space(
        k=Integer(1, 45, log=True, default=1),
        metric=Choice(["overlap", "mvdm"], default="overlap"),
        mvdm_min_count=Integer(1, 10, log=True, default=1, when={"learner.metric": ["mvdm"]}),
        weighting=Choice(weightings, default="gain_ratio"),
        voting=Choice(votings, default="majority"),
        decay=Real(0.5, 50.0, log=True, default=1.0, when={"learner.voting": ["exponential"]}),
    )
    return Learner("memory", MemoryBased(), space)


def boosting() -> Learner:
    from metaopt.learners.ensembles.boosting import Boosting

    start = Boosting()
    space = _space(
        n_estimators=Integer(50, 800, log=True, default=start.n_estimators),
        learning_rate=Real(0.02, 0.3, log=True, default=start.learning_rate),
        num_leaves=Integer(7, 255, log=True, default=start.num_leaves),
        min_child_samples=Integer(5, 500, log=True, default=start.min_child_samples),
        reg_lambda=Real(0.1, 300.0, log=True, default=start.reg_lambda),
        colsample_bytree=Real(0.3, 1.0, default=start.colsample_bytree),
    )
    return Learner("boosting", start, space)


def logistic() -> Learner:
    from metaopt.learners.logistic import Logistic

    return Learner("logistic", Logistic(), _space(C=Real(0.001, 100.0, log=True, default=1.0)))


def forest() -> Learner:
    from metaopt.learners.ensembles.forest import Forest

    start = Forest()
    space = _space(
        n_estimators=Integer(25, 400, log=True, default=start.n_estimators),
        min_samples_leaf=Integer(1, 100, log=True, default=start.min_samples_leaf),
        max_features=Choice(["sqrt", 0.25, 0.5], default=start.max_features),
    )
    return Learner("forest", start, space)


def bagging() -> Learner:
    from metaopt.learners.bagging import Bagging

    start = Bagging()
    space = _space(
        max_features=Choice(["sqrt", 0.1, 0.3, 0.6], default=start.max_features),
        min_samples_leaf=Integer(1, 30, log=True, default=start.min_samples_leaf),
        random_cuts=_boolean(start.random_cuts),
        bootstrap=_boolean(start.bootstrap),
        smoothing=Real(0.1, 30.0, log=True, default=start.smoothing),
    )
    return Learner("bagging", start, space)


def kernel() -> Learner:
    from metaopt.learners.kernel import KernelClassifier

    start = KernelClassifier()
    space = _space(
        alpha=Real(0.003, 10.0, log=True, default=start.alpha),
        gamma=Real(0.05, 8.0, log=True, default=start.gamma),
    )
    return Learner("kernel", start, space)


def automatic() -> list[Learner]:
    """The learners of `learner="auto"`, in their fast forms and with room for cheap settings."""
    trees = _space(
        n_estimators=Integer(20, 400, log=True, default=100),
        max_samples=Real(0.2, 1.0, default=1.0),
    )
    boosted = _space(
        n_estimators=Integer(20, 800, log=True, default=100),
        num_leaves=Integer(3, 127, log=True, default=31),
        min_child_samples=Integer(2, 200, log=True, default=20),
        colsample_bytree=Real(0.1, 1.0, default=0.5),
        thinning=Real(0.0, 0.9, default=0.9),
    )
    return [
        replace(bagging(), space=bagging().space | trees),
        replace(boosting(), space=boosting().space | boosted),
        kernel(),
        get_learner("logistic", solver="preconditioned"),
    ]


def _space(**dimensions: Dimension) -> Space:
    return Space({f"learner.{name}": dimension for name, dimension in dimensions.items()})


def _boolean(default: bool) -> Choice:
    return Choice([False, True], default=default)
