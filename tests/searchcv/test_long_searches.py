"""Resuming, time limits, Dask and MLflow, through `MetaSearchCV`."""

import pickle
import time

import numpy as np
import pytest
from scipy.stats import expon
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from metaopt import MetaSearchCV, Notice
from tests.searchcv.cases import columns_by_dtype, skewed

pytestmark = pytest.mark.slow

X, Y = skewed()


def blending(**options):
    options = {"strategy": "random", "select": "blend", "max_trials": 4, "cv": 3} | options
    return MetaSearchCV(LogisticRegression(), {"C": expon(scale=0.1)}, scoring="f1", **options)


def assert_same(one, other):
    np.testing.assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (one, other)))
    assert repr(one.members_) == repr(other.members_)
    assert one.expected_score_ == other.expected_score_


def test_a_search_resumes(tmp_path, monkeypatch):
    sizes, fit = [], LogisticRegression.fit
    monkeypatch.setattr(
        LogisticRegression, "fit", lambda s, X, y: sizes.append(len(y)) or fit(s, X, y)
    )

    def run(trials):
        case, sizes[:] = columns_by_dtype(), []
        search = MetaSearchCV(
            case.estimator,
            case.grid,
            strategy="random",
            out=tmp_path,
            tune_decoding=False,
            **case.options,
        )
        return search.set_params(max_trials=trials).fit(case.X, case.y)

    first = run(2)
    assert sizes == [80] * 6 + [120]
    assert_same(first, run(2))
    assert sizes == [120]
    assert len(run(3).cv_results_["params"]) == 3 and sizes == [80] * 3 + [120]
    assert (tmp_path / "trials.csv").exists()


@pytest.mark.parametrize(
    "change, data, params",
    [
        ({"cv": KFold(3, shuffle=True, random_state=0)}, (X, Y), {}),
        ({"scoring": "recall"}, (X, Y), {}),
        ({"estimator__tol": 0.1}, (X, Y), {}),
        ({"return_train_score": True}, (X, Y), {}),
        ({}, (X + 1, Y), {}),
        ({}, (X, Y), {"sample_weight": 1 + Y}),
    ],
)
def test_another_search_does_not_replay_the_journal(tmp_path, change, data, params):
    search = blending(out=tmp_path, max_trials=1).fit(X, Y)
    with pytest.warns(Notice, match="starts afresh"):
        search.set_params(**change).fit(*data, **params)


def test_history_is_tried_first():
    earlier = blending(random_state=1, max_trials=6).fit(X, Y)
    later = clone(blending(random_state=2, history=earlier.result_)).fit(X, Y)
    assert earlier.best_params_ in later.cv_results_["params"]


def test_max_seconds_ends_a_search(capsys):
    search = blending(max_trials=None, max_seconds=0.3, verbose=1).fit(X, Y)
    assert search.result_.trials and "best f1 " in capsys.readouterr().err


def test_a_trial_past_its_limit_fails():
    pipeline = make_pipeline(FunctionTransformer(), LogisticRegression())
    space = {"functiontransformer__func": [None, lambda X: time.sleep(60)]}
    cv = [(np.arange(100), np.arange(100, 150))]
    with pytest.warns(FitFailedWarning, match="1 of 2 trials failed.*time limit"):
        MetaSearchCV(pipeline, space, strategy="grid", cv=cv, max_trial_seconds=3).fit(X, Y)


def test_dask():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        remote = clone(blending(client=client, random_state=0)).fit(X, Y)
        assert remote.client is client and np.isnan(remote.cv_results_["mean_score_time"]).all()
        assert pickle.loads(pickle.dumps(remote)).client == cluster.scheduler_address
    assert_same(remote, blending(random_state=0).fit(X, Y))


def test_mlflow_has_the_trials_and_the_estimator(tmp_path, monkeypatch):
    import mlflow.sklearn

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    search = blending(tracking="churn", random_state=0).fit(X, Y)
    runs = mlflow.search_runs(experiment_names=["churn"]).set_index("run_id")
    assert (
        len(runs) == 5 and runs["metrics.expected"][search.result_.run_id] == search.expected_score_
    )
    model = mlflow.sklearn.load_model(f"runs:/{search.result_.run_id}/model")
    assert np.array_equal(model.predict(X), search.predict(X))
