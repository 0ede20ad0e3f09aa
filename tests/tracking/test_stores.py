"""Where the store is, and what happens when it is half made or cannot be used."""

import resource
import shlex
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import metaopt
from metaopt import UserError
from metaopt.cli.ui import ui
from metaopt.tracking import Destination, sqlite
from metaopt.tracking.store import Store, check_store, tracking_uri

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    sqlite.create_store(file := tmp_path_factory.mktemp("store") / "mlflow.db")
    return file


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def execute(file, script):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def check():
    check_store(Destination("study"))


@pytest.mark.parametrize(
    ("folder", "uri"),
    [("my%20study? #é", None), ("plain", "sqlite+pysqlite:///mlflow.db?timeout=30")],
)
def test_the_store_and_its_artifacts_are_in_the_working_folder_and_ui_finds_them(
    folder, uri, finished, small_task, tmp_path, monkeypatch
):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(folder)
    shutil.copy(finished, "mlflow.db")
    if uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    result = metaopt.optimize(metaopt.Problem(small_task, "c45"), "default", progress=False)
    assert [path.name for path in tmp_path.iterdir()] == [folder]
    assert list(Path("mlruns").glob(f"*/{result.run_id}/artifacts/best.json"))

    served = []
    monkeypatch.setattr(sys.modules[ui.__module__], "_serve", lambda uri, *_: served.append(uri))
    ui()
    assert Store(*served).client.get_run(result.run_id).info.status == "FINISHED"
    assert served[0].endswith("?timeout=30") == bool(uri)


def test_a_new_store_is_as_mlflow_makes_it_and_names_its_own_folder(monkeypatch):
    from mlflow import MlflowClient

    def schema(file):
        with closing(sqlite3.connect(file)) as database:
            tables = database.execute("SELECT name FROM sqlite_master ORDER BY name").fetchall()
            return tables, database.execute("SELECT * FROM alembic_version").fetchall()

    sqlite._empty_store.cache_clear()
    check()
    sqlite._empty_store.cache_clear()
    monkeypatch.delattr("mlflow.db.upgrade")  # the second is a copy of the first
    Path("second").mkdir()
    monkeypatch.chdir("second")
    check()
    default = MlflowClient(tracking_uri()).get_experiment("0")
    assert Path(default.artifact_location) == Path("mlruns/0").absolute()
    MlflowClient(f"sqlite:///{Path('own.db').absolute()}")
    assert schema("mlflow.db") == schema("own.db")


def test_a_disk_that_fills_leaves_no_half_of_a_store(finished):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (finished.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot be written"):
            check()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", [check, ui])
@pytest.mark.parametrize("revision", ["4465047574b1", "ffffffffffff"])
def test_the_advice_for_another_schema(command, revision, finished, monkeypatch):
    Path("my study").mkdir()
    monkeypatch.chdir("my study")
    execute(
        shutil.copy(finished, "mlflow.db"), f"UPDATE alembic_version SET version_num = '{revision}'"
    )
    with pytest.raises(UserError) as refusal:
        command()
    if revision == "ffffffffffff":
        assert "a newer MLflow wrote it. Upgrade mlflow" in str(refusal.value)
    else:
        assert shlex.split(str(refusal.value))[-4:] == ["mlflow", "db", "upgrade", tracking_uri()]


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("file:./mlruns", "migrate-filestore"),
        ("mlruns", "migrate-filestore"),
        ("sqllite:///mlflow.db", "usually starts with sqlite:///"),
        ("sqlite://mlflow.db", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///notes.txt", "Move the file away"),
        ("sqlite:///notes.txt/mlflow.db", "a folder that you can write to"),
    ],
)
def test_a_store_that_can_never_work_is_refused_before_the_first_trial(
    uri, advice, small_task, monkeypatch
):
    monkeypatch.delenv("MLFLOW_ALLOW_FILE_STORE", raising=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    Path("notes.txt").write_text("not a database" * 20)
    with pytest.raises(UserError, match=advice):
        metaopt.optimize(metaopt.Problem(small_task, "c45"), "default", out="out", progress=False)
    assert not list(Path("out").glob("journal*"))


def test_a_file_store_works_where_the_user_allows_it(small_task, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Path("runs").absolute().as_uri())
    result = metaopt.optimize(metaopt.Problem(small_task, "c45"), "default", progress=False)
    assert Store(tracking_uri()).client.get_run(result.run_id).info.status == "FINISHED"
