"""Work directly on a SQLite store: create it in one transaction, and write to it in bulk."""

import sqlite3
import tempfile
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from metaopt.errors import UserError
from metaopt.tracking.records import Point, RunRecord, milliseconds

# The database schemas on which bulk writes are allowed. Add a revision only if the tests in
# tests/tracking/test_bulk.py pass, and none is skipped, with the MLflow release that uses it.
TESTED_REVISIONS = {
    "f4a9b2c7d1e6",  # MLflow 3.18
    "a8f7c2d654e9",  # MLflow 3.19
}
Row = dict[str, Any]

_FILLED_BY_MIGRATIONS = {"alembic_version", "workspaces"}
_DATA_SETS = """
    SELECT * FROM inputs
    WHERE destination_type = 'RUN' AND destination_id = ? AND source_type = 'DATASET'
"""
_KEEP_THE_LATEST = """
    ON CONFLICT (key, run_uuid) DO UPDATE
    SET step = excluded.step, timestamp = excluded.timestamp, value = excluded.value, is_nan = 0
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)
"""


def database_file(uri: str) -> Path | None:
    """Return the file that a SQLite URI names, or None for any other store."""
    if not uri.startswith(("sqlite:", "sqlite+")):
        return None
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(uri)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.host or url.database in (None, "", ":memory:"):
        raise UserError(
            f"the MLflow store {uri} names no file. Set MLFLOW_TRACKING_URI to "
            "sqlite:///relative/path.db or sqlite:////absolute/path.db."
        )
    return None if "uri" in url.query else Path(str(url.database))  # SQLite parses its own URIs


def uri_of(file: Path, like: str = "sqlite://") -> str:
    """Return the URI of a file, with the driver and the options of the URI `like`."""
    from sqlalchemy import make_url

    url = make_url(like).set(database=file.absolute().as_posix())
    if make_url(uri := url.render_as_string()).database != url.database:
        raise UserError(
            f"{file.absolute()}: this SQLAlchemy cannot open a path that holds a question mark. "
            "Upgrade it to 2.1, or work in another folder."
        )
    return uri


def create_store(file: Path) -> None:
    """Create the store if it is missing, or replace one whose creation was cut short.

    MLflow creates a store in many transactions, and cannot continue after some of them. So it
    builds a temporary one, which SQLite copies in one transaction.
    """
    from mlflow import MlflowClient

    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=30)) as database:
        if not _holds_nothing(database):
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            MlflowClient(uri_of(fresh := Path(folder, "mlflow.db")))
            with closing(sqlite3.connect(fresh)) as source:
                if _holds_nothing(database):  # another program may have been quicker
                    source.backup(database)


def _holds_nothing(database: sqlite3.Connection) -> bool:
    """A finished store has at least the default experiment. Another program's tables are kept."""
    names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = {name for (name,) in names}
    if tables and tables.isdisjoint(("experiments", "latest_metrics")):
        return False
    quoted = (name.replace('"', '""') for name in tables - _FILLED_BY_MIGRATIONS)
    return not any(database.execute(f'SELECT 1 FROM "{n}" LIMIT 1').fetchall() for n in quoted)


def insert_children(file: Path, parent_id: str, children: Sequence[RunRecord]) -> bool:
    """Insert finished child runs, on the parent's data set. MLflow's client is far slower."""

    def write(database: sqlite3.Connection, parent: Row) -> None:
        tables = [_rows(parent, child) for child in children]
        for name in tables[0]:
            _insert(database, name, [row for each in tables for row in each[name]])
        found = database.execute(_DATA_SETS, [parent["run_uuid"]]).fetchall()
        inputs = [
            dict(row) | {"input_uuid": uuid.uuid4().hex, "destination_id": run["run_uuid"]}
            for row in found
            for each in tables
            for run in each["runs"]
        ]
        if inputs:
            _insert(database, "inputs", inputs)

    return _transaction(file, parent_id, write)


def insert_points(file: Path, run_id: str, points: Sequence[Point]) -> bool:
    """Insert finite values of a run's metrics."""
    shared = {"run_uuid": run_id, "is_nan": False}
    rows = [
        shared | {"key": key, "value": value, "timestamp": milliseconds(time), "step": step}
        for key, value, time, step in points
    ]

    def write(database: sqlite3.Connection, _: Row) -> None:
        _insert(database, "metrics", rows, "ON CONFLICT DO NOTHING")
        _insert(database, "latest_metrics", rows, _KEEP_THE_LATEST)

    return _transaction(file, run_id, write)


def _transaction(file: Path, run_id: str, write: Callable[[sqlite3.Connection, Row], None]) -> bool:
    """If the schema is untested or `write` fails, nothing is written and the result is False."""
    try:
        with closing(sqlite3.connect(file, timeout=2)) as database, database:
            revisions = database.execute("SELECT version_num FROM alembic_version").fetchall()
            if len(revisions) != 1 or revisions[0][0] not in TESTED_REVISIONS:
                return False
            database.row_factory = sqlite3.Row
            query = "SELECT * FROM runs WHERE run_uuid = ?"
            if (run := database.execute(query, [run_id]).fetchone()) is None:
                return False
            write(database, dict(run))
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


def _insert(database: sqlite3.Connection, table: str, rows: list[Row], upsert: str = "") -> None:
    """Insert many rows with each statement: after every one, the thread waits for the GIL."""
    columns = list(rows[0])
    names, places = ", ".join(f'"{name}"' for name in columns), f"({','.join('?' * len(columns))})"
    size = database.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(columns)
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        statement = f"INSERT INTO {table} ({names}) VALUES {','.join([places] * len(some))}"
        database.execute(f"{statement} {upsert}", [row[name] for row in some for name in columns])
