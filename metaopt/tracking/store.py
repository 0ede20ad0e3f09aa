"""The only module that talks to MLflow. Every call may be repeated without doubling anything."""

import logging
import os
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from metaopt.digests import digest
from metaopt.errors import UserError
from metaopt.tracking.outbox import state_folder
from metaopt.tracking.records import RunRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient

_KEY, _PARENT = "metaopt.key", "mlflow.parentRunId"
_SQLITE = "sqlite:///"


def keep_mlflow_offline() -> None:
    """Unless the user says otherwise, MLflow calls no one but the tracking server."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def tracking_uri() -> str:
    """MLflow's own choice of store, as of the current folder."""
    keep_mlflow_offline()
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else f"{_SQLITE}mlflow.db"
    return f"{_SQLITE}{Path(uri.removeprefix(_SQLITE)).absolute()}" if is_local(uri) else uri


def is_local(uri: str) -> bool:
    return uri.startswith(_SQLITE)


class Store:
    def __init__(self, uri: str) -> None:
        self.uri = uri

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        # Two processes that create one SQLite store at once would crash.
        lock = FileLock(state_folder() / f"{digest(self.uri)}.lock")
        with lock if is_local(self.uri) else nullcontext():
            return MlflowClient(self.uri)

    def check(self, experiment: str) -> None:
        try:
            self.experiment(experiment)
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"{self.uri}: MLflow cannot use this store: {str(error)[:300]}. Work in a folder "
                "that you can write to, or point MLFLOW_TRACKING_URI at another store."
            ) from error

    def experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, tags=kind))
        if found.lifecycle_stage == "deleted":
            raise UserError(
                f"the MLflow experiment {name!r} was deleted, and keeps its name. Choose another "
                f"name, or run: mlflow experiments restore -x {found.experiment_id}"
            )
        return str(found.experiment_id)

    def find(self, experiment: str, key: str) -> Any:
        runs = self.client.search_runs([experiment], f"tags.`{_KEY}` = '{key}'", max_results=1)
        return runs[0] if runs else None

    def children(self, experiment: str, parent: str) -> dict[str, Any]:
        """By key."""
        found: dict[str, Any] = {}
        query, token = f"tags.`{_PARENT}` = '{parent}'", None
        while True:
            page = self.client.search_runs([experiment], query, page_token=token)
            found |= {run.data.tags.get(_KEY): run for run in page}
            if not (token := page.token):
                return found

    def create(self, experiment: str, record: RunRecord, parent: str | None = None) -> Any:
        tags = {**record.tags, _KEY: record.key} | ({_PARENT: parent} if parent else {})
        return self.client.create_run(experiment, _milliseconds(record.started), tags, record.name)

    def log(
        self,
        run_id: str,
        *,
        params: dict[str, str] | None = None,
        tags: dict[str, str] | None = None,
        points: list[tuple[str, float, float, int]] | None = None,  # key, value, time, step
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        self.client.log_batch(
            run_id,
            metrics=[Metric(k, v, _milliseconds(time), step) for k, v, time, step in points or ()],
            params=[Param(*item) for item in (params or {}).items()],
            tags=[RunTag(*item) for item in (tags or {}).items()],
            synchronous=True,
        )

    def end(self, run_id: str, record: RunRecord) -> None:
        self.client.set_terminated(run_id, record.status, _milliseconds(record.ended or 0))


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
