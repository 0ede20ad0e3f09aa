"""Build output files in memory, and write them to a folder."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from metaopt._utils.files import write_bytes, write_text
from metaopt.space import Value

Files = dict[str, bytes]  # contents by path, relative to a folder
Row = Mapping[str, Value]


def replace_files(folder: Path, files: Files) -> None:
    """Write the files, and delete those that only an earlier call wrote. Other files are kept."""
    index = folder / ".exports"
    earlier = set(index.read_text("utf-8").splitlines()) if index.is_file() else set()
    if stale := earlier - files.keys():
        for path in list(folder.rglob("*")):
            if path.relative_to(folder).as_posix() in stale:
                path.unlink()
    for name, content in files.items():
        write_bytes(folder / name, content)
    write_text(index, "\n".join(files) + "\n")


def csv_file(rows: Sequence[Row]) -> bytes:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _as_text(cell: Value) -> Value:
    """Quote a cell that a spreadsheet would otherwise run as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
