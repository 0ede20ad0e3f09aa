"""The search spaces of the built-in learners and of the usual libraries' learners."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.learners.builtin import builtin_name, public_name
from metaopt.learners.parameters import final_step, library_of, overriding_alias, parameters_of
from metaopt.learners.predictor import TRANSFORMS
from metaopt.space import Choice, Dimension, Integer, Real, Space

Dimensions = Mapping[str, Dimension]

_FLAG = Choice([False, True])
_IF_PRUNED = {"prune": [True]}

_BUILT_IN: dict[str, Dimensions] = {
    "c45": {
        "prune": _FLAG,
        "confidence": Real(0.001, 0.5, log=True, when=_IF_PRUNED),
        "subtree_raising": Choice([False, True], when=_IF_PRUNED),
        "min_leaf_weight": Integer(1, 500, log=True),
        "binary_splits": _FLAG,
        "laplace": _FLAG,
    },
    "ripper": {
        "class_order": Choice(["+freq", "-freq", "mdl"]),
        "negative_tests": _FLAG,
        "simplification": Choice([0.5, 1.0, 1.5]),
        "min_coverage": Integer(1, 4),
        "passes": Integer(0, 2),
        "loss_ratio": Real(0.05, 2.0, log=True),
    },
    "memory": {
        "k": Integer(1, 45, log=True),
        "metric": Choice(["overlap", "mvdm"]),
        "mvdm_min_count": Integer(1, 10, log=True, when={"metric": ["mvdm"]}),
        "weighting": Choice(
            ["none", "information_gain", "gain_ratio", "chi_squared", "shared_variance"]
        ),
        "voting": Choice(["majority", "inverse_distance", "inverse_linear", "exponential"]),
        "decay": Real(0.5, 50.0, log=True, when={"voting": ["exponential"]}),
    },
    "boosting": {
        "n_estimators": Integer(20, 3000, log=True),
        "learning_rate": Real(0.02, 0.3, log=True),
        "num_leaves": Integer(3, 255, log=True),
        "min_child_samples": Integer(2, 500, log=True),
        "reg_lambda": Real(0.1, 300.0, log=True),
        "colsample_bytree": Real(0.1, 1.0),
        "colsample_bynode": Real(0.1, 1.0),
        "early_stopping": _FLAG,
    },
    "logistic": {"C": Real(0.001, 100.0, log=True)},
    "forest": {
        "n_estimators": Integer(25, 400, log=True),
        "min_samples_leaf": Integer(1, 100, log=True),
        "max_features": Choice(["sqrt", 0.25, 0.5]),
    },
    "bagging": {
        "max_features": Choice(["sqrt", 0.1, 0.3, 0.6]),
        "min_samples_leaf": Integer(1, 30, log=True),
        "random_cuts": _FLAG,
        "bootstrap": _FLAG,
        "smoothing": Real(0.03, 30.0, log=True),
        "n_estimators": Integer(20, 400, log=True),
        "max_samples": Real(0.2, 1.0),
    },
    "kernel": {
        "alpha": Real(0.003, 10.0, log=True),
        "gamma": Real(0.05, 8.0, log=True),
        "relevance": Real(0.0, 1.5),
        "n_landmarks": Integer(100, 2000, log=True),
    },
    "network": {
        "width": Integer(32, 512, log=True),
        "depth": Integer(1, 4),
        "epochs": Integer(5, 200, log=True),
        "learning_rate": Real(0.002, 0.05, log=True),
        "weight_decay": Real(0.01, 1.0, log=True),
    },
}

_LEAF = {"min_samples_leaf": Integer(1, 50, log=True)}
_RATE = {"learning_rate": Real(0.02, 0.3, log=True)}

# By the start of the names of a class and its twin, such as LGBMClassifier and LGBMRegressor.
# A default is the library's own, where the estimator shows None in its place.
_LIBRARIES: dict[str, dict[str, Dimensions]] = {
    "sklearn": {
        "LogisticRegression|LinearSV[CR]": {"C": Real(1e-3, 1e3, log=True)},
        "Ridge|Lasso|ElasticNet": {"alpha": Real(1e-4, 1e3, log=True)},
        "SV[CR]": {
            "C": Real(1e-2, 1e3, log=True),
            "gamma": Choice(["scale", 1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]),
        },
        "KNeighbors": {
            "n_neighbors": Integer(1, 50, log=True),
            "weights": Choice(["uniform", "distance"]),
        },
        "DecisionTree": _LEAF | {"max_depth": Choice([None, 2, 3, 5, 8, 12])},
        "RandomForest|ExtraTrees": _LEAF | {"max_features": Choice(["sqrt", 0.25, 0.5, 1.0])},
        "GradientBoosting": _RATE | _LEAF | {"max_depth": Integer(1, 8), "subsample": Real(0.5, 1)},
        "HistGradientBoosting": _RATE | _LEAF | {"max_leaf_nodes": Integer(3, 127, log=True)},
    },
    "lightgbm": {
        "LGBM": _RATE
        | {"num_leaves": Integer(3, 127, log=True), "min_child_samples": Integer(2, 100, log=True)}
    },
    "xgboost": {
        "XGB": {
            "learning_rate": Real(0.02, 0.3, log=True, default=0.3),
            "max_depth": Integer(2, 10, default=6),
            "min_child_weight": Real(0.1, 50.0, log=True, default=1.0),
            "colsample_bytree": Real(0.3, 1.0, default=1.0),
        }
    },
    "catboost": {  # setting the rate or the penalty would switch off its own choice of the rate
        "CatBoost": {
            "depth": Integer(3, 8, default=6),
            "random_strength": Real(0.1, 10.0, log=True, default=1.0),
        }
    },
}


def usual_space(estimator: Any) -> Space:
    """The space of a known learner, or of one that ends a pipeline, starting at its own values.

    Any other estimator's space is empty. A parameter that is fixed by an alias is left out.
    """
    prefix, last = final_step(estimator)
    own, space = parameters_of(last), {}
    for name, dimension in _dimensions(last).items():
        if overriding_alias(last, name):
            continue
        is_implied = own.get(name) is None and dimension.has_given_default
        if not is_implied:
            if name not in own:
                continue
            dimension = with_default(dimension, own[name])
        when = {f"learner.{prefix}{other}": allowed for other, allowed in dimension.when.items()}
        space[f"learner.{prefix}{name}"] = replace(dimension, when=when)
    return Space(space)


def _dimensions(estimator: Any) -> Dimensions:
    if name := builtin_name(estimator):
        own = _BUILT_IN[public_name(name).replace("linear", "logistic")]
        is_open = getattr(estimator, "loss", "log") != "log"  # that loss has its own transform
        return {**own, "target_transform": Choice(TRANSFORMS)} if is_open else own
    for start, dimensions in _LIBRARIES.get(library_of(estimator), {}).items():
        if re.fullmatch(f"({start})(Classifier|Regressor)?", type(estimator).__name__):
            return dimensions
    return {}


def with_default(dimension: Dimension, value: Any) -> Dimension:
    """The dimension with `value` as its default, widened to include it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(dimension, Choice):
        options = dimension.options if value in dimension else (*dimension.options, value)
        return replace(dimension, options=options, default=options[options.index(value)])
    if not isinstance(dimension, Integer | Real) or not isinstance(value, int | float):
        return Choice([value], default=value, when=dimension.when)
    whole = isinstance(dimension, Integer) and float(value).is_integer()
    kind, value = (Integer, int(value)) if whole else (Real, float(value))
    low, high = min(dimension.low, value), max(dimension.high, value)
    return kind(low, high, log=dimension.log and low > 0, default=value, when=dimension.when)
