"""Read and write runs in an MLflow store."""

import logging
import os
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.tracking.outbox import state_folder
from metaopt.tracking.records import KEY, PARENT, RunRecord, milliseconds

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
# The database schemas on which `insert_children` may write. Add a revision only if the tests in
# tests/tracking/test_bulk.py pass, and none is skipped, with the MLflow release that uses it.
TESTED_REVISIONS = {
    "f4a9b2c7d1e6",  # MLflow 3.18
    "a8f7c2d654e9",  # MLflow 3.19
}
Row = dict[str, Any]


def keep_mlflow_offline() -> None:
    """Stop MLflow from contacting any host but the tracking server, unless the user allows it."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def tracking_uri() -> str:
    """Return the configured store, or else `mlflow.db` in the current folder."""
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
        if not is_local(uri):
            # MLflow would retry a failed request for minutes, even one that had created a run. The
            # tracker retries instead, after checking what the server already has.
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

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
        from mlflow.exceptions import MlflowException

        found = self.client.get_experiment_by_name(name)
        if found is None:
            kind = {"mlflow.experimentKind": "custom_model_development"}
            with suppress(MlflowException):  # another search may have just created it
                return str(self.client.create_experiment(name, tags=kind))
            if (found := self.client.get_experiment_by_name(name)) is None:
                return str(self.client.create_experiment(name, tags=kind))
        if found.lifecycle_stage == "deleted":
            raise UserError(
                f"the MLflow experiment {name!r} was deleted, but its name is still taken. Choose "
                f"another name, or run: mlflow experiments restore -x {found.experiment_id}"
            )
        return str(found.experiment_id)

    def find(self, experiment: str, key: str, keep: str | None = None) -> Any:
        """Return the run with this key, if any, and delete empty duplicates other than `keep`."""
        runs = list(self._runs(experiment, f"tags.`{KEY}` = '{key}'"))
        runs.sort(key=lambda run: (run.info.run_id != keep, not run.data.params))
        for duplicate in runs[1:]:
            if not duplicate.data.params:
                self.client.delete_run(duplicate.info.run_id)
        return runs[0] if runs else None

    def children(self, experiment: str, parent: str) -> dict[str, Any]:
        """Return the child runs by key. Among duplicates, a completed run is preferred."""
        runs = self._runs(experiment, f"tags.`{PARENT}` = '{parent}'")
        complete_last = sorted(runs, key=lambda run: run.info.status in ("FINISHED", "FAILED"))
        return {run.data.tags.get(KEY): run for run in complete_last}

    def unfinished(self, experiment: str, parent: str) -> list[Any]:
        """Return the child runs that were created but never completed."""
        query = f"tags.`{PARENT}` = '{parent}' AND status != 'FINISHED' AND status != 'FAILED'"
        return list(self._runs(experiment, query))

    def create(self, experiment: str, record: RunRecord, parent: str | None = None) -> Any:
        started, tags = milliseconds(record.started), record.tags_under(parent)
        return self.client.create_run(experiment, started, tags, record.name)

    def create_in_bulk(self, parent: str, children: list[RunRecord]) -> bool:
        """Create finished child runs in one transaction. Return False if the store cannot."""
        path = self.uri.removeprefix(_SQLITE)
        is_plain_file = is_local(self.uri) and Path(path).is_file()
        return is_plain_file and bool(children) and insert_children(path, parent, children)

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
            metrics=[Metric(k, v, milliseconds(time), step) for k, v, time, step in points or ()],
            params=[Param(*item) for item in (params or {}).items()],
            tags=[RunTag(*item) for item in (tags or {}).items()],
            synchronous=True,
        )

    def end(self, run_id: str, record: RunRecord) -> None:
        self.client.set_terminated(run_id, record.status, milliseconds(record.ended or 0))

    def _runs(self, experiment: str, query: str) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return


def insert_children(path: str, parent_id: str, children: Sequence[RunRecord]) -> bool:
    """Insert child runs directly into a SQLite store, all in one transaction.

    MLflow's client needs about 36 ms of CPU time for each run, which slows down fast trials. If the
    schema is untested or the transaction fails, nothing is written and the result is False.
    """
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
            revisions = database.execute("SELECT version_num FROM alembic_version").fetchall()
            if len(revisions) != 1 or revisions[0][0] not in TESTED_REVISIONS:
                return False
            database.row_factory = sqlite3.Row
            query = "SELECT * FROM runs WHERE run_uuid = ?"
            if (parent := database.execute(query, [parent_id]).fetchone()) is None:
                return False
            tables = [_rows(dict(parent), child) for child in children]
            for name in tables[0]:
                _insert(database, name, [row for each in tables for row in each[name]])
    except sqlite3.Error:
        return False
    return True


def _rows(parent: Row, child: RunRecord) -> dict[str, list[Row]]:
    run_id, started = uuid.uuid4().hex, milliseconds(child.started)
    run = parent | {
        "run_uuid": run_id,
        "name": child.name,
        "status": child.status,
        "start_time": started,
        "end_time": milliseconds(child.ended or child.started),
        "artifact_uri": parent["artifact_uri"].replace(parent["run_uuid"], run_id),
    }

    def entries(values: Row, **more: Any) -> list[Row]:
        return [{"run_uuid": run_id, "key": k, "value": v, **more} for k, v in values.items()]

    points = entries(child.metrics, timestamp=started, step=0, is_nan=False)
    return {
        "runs": [run],
        "tags": entries(child.tags_under(parent["run_uuid"]) | {"mlflow.runName": child.name}),
        "params": entries(child.params),
        "metrics": points,
        "latest_metrics": points,
    }


def _insert(database: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    columns = ", ".join(f'"{column}"' for column in rows[0])
    places = ", ".join(f":{column}" for column in rows[0])
    database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({places})", rows)
