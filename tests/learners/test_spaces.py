import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from metaopt.errors import UserError
from metaopt.learners import C45, Learner, get_learner
from metaopt.learners.choice import learner_or_choice
from metaopt.learners.spaces import usual_space
from tests.learners.tables import COLUMNS, byte_table

FEW = {"n_estimators": 3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(C=1e5, max_iter=20),
        linear_model.Ridge(alpha=0),
        svm.SVC(gamma="auto"),
        make_pipeline(StandardScaler(), svm.SVR()),
        make_pipeline(C45(confidence=0.1)),
        neighbors.KNeighborsRegressor(),
        tree.DecisionTreeClassifier(max_depth=7),
        ensemble.ExtraTreesRegressor(**FEW),
        ensemble.GradientBoostingClassifier(**FEW),
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        LGBMRegressor(verbosity=-1, num_leaves=200, **FEW),
    ],
)
def test_a_usual_learner_starts_at_its_own_values_and_its_points_fit(estimator):
    learner, rng = get_learner(estimator), np.random.default_rng(0)
    start = learner.space.complete({}).group("learner")
    assert start and start.items() <= estimator.get_params().items()
    assert all(len(set(each.extremes())) > 1 for each in learner.space.values())
    X, y = byte_table(60)
    for _ in range(2):
        values = learner.space.sample(rng).values.group("learner")
        assert np.isfinite(learner.fit(values, X, y, columns=COLUMNS).scores(X)).all()


def test_an_unknown_learner_has_no_space():
    assert not usual_space(naive_bayes.GaussianNB())


def test_auto_is_a_list_of_names():
    auto = learner_or_choice("auto")
    assert auto.space == learner_or_choice(list(auto.learners)).space


def test_a_parameter_that_an_alias_fixes_is_not_searched():
    estimator = make_pipeline(LGBMClassifier(min_data_in_leaf=5))
    name = "lgbmclassifier__min_child_samples"
    learner = get_learner(estimator)
    assert len(learner.space) == 2 and f"learner.{name}" not in learner.space
    with pytest.raises(UserError, match="alias min_data_in_leaf"):
        learner.starting_at({name: 9})
    with pytest.raises(UserError, match="alias min_data_in_leaf"):
        Learner("mine", estimator, {f"learner.{name}": [3, 9]})


@pytest.mark.parametrize(("library", "name"), [("xgboost", "XGB"), ("catboost", "CatBoost")])
def test_a_library_that_hides_its_defaults_starts_at_them(library, name):
    def __init__(self, max_depth=None):
        self.max_depth = max_depth

    kind = type(f"{name}Regressor", (), {"__module__": f"{library}.core", "__init__": __init__})
    assert 6 in usual_space(kind()).complete({}).values()
    assert 6 not in usual_space(kind(max_depth=4)).complete({}).values()
