"""The named learners and their search spaces. Each is imported when it is first asked for."""

from metaopt.learners.learner import Learner
from metaopt.space import Choice, Dimension, Integer, Real, Space


def c45() -> Learner:
    from metaopt.learners.c45 import C45

    pruned = {"learner.prune": [True]}
    space = _space(
        prune=_switch(True),
        confidence=Real(0.001, 0.5, log=True, default=0.25, when=pruned),
        subtree_raising=Choice([False, True], default=True, when=pruned),
        min_leaf_weight=Integer(1, 500, log=True, default=2),
        binary_splits=_switch(False),
        laplace=_switch(False),
    )
    return Learner("c45", C45(), space)


def ripper() -> Learner:
    from metaopt.learners.ripper import Ripper

    space = _space(
        class_order=Choice(["+freq", "-freq", "mdl"], default="+freq"),
        negative_tests=_switch(False),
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


def _space(**dimensions: Dimension) -> Space:
    return Space({f"learner.{name}": dimension for name, dimension in dimensions.items()})


def _switch(default: bool) -> Choice:
    return Choice([False, True], default=default)
