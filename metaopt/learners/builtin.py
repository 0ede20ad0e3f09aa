"""Recognising the built-in estimators without importing them."""

import sys
from typing import Any

# A model file names its estimator by one of these keys, and cannot import anything else.
ESTIMATORS = {
    "c45": "metaopt.learners.c45:C45",
    "ripper": "metaopt.learners.ripper:Ripper",
    "memory": "metaopt.learners.memory:MemoryBased",
    "boosting": "metaopt.learners.ensembles.boosting:Boosting",
    "logistic": "metaopt.learners.logistic:Logistic",
    "forest": "metaopt.learners.ensembles.forest:Forest",
    "bagging": "metaopt.learners.bagging.classifier:Bagging",
    "kernel": "metaopt.learners.kernel:KernelClassifier",
    "network": "metaopt.learners.network:Network",
    "linear": "metaopt.learners.logistic:Linear",
    "boosting-regressor": "metaopt.learners.ensembles.boosting:BoostingRegressor",
    "bagging-regressor": "metaopt.learners.bagging.classifier:BaggingRegressor",
    "kernel-regressor": "metaopt.learners.kernel:KernelRegressor",
    "network-regressor": "metaopt.learners.network:NetworkRegressor",
}
REGRESSORS = {  # of each classifier that has one
    "logistic": "linear",
    **{name: f"{name}-regressor" for name in ("boosting", "bagging", "kernel", "network")},
}


def public_name(key: str) -> str:
    """Users call a classifier and its regressor by one name, except for the linear ones."""
    return key.removesuffix("-regressor")


def builtin_name(estimator: Any) -> str | None:
    """The name of a built-in estimator, or None for any other, including a subclass."""
    kind = type(estimator)
    for name, path in ESTIMATORS.items():
        module, _, attribute = path.partition(":")
        if getattr(sys.modules.get(module), attribute, None) is kind:
            return name
    return None
