"""Rows as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from metaopt.corpus.storage import write_text
from metaopt.space import Value

Row = Mapping[str, Value]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    write_text(path, csv_text(rows))


def csv_text(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _as_text(cell: Value) -> Value:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
