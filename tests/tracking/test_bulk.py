"""Child runs are inserted directly only into SQLite schemas that these tests have passed on."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import metaopt
from metaopt.tracking import sqlite
from metaopt.tracking.records import RunRecord
from metaopt.tracking.store import Store
from tests.searching import Scripted, best_of, leaf_weights

pytestmark = pytest.mark.slow

FIVE = Scripted(lambda run: best_of(run.evaluate(leaf_weights(run, range(1, 6)))))


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("store") / "mlflow.db"


@pytest.fixture
def client(database, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{database}")
    return MlflowClient(uri)


@pytest.fixture
def revision(client, database):
    """The schema revision of the installed MLflow."""
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT version_num FROM alembic_version").fetchone()[0]


@pytest.fixture
def logged_search(client, small_task, monkeypatch):
    """Runs a search, and returns its child runs and the results of the bulk writer's calls."""
    insert, outcomes = sqlite.insert_children, []

    def recorded(*arguments):
        outcomes.append(insert(*arguments))
        return outcomes[-1]

    def described(run, parent):
        info, data = run.to_dictionary()["info"], run.to_dictionary()["data"]
        assert data["tags"].pop("mlflow.parentRunId") == parent
        assert info.pop("artifact_uri").endswith(f"{info.pop('run_id')}/artifacts")
        assert info.pop("end_time") >= info.pop("start_time") > 0
        del info["experiment_id"], data["metrics"]["seconds"]
        history = client.get_metric_history(run.info.run_id, "score_folds")
        (linked,) = run.inputs.dataset_inputs
        return info, data, linked.dataset.digest, [(point.step, point.value) for point in history]

    def search(name):
        outcomes.clear()
        result = metaopt.optimize(
            metaopt.Problem(small_task, "c45"), FIVE, tracking=name, progress=False
        )
        experiment = client.get_experiment_by_name(name).experiment_id
        runs = client.search_runs([experiment], "tags.kind = 'trial'", order_by=["run_name"])
        assert [run.data.metrics["score_folds"] for run in runs] == [t.score for t in result.trials]
        return [described(run, result.run_id) for run in runs], set(outcomes)

    monkeypatch.setattr(sqlite, "insert_children", recorded)
    return search


def test_bulk_rows_equal_those_of_the_client_which_unlisted_revisions_use(
    logged_search, revision, monkeypatch
):
    is_listed = revision in sqlite.TESTED_REVISIONS
    in_bulk, outcomes = logged_search("as installed")
    assert outcomes == {is_listed} and len(in_bulk) == 5
    if not is_listed:
        pytest.skip(
            f"This MLflow's schema revision {revision} is not in TESTED_REVISIONS, so only the "
            "slower client calls were checked. List it, and keep it if this test then passes."
        )
    monkeypatch.setattr(sqlite, "TESTED_REVISIONS", sqlite.TESTED_REVISIONS - {revision})
    assert logged_search("unlisted") == (in_bulk, {False})


def test_a_failed_bulk_insert_writes_nothing(client, database, revision, monkeypatch):
    monkeypatch.setattr(sqlite, "TESTED_REVISIONS", {revision})
    experiment = client.create_experiment("failed")
    parent = client.create_run(experiment).info.run_id
    invalid = RunRecord("key", "trial", "FINISHED", params={"name": None}, metrics={"trial": 0})
    assert not sqlite.insert_children(database, parent, [invalid])
    assert len(client.search_runs([experiment])) == 1


def test_bulk_points_equal_those_of_the_client(client, database, revision, monkeypatch):
    monkeypatch.setattr(sqlite, "TESTED_REVISIONS", {revision})
    store, rng = Store(client.tracking_uri), np.random.default_rng(0)
    experiment = client.create_experiment("points")
    in_bulk, by_client = (client.create_run(experiment).info.run_id for _ in range(2))
    for _ in range(6):  # few distinct values, so that points repeat and tie
        drawn = rng.integers(1, 4, (8, 4)).tolist()
        points = [(f"curve{key}", value / 4, time, step) for key, value, time, step in drawn]
        assert sqlite.insert_points(database, in_bulk, points)
        store.log(by_client, points=points)
        latest = client.get_run(in_bulk).data.metrics
        assert latest == client.get_run(by_client).data.metrics
    for key in latest:
        ours, theirs = (
            sorted((m.step, m.timestamp, m.value) for m in client.get_metric_history(run, key))
            for run in (in_bulk, by_client)
        )
        assert ours == theirs
