"""The project's own estimators, told from all others without importing any."""

import sys
from typing import Any

# The only estimators that a model file can ask for, and it does so by these names.
ESTIMATORS = {
    "c45": "metaopt.learners.c45:C45",
    "ripper": "metaopt.learners.ripper:Ripper",
    "memory": "metaopt.learners.memory:MemoryBased",
    "boosting": "metaopt.learners.ensembles.boosting:Boosting",
    "logistic": "metaopt.learners.logistic:Logistic",
    "forest": "metaopt.learners.ensembles.forest:Forest",
}


def builtin_name(estimator: Any) -> str | None:
    """The named learner that this is the estimator of. A subclass is foreign code."""
    kind = type(estimator)
    for name, path in ESTIMATORS.items():
        module, _, attribute = path.partition(":")
        if getattr(sys.modules.get(module), attribute, None) is kind:
            return name
    return None
