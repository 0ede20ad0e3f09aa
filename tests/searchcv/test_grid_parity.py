"""With strategy="grid", `GridSearchCV` is the oracle."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from metaopt import MetaSearchCV, UserError
from tests.searchcv.cases import CASES, skewed

X, Y = skewed(60)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(Y))
GROUPS = np.arange(len(Y)) % 7
C = {"C": [0.01, 1.0]}


def same_as_grid_search(estimator, grid, options, X, y, params):
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y, **params)
    ours = MetaSearchCV(estimator, grid, strategy="grid", **options).fit(X, y, **params)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if key == "params":
            assert ours.cv_results_[key] == column
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == column.tolist()
            assert ours.cv_results_[key].dtype == column.dtype
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[key], column, key)
    for name in {name for name in vars(theirs) if name.endswith("_")}:
        assert hasattr(ours, name), name
    for name in ("best_index_", "best_params_", "best_score_", "n_splits_", "multimetric_"):
        assert getattr(ours, name) == getattr(theirs, name, getattr(ours, name))
    if theirs.refit:
        assert type(ours.best_estimator_) is type(theirs.best_estimator_)
        for method in ("predict", "predict_proba", "decision_function", "transform"):
            assert hasattr(ours, method) == hasattr(theirs, method)
            if hasattr(ours, method):
                np.testing.assert_array_equal(getattr(ours, method)(X), getattr(theirs, method)(X))
    return ours, theirs


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_pipelines(case):
    case = case()
    ours, theirs = same_as_grid_search(*case)
    assert ours.score(case.X, case.y) == theirs.score(case.X, case.y)
    assert len(set(ours.cv_results_["mean_test_score"])) > 3
    assert ours.expected_score_ == pytest.approx(ours.best_score_, rel=0.2)
    assert (pd.DataFrame(ours.cv_results_).filter(regex="mean_.*_time") > 0).all(axis=None)


def two_scores(estimator, X, y):
    return {"size": len(y), "right": accuracy_score(y, estimator.predict(X))}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "f1", "roc_auc"], "refit": "f1", "return_train_score": True},
        {"scoring": {"a": "accuracy", "loss": "neg_log_loss"}, "refit": False},
        {"scoring": two_scores, "refit": "right"},
        {"scoring": lambda estimator, X, y: -np.abs(estimator.coef_).sum()},
        {"refit": lambda results: int(results["mean_test_score"].argmin())},
        {"cv": PredefinedSplit(np.where(np.arange(60) < 40, -1, 0))},
        {"cv": [(np.arange(60), np.arange(60))]},
        {"cv": [(np.arange(60) < 40, np.arange(60) >= 40)]},
    ],
)
def test_options(options):
    same_as_grid_search(LogisticRegression(), C, {"cv": 3} | options, X, Y, {})


@pytest.mark.parametrize(
    "estimator, grid, X, y",
    [
        (LogisticRegression(), C, csr_array(X).tocoo(), Y),
        (LogisticRegression(), {}, X.tolist(), Y.tolist()),
        (SVC(kernel="precomputed"), C, X @ X.T, Y),
        (KMeans(random_state=0), {"n_clusters": [2, 3]}, X, None),
        (PCA(), {"n_components": [1, 2]}, X, None),
        (Ridge(), {"alpha": [1, 100]}, X[:, 2:], X[:, :2]),
        (KNeighborsClassifier(), {"n_neighbors": [1, 5]}, X, (X[:, :3] > 0).astype(int)),
        (DecisionTreeClassifier(random_state=0), {"max_features": [1, 1.0, None, 1]}, X, Y),
        (LogisticRegression(), {"class_weight": [None, {0: 1, 1: 9}, "balanced"]}, X, Y),
        (LogisticRegression(tol=1e-4), {"tol": [1e-5, 1e-4]}, X, Y),  # the first wins a tie
    ],
)
def test_estimators_and_data(estimator, grid, X, y):
    same_as_grid_search(estimator, grid, {"cv": 3}, X, y, {})


def test_rows_keep_the_order_of_the_splitter():
    estimator = SGDClassifier(shuffle=False, tol=None, max_iter=2)
    options = {"cv": ShuffleSplit(3, test_size=0.4, random_state=0), "scoring": "roc_auc"}
    same_as_grid_search(estimator, {"alpha": [0.01, 1]}, options, X, Y, {})


def test_fit_parameters_are_divided_among_the_folds():
    options, groups = {"cv": GroupKFold(3)}, {"groups": GROUPS}
    same_as_grid_search(
        LogisticRegression(), C, options, X, Y, {"sample_weight": WEIGHTS, **groups}
    )
    pipeline = make_pipeline(StandardScaler(), SVC())
    params = {"svc__sample_weight": WEIGHTS.tolist(), **groups}
    same_as_grid_search(pipeline, {"svc__C": [1, 9]}, options, X, Y, params)


def test_metadata_routing_reaches_the_threads():
    with config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scale, SVC().set_fit_request(sample_weight="trust"))
        scorer = get_scorer("accuracy").set_score_request(sample_weight="cost")
        params = {"trust": WEIGHTS, "cost": WEIGHTS[::-1], "groups": GROUPS}
        options = {"cv": GroupKFold(3), "scoring": scorer}
        same_as_grid_search(pipeline, {"svc__C": [1, 9]}, options, X, Y, params)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_grid_may_begin_with_many_failures(error_score):
    grid, options = {"C": [*range(-30, 0), 1]}, {"cv": 2, "error_score": error_score}
    with pytest.warns(FitFailedWarning, match="(30 of 31 trials|A fit) failed.*'C' parameter"):
        same_as_grid_search(SVC(), grid, options, X, Y, {})


@pytest.mark.slow
def test_processes():
    in_place = FunctionTransformer(lambda X: np.abs(X, out=X))
    pipeline, large = make_pipeline(in_place, GaussianNB()), np.abs(np.tile(X, 600))
    grid = {"gaussiannb__var_smoothing": [1e-9, 1]}
    same_as_grid_search(pipeline, grid, {"cv": 3, "n_jobs": 2}, large, Y, {})
    with pytest.warns(FitFailedWarning, match="1 of 3 trials failed"):
        MetaSearchCV(SVC(), {"C": [1, -1, 2]}, strategy="grid", n_jobs=2).fit(X, Y)


def test_a_grid_may_say_that_x_is_a_kernel():
    X, y = load_iris(return_X_y=True)
    arguments = SVC(), {"kernel": ["precomputed"], "C": [0.001, 2]}
    own = GridSearchCV(*arguments).fit(X @ X.T, y)
    assert MetaSearchCV(*arguments, strategy="grid").fit(X @ X.T, y).best_score_ == own.best_score_


def test_a_function_may_return_several_scores_without_a_refit():
    def scoring(estimator, X, y):
        return {"accuracy": estimator.score(X, y), "rows": len(y)}

    search = MetaSearchCV(SVC(), {"C": [1, 2]}, strategy="grid", scoring=scoring, refit=False)
    assert search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_rows"].tolist() == [
        30,
        30,
    ]


def test_rows_without_a_label_are_no_class():
    X, y = load_iris(return_X_y=True)
    search = MetaSearchCV(LabelSpreading(), {"gamma": [1, 3]}, cv=3, max_trials=4)
    assert search.fit(X, np.where(np.arange(150) % 3, y, -1)).score(X, y) > 0.8


def test_callbacks_hear_of_every_fit():
    class Names(list):
        setup = teardown = on_fit_task_begin = lambda self, estimator, context: None

        def on_fit_task_end(self, estimator, context):
            self.append(context.task_name)

    arguments, ours, own = (SVC(), {"C": [1, 2]}), Names(), Names()
    GridSearchCV(*arguments).set_callbacks(own).fit(*load_iris(return_X_y=True))
    MetaSearchCV(*arguments, strategy="grid").set_callbacks(ours).fit(*load_iris(return_X_y=True))
    assert ours == [name for name in own if name != "search"]


@pytest.mark.slow
def test_an_error_in_a_trials_own_process_is_raised():
    search = MetaSearchCV(SVC(), {"C": [1, -1]}, strategy="grid", cv=2, error_score="raise")
    with pytest.raises(ValueError, match="'C' parameter of SVC"):
        search.set_params(max_trial_seconds=60).fit(*load_iris(return_X_y=True))


@pytest.mark.slow
def test_fits_run_on_joblibs_dask_backend():
    distributed = pytest.importorskip("distributed")

    def on_a_worker(estimator, X, y):
        return float(distributed.get_worker() is not None)

    search = MetaSearchCV(SVC(), {"C": [1, 2]}, strategy="grid", scoring=on_a_worker, n_jobs=-1)
    local = {"processes": False, "dashboard_address": None, "threads_per_worker": 2}
    with distributed.Client(n_workers=1, **local), joblib.parallel_config("dask"):
        assert search.fit(*load_iris(return_X_y=True)).best_score_ == 1


def test_a_setting_that_cannot_follow_dropped_columns_or_resampled_rows_is_refused():
    class Sampler(FunctionTransformer):
        fit_resample = None

    X, y = load_iris(return_X_y=True)
    boosting = HistGradientBoostingClassifier
    for estimator, strategy, params, name in [
        (boosting(interaction_cst=[[0, 1]]), "backward", {}, "interaction_cst"),
        (boosting(early_stopping=True), "backward", {"X_val": X, "y_val": y}, "X_val"),
        (make_pipeline(Sampler(), SVC()), "mmst", {}, "Sampler"),
    ]:
        with pytest.raises(UserError, match=name):
            MetaSearchCV(estimator, {}, strategy=strategy).fit(X, y, **params)
