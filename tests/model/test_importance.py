import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import metaopt

pytestmark = pytest.mark.slow

ALONE = {"tracking": False, "progress": False, "jobs": 1}
ENCODER = make_column_transformer((OneHotEncoder(), ["cause"]), remainder="passthrough")


def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"noise": rng.random(150), "cause": rng.choice([*"abc"], 150)})
    is_yes = (rows["cause"] == "a") ^ (rng.random(150) < 0.03)
    return metaopt.Table(rows.assign(label=np.where(is_yes, "yes", "no")), "label")


@pytest.mark.parametrize(
    "learner", ["c45", "memory", "logistic", make_pipeline(ENCODER, LogisticRegression())]
)
def test_the_feature_that_decides_the_class_has_most_of_the_importance(learner):
    result = metaopt.optimize(metaopt.Problem(table(), learner), "default", assess=True, **ALONE)
    assert result.importances["cause"] > 0.8
    assert sum(result.importances.values()) == pytest.approx(1)
    assert not result.ended_by_budget


def test_a_blend_has_importances_and_a_budget_that_ends_a_search_is_noted():
    problem = metaopt.Problem(table(), ["c45", "logistic"])
    result = metaopt.optimize(problem, "random", max_trials=8, select="blend", assess=True, **ALONE)
    assert result.importances["cause"] > 0.8 and result.ended_by_budget
