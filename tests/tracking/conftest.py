import pytest

from metaopt.tracking import sender, sqlite


@pytest.fixture
def database(tmp_path):
    sqlite.create_store(file := tmp_path / "mlflow.db")
    return f"sqlite:///{file}"


@pytest.fixture
def client(database, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database)
    monkeypatch.setattr(sender, "_PAUSE_SECONDS", 0.05)
    return MlflowClient(database)
