"""Read and write runs in an MLflow store."""

import gc
import json
import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.tracking import sqlite
from metaopt.tracking.outbox import state_folder
from metaopt.tracking.records import (
    KEY,
    PARENT,
    DataRecord,
    Destination,
    Point,
    RunRecord,
    milliseconds,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SERVERS = {"http", "https", "databricks", "postgresql", "mysql", "mssql"}
_UNSUPPORTED = {"ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED", "FEATURE_DISABLED", "PERMISSION_DENIED"}


def keep_mlflow_offline() -> None:
    """Stop MLflow from contacting any host but the tracking server, unless the user allows it."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def tracking_uri() -> str:
    """Return the configured store, or else `mlflow.db` in the current folder."""
    keep_mlflow_offline()
    with _importing():
        import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else "sqlite:///mlflow.db"
    return sqlite.uri_of(file, like=uri) if (file := sqlite.database_file(uri)) else uri


@cache
def is_local(uri: str) -> bool:
    """Whether no server is involved, so that a failure would not pass with time."""
    plugins = {each.name for each in entry_points(group="mlflow.tracking_store")}
    return re.split("[:+]", uri)[0].lower() not in _SERVERS | plugins


def check_store(destination: Destination) -> None:
    """Raise now if a store without a server cannot be used, since that would not pass."""
    if (store := Store(tracking_uri())).is_local:
        try:
            store.experiment(destination)
        except UserError:
            raise
        except Exception as error:
            raise store.explained(error) from error


class Store:
    def __init__(self, uri: str) -> None:
        self.uri, self.file, self.is_local = uri, sqlite.database_file(uri), is_local(uri)
        if not self.is_local:
            # MLflow would retry a failed request for minutes, even one that had created a run. The
            # tracker retries instead, after checking what the server already has.
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self.file is None:
            return MlflowClient(self.uri)
        # Two processes that create or migrate one SQLite store at once would crash.
        with FileLock(state_folder() / f"{digest(self.file.resolve())}.lock"), _importing():
            sqlite.create_store(self.file)
            return MlflowClient(self.uri)

    def explained(self, error: Exception) -> UserError:
        """Say why the store cannot be used, and what to do. MLflow's errors differ only in text."""
        text, place = str(error), self.file or (self.uri if self.is_local else "the store")
        other = "point MLFLOW_TRACKING_URI at another store"
        if found := re.search(r"found version (\w+)|locate revision identified by '(\w+)", text):
            if not _is_known_revision(found[1] or found[2]):
                return UserError(f"{place}: a newer MLflow wrote it. Upgrade mlflow, or {other}.")
            uri = shlex.quote(self.uri) if self.is_local else '"$MLFLOW_TRACKING_URI"'
            return UserError(
                f"{place}: an older MLflow wrote it. Back it up, and run: mlflow db upgrade {uri}"
            )
        if "MLFLOW_ALLOW_FILE_STORE" in text:
            return UserError(
                f"{place}: MLflow takes this for a folder of runs, a kind of store that it has "
                "retired. Unset MLFLOW_TRACKING_URI, or set it to sqlite:///mlflow.db or to a "
                "server's http:// address. `mlflow migrate-filestore` copies the runs of a folder "
                "to SQLite, and MLFLOW_ALLOW_FILE_STORE=true keeps using the folder."
            )
        if "No Experiment with id" in text:
            fix = "Call mlflow.set_experiment again, or unset MLFLOW_EXPERIMENT_ID"
        elif self.file is None:
            fix = "Check MLFLOW_TRACKING_URI, which usually starts with sqlite:/// or http://"
        elif re.search("not a database|malformed|already exists", text):
            fix = f"Move the file away, or {other}"
        elif re.search("disk is full|disk I/O|No space", text):
            fix = f"Make room on the disk, or {other}"
        else:
            fix = f"Work in a folder that you can write to, or {other}"
        return UserError(f"{place}: MLflow cannot use it: {text[:300].rstrip('.')}. {fix}.")

    def keeps_files_here(self, destination: Destination) -> bool:
        """Even a store without a server may keep an experiment's files in a cloud."""
        if not self.is_local:
            return False
        location = self.client.get_experiment(self.experiment(destination)).artifact_location
        return local_path(location) is not None

    def experiment(self, destination: Destination) -> str:
        """Return the ID of the destination's experiment, which is created if it is missing."""
        from mlflow.exceptions import MlflowException

        name, number = destination.experiment, destination.experiment_id
        found: Any
        if number is not None:
            name = (found := self.client.get_experiment(number)).name
        elif (found := self.client.get_experiment_by_name(name)) is None:
            with suppress(MlflowException):  # another search may have just created it
                return self._create_experiment(name)
            if (found := self.client.get_experiment_by_name(name)) is None:
                return self._create_experiment(name)
        if found.lifecycle_stage == "deleted":
            raise UserError(
                f"the MLflow experiment {name!r} was deleted, but its name is still taken. Choose "
                f"another name, or run: mlflow experiments restore -x {found.experiment_id}"
            )
        return str(found.experiment_id)

    def parent_in(self, experiment: str, destination: Destination) -> str | None:
        """MLflow cannot show a run under one of another experiment."""
        query = f"attributes.run_id = '{destination.parent}'"
        return (
            destination.parent if destination.parent and any(self.runs(experiment, query)) else None
        )

    def find(self, experiment: str, key: str, keep: str | None = None) -> Any:
        """Return the run with this key, if any, and delete empty duplicates other than `keep`."""
        runs = list(self.runs(experiment, f"tags.`{KEY}` = '{key}'"))
        runs.sort(key=lambda run: (run.info.run_id != keep, not run.data.params))
        for duplicate in runs[1:]:
            if not duplicate.data.params:
                self.client.delete_run(duplicate.info.run_id)
        return runs[0] if runs else None

    def children(self, experiment: str, parent: str) -> dict[str, Any]:
        """Return the child runs by key. Among duplicates, a completed run is preferred."""
        runs = self.runs(experiment, f"tags.`{PARENT}` = '{parent}'")
        complete_last = sorted(runs, key=lambda run: run.info.status in ("FINISHED", "FAILED"))
        return {run.data.tags.get(KEY): run for run in complete_last}

    def unfinished(self, experiment: str, parent: str) -> list[Any]:
        """Return the child runs that were created but never completed."""
        query = f"tags.`{PARENT}` = '{parent}' AND status != 'FINISHED' AND status != 'FAILED'"
        return list(self.runs(experiment, query))

    def create(self, experiment: str, record: RunRecord, parent: str | None = None) -> Any:
        started, tags = milliseconds(record.started), record.tags_under(parent)
        return self.client.create_run(experiment, started, tags, record.name)

    def log(
        self,
        run_id: str,
        *,
        params: dict[str, str] | None = None,
        tags: dict[str, str] | None = None,
        points: list[Point] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        self.client.log_batch(
            run_id,
            metrics=[Metric(k, v, milliseconds(time), step) for k, v, time, step in points or ()],
            params=[Param(*item) for item in (params or {}).items()],
            tags=[RunTag(*item) for item in (tags or {}).items()],
            synchronous=True,
        )

    def log_data(self, run_id: str, data: DataRecord | None) -> None:
        """Link a run to its data set, if that is known. Doing so again changes nothing."""
        from mlflow.entities import Dataset, DatasetInput

        if data is None:
            return
        # MLflow needs a source. "code" is its kind for data without an address.
        source, profile = json.dumps({"tags": {}}), json.dumps(data.sizes)
        dataset = Dataset(data.name, data.digest, "code", source, profile=profile)
        with if_supported():
            self.client.log_inputs(run_id, [DatasetInput(dataset)])

    def log_scores(
        self, run_id: str, points: list[Point], model: str | None, data: DataRecord | None
    ) -> None:
        """Log metrics to a run and, at once, to its model."""
        from mlflow.entities import Metric

        on = (data.name, data.digest) if model and data else (None, None)
        metrics = [Metric(k, v, milliseconds(time), n, model, *on) for k, v, time, n in points]
        self.client.log_batch(run_id, metrics, synchronous=True)

    def end(self, run_id: str, record: RunRecord) -> None:
        self.client.set_terminated(run_id, record.status, milliseconds(record.ended or 0))

    def _create_experiment(self, name: str) -> str:
        artifacts, kind = None, {"mlflow.experimentKind": "custom_model_development"}
        if self.file and re.search("[%?#]", str(Path.cwd())):  # MLflow reads a path as a URI
            artifacts = Path.cwd().joinpath("mlruns", digest(name)).as_uri()
        return str(self.client.create_experiment(name, artifacts, kind))

    def runs(self, experiment: str, query: str) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return


def cause_of(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def is_refusal(error: Exception) -> bool:
    """Whether the store has understood the request, and will answer the same to a repeat."""
    status = getattr(error, "get_http_status_code", int)()
    return isinstance(error, UserError) or status in (400, 401, 403, 404)


def is_hopeless(error: Exception) -> bool:
    """Whether the records themselves are refused, so that keeping them for later is of no use."""
    return getattr(error, "error_code", None) == "INVALID_PARAMETER_VALUE"


def local_path(location: str) -> Path | None:
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    is_here = is_local_uri(location, is_tracking_or_registry_uri=False)
    return Path(local_file_uri_to_path(location)) if is_here else None


@contextmanager
def _importing() -> Iterator[None]:
    """A third of the time to import MLflow would go to collecting garbage that is not there."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def if_supported() -> Iterator[None]:
    """A server that is too old for data sets or models, or forbids them, still gets the runs."""
    from mlflow.exceptions import MlflowException

    try:
        with suppress(NotImplementedError):
            yield
    except MlflowException as error:
        if error.error_code not in _UNSUPPORTED:
            raise


def _is_known_revision(revision: str) -> bool:
    import mlflow.store.db_migrations as migrations
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(migrations.__path__[0]).walk_revisions()
    return any(script.revision == revision for script in scripts)
