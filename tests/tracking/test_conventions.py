"""A search follows what the program has told MLflow."""

import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import metaopt

pytestmark = pytest.mark.slow

X, y = make_classification(60, 4, random_state=0)


@pytest.fixture
def mlflow(client, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")  # both are restored afterwards
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    return mlflow


def place(client, **options):
    problem = metaopt.Problem(metaopt.Table(X, y), LogisticRegression())
    run = client.get_run(metaopt.optimize(problem, "default", progress=False, **options).run_id)
    experiment = client.get_experiment(run.info.experiment_id)
    return experiment.name, run.data.tags.get("mlflow.parentRunId")


def test_the_current_experiment_and_the_active_run(mlflow, client, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "of the shell")
    assert place(client) == ("of the shell", None)
    mlflow.set_experiment("mine")
    assert place(client) == ("mine", None)
    with mlflow.start_run() as active:
        assert place(client) == place(client, tracking="mine") == ("mine", active.info.run_id)
        assert place(client, tracking="other") == ("other", None)
        assert mlflow.active_run() is active
        assert client.get_run(active.info.run_id).info.status == "RUNNING"


def test_autologging_skips_the_fits_of_a_search_and_no_others(mlflow, client):
    experiment = mlflow.set_experiment("autologged").experiment_id
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    try:
        metaopt.MetaSearchCV(LogisticRegression(), {"C": [1, 2]}, strategy="grid").fit(X, y)
        place(client, tracking="elsewhere")
        assert not client.search_runs([experiment])
        LogisticRegression().fit(X, y)
    finally:
        mlflow.sklearn.autolog(disable=True)
    assert len(client.search_runs([experiment])) == 1
