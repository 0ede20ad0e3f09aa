"""A real `mlflow server` on loopback that stops, and stores whose answers get lost."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import metaopt
from metaopt import Notice, Problem
from metaopt.tracking import outbox, sender, store
from tests.long_searches import assert_logged_once, free_port, until
from tests.searching import Scripted, best_of, leaf_weights

pytestmark = pytest.mark.slow

FIVE = Scripted(lambda run: best_of(run.evaluate(leaf_weights(run, range(1, 6)))))


class Server:
    def __init__(self, folder, database):
        self._folder, self._database, self._port, self._process = (
            folder,
            database,
            free_port(),
            None,
        )
        self.uri = f"http://127.0.0.1:{self._port}"

    def start(self):
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1"]
        command += ["--port", str(self._port), "--workers", "1"]
        command += ["--backend-store-uri", self._database]
        quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
        self._process = subprocess.Popen(
            command, cwd=self._folder, env=os.environ | quiet, start_new_session=True
        )
        until(self._answers)

    def stop(self):
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@pytest.fixture
def search(client, small_task, request):
    def run(strategy=FIVE, experiment=request.node.name, **options):
        problem = Problem(small_task, "c45")
        return metaopt.optimize(problem, strategy, tracking=experiment, progress=False, **options)

    return run


def runs_of(client, experiment, kind):
    found = client.get_experiment_by_name(experiment)
    return client.search_runs([found.experiment_id], f"tags.kind = '{kind}'") if found else []


def waiting():
    return list(outbox.state_folder().glob("outbox/*/*/search.json"))


def assert_rows_are_sent_only_on_request(client, monkeypatch):
    X, y = make_classification(40, 4, random_state=0)
    memory = partial(metaopt.optimize, Problem(metaopt.Table(X, y), "memory"), "default")
    svm = metaopt.MetaSearchCV(SVC(), {"C": [1]}, strategy="grid", tracking=True)
    for search in (memory, lambda: svm.fit(X, y).result_):
        with pytest.warns(Notice, match="may hold training rows.*METAOPT_SEND_ROWS=1"):
            run = client.get_run(search().run_id)
        assert "training rows" in run.data.tags["why_no_model"]
    assert not list(Path().glob(f"mlartifacts/{run.info.experiment_id}/**/model.*"))
    assert not client.search_logged_models([run.info.experiment_id])
    monkeypatch.setenv("METAOPT_SEND_ROWS", "1")
    assert list(Path().glob(f"mlartifacts/*/{memory().run_id}/**/model.metaopt"))


def test_a_server_that_is_down_or_restarts_loses_nothing(
    client, search, database, tmp_path, monkeypatch
):
    server = Server(tmp_path, database)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    monkeypatch.setattr(sender, "_WAIT_SECONDS", 120)  # for a busy machine
    with pytest.warns(Notice, match="The rest is saved in"):
        unsent = search(experiment="while down")
    assert len(waiting()) == 1

    def script(run):
        trials = run.evaluate(leaf_weights(run, range(1, 9)))
        until(lambda: runs_of(client, "restarted", "trial"))
        server.stop()
        trials += run.evaluate(leaf_weights(run, range(9, 13)))
        server.start()
        return best_of(trials + run.evaluate(leaf_weights(run, range(13, 15))))

    try:
        server.start()
        result = search(Scripted(script), "restarted")
        assert_rows_are_sent_only_on_request(client, monkeypatch)
    finally:
        server.stop()
    assert_logged_once(client, result)
    (late,) = runs_of(client, "while down", "search")
    assert_logged_once(client, replace(unsent, run_id=late.info.run_id))
    assert not waiting() and list(tmp_path.glob(f"**/{late.info.run_id}/artifacts/best.json"))


@pytest.mark.parametrize("call", ["create", "log", "end"])
def test_a_lost_answer_duplicates_nothing(client, search, monkeypatch, call):
    real, calls = getattr(store.Store, call), []

    def unreliable(*arguments, **options):
        answer = real(*arguments, **options)
        calls.append(None)
        if len(calls) in (1, 3, 4):
            raise ConnectionError
        return answer

    monkeypatch.setattr(store.Store, call, unreliable)
    assert_logged_once(client, search())


def test_a_request_that_mlflow_repeats_duplicates_no_run(client, search, monkeypatch):
    create = store.Store.create
    monkeypatch.setattr(store.Store, "create", lambda *a: [create(*a), create(*a)][1])
    assert_logged_once(client, search())


def test_a_stop_marks_the_runs_before_the_waiting_trials_and_resuming_completes_them(
    client, search, monkeypatch, request
):
    create, is_stopped = store.Store.create, [True]

    def slow(*arguments):
        time.sleep(0.5 * len(is_stopped))
        return create(*arguments)

    def script(run):
        trials = run.evaluate(leaf_weights(run, range(1, 21)))
        if is_stopped:
            raise KeyboardInterrupt
        return best_of(trials)

    monkeypatch.setattr(store.Store, "create", slow)
    monkeypatch.setattr(sender, "_PAUSE_SECONDS", 1)
    strategy, search = Scripted(script), partial(search, child_runs="all")
    with pytest.warns(Notice, match="The rest is saved"), pytest.raises(KeyboardInterrupt):
        search(strategy, out="out")
    (run,) = runs_of(client, request.node.name, "search")
    children = runs_of(client, request.node.name, "trial")
    assert run.info.status == "KILLED" and len(children) < 20
    assert all(child.info.status == "FINISHED" for child in children)

    is_stopped.clear()
    resumed = search(strategy, out="out")
    assert resumed.run_id == run.info.run_id and not waiting()
    assert_logged_once(client, resumed)


def test_a_damaged_outbox_blocks_no_search(client, search, database):
    (entry := outbox._outbox(database) / "key").mkdir(parents=True)
    (entry / "search.json").write_text('{"format": 1, "tri')
    with pytest.warns(Notice, match="is damaged"):
        assert_logged_once(client, search())


@pytest.mark.parametrize(("code", "kept"), [("INVALID_PARAMETER_VALUE", 0), ("UNAUTHENTICATED", 1)])
def test_a_refusal_is_reported_before_the_first_trial(search, monkeypatch, recwarn, code, kept):
    from mlflow.exceptions import RestException

    def refuse(*_):
        raise RestException({"error_code": code, "message": "not like this"})

    def script(run):
        assert "not like this" in str(recwarn.pop(Notice).message)
        return FIVE.search(run)

    monkeypatch.setattr(store, "is_local", lambda uri: False)
    monkeypatch.setattr(store.Store, "experiment", refuse)
    assert search(Scripted(script)).run_id is None
    assert len(waiting()) == len([each for each in recwarn if each.category is Notice]) == kept


def test_a_slow_server_gets_the_result_first_and_is_not_waited_for(client, search, monkeypatch):
    create, has_model = store.Store.create, []

    def slow(self, experiment, record, parent):
        if parent:
            time.sleep(0.5)
        return create(self, experiment, record, parent)

    def finish(*arguments, real=sender.Sender.finish):
        has_model.append(Path("out/model.metaopt").is_file())
        real(*arguments)

    monkeypatch.setattr(store, "is_local", lambda uri: False)
    monkeypatch.setattr(store.Store, "create", slow)
    monkeypatch.setattr(sender.Sender, "finish", finish)
    monkeypatch.setattr(sender, "_WAIT_SECONDS", 4)
    many = Scripted(lambda run: best_of(run.evaluate(leaf_weights(run, range(1, 60)))))
    with pytest.warns(Notice, match="it is too slow"):
        result = search(many, out="out", child_runs="all")
    assert has_model == [True] and len(waiting()) == 1
    assert client.get_run(result.run_id).data.metrics["score_folds"] == result.scores["folds"]


def test_a_store_that_takes_no_files_gets_the_rest_and_those_later(client, search, request):
    Path("mlruns").write_text("not a folder")
    with pytest.warns(Notice, match="Not a directory.*The rest is saved"):
        result = search()
    assert_logged_once(client, result)
    Path("mlruns").unlink()
    search(experiment="later")
    assert not waiting() and list(Path("mlruns").glob(f"*/{result.run_id}/**/MLmodel"))


def test_without_room_for_temporary_files_the_scores_are_logged(client, search, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "absent")
    with pytest.warns(Notice, match="without its model, because its files cannot be written"):
        assert_logged_once(client, search())
