"""Many child runs in one transaction, straight into a SQLite store.

MLflow's client opens a dozen sessions for each run, under the GIL, which would cost a quick trial
a tenth of its time. A test holds these rows equal to the client's.
"""

import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from metaopt.tracking.records import RunRecord, milliseconds

Row = dict[str, Any]


def insert_children(path: str, parent_id: str, children: Sequence[RunRecord]) -> bool:
    """All of them, or none and False: another MLflow may have other tables."""
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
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
