"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaopt import BlendClassifier, BlendRegressor, MetaSearchCV

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

OPTIONS = {"cv": 2, "error_score": "raise", "random_state": 0}  # as scikit-learn checks its own
ESTIMATORS = [
    MetaSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}, strategy="grid", **OPTIONS),
    MetaSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, strategy="grid", **OPTIONS),
    MetaSearchCV(
        LogisticRegression(), {"C": [0.1, 1.0]}, strategy="grid", select="blend", **OPTIONS
    ),
    MetaSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, strategy="grid", select="blend", **OPTIONS),
    BlendClassifier([LogisticRegression(), DecisionTreeClassifier(random_state=0)], [3, 1]),
    BlendRegressor([Ridge(), DecisionTreeRegressor(random_state=0)], [3, 1]),
]


def expected_failures(estimator):
    if getattr(estimator, "select", None) == "blend" and is_classifier(estimator):
        return {
            "check_classifiers_train": "It expects the likeliest class from predict, but the "
            "threshold is tuned. TunedThresholdClassifierCV fails it for the same reason."
        }
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check(estimator, check):
    check(estimator)
