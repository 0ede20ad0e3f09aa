"""Read and write CSV and other delimited text.

The csv module splits the rows, because pandas silently pads short rows, and pyarrow does not
report line numbers. `csv.Sniffer` fails on files with a title line, so the delimiter is the one
that gives the most rows of equal width.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from metaopt._utils.files import MAX_LINE_CHARACTERS, read_text
from metaopt._utils.progress import track
from metaopt.errors import UserError, notify
from metaopt.tasks.sheets import non_data_rows
from metaopt.tasks.sheets.sheet import TEXT, Sheet, check_size

Record = tuple[int, list[str]]  # the number of its first line, and its cells

_DELIMITERS = "\t;|,"  # a tie goes to the earlier one, since commas also occur in numbers
_HEAD = 200  # records inspected to find the delimiter and the header
_CHUNK = 20_000
_FORMULA = r"\s*[-+=@－＋＝＠]\s*\S"  # the start of text that a spreadsheet would run as a formula
_SIGNED_NUMBER = r"[-+][\d.,]+([eE][-+]?\d+)?%?"
_ESCAPED_FORMULA = f"^'({_FORMULA})"


def read(path: Path, encoding: str) -> Sheet:
    text = read_text(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    delimiter = max(_DELIMITERS, key=lambda each: _count_equal_widths(text, each, path))
    if re.match(r'"[^"\n]*" "', text):  # R's write.table
        delimiter = " "
    head = list(islice(_records(text, delimiter, path), _HEAD))
    start, header = _find_header(head, path)
    check_size(str(path), 0, len(header))
    if _looks_like_data(header, [cells for line, cells in head if line > start]):
        notify(f"{path}, line {start}: its cells were taken for the columns' names. Add a header.")
    body = (record for record in _records(text, delimiter, path) if record[0] > start)
    rows = iter(track(_data_rows(body, header, path), f"Reading {path.name}", "row"))
    chunks = []
    while chunk := dict(islice(rows, _CHUNK)):
        chunks.append(pd.DataFrame(list(chunk.values()), list(chunk), dtype=TEXT))
    if not chunks:
        raise UserError(f"{path}: has no rows below its header in line {start}.")
    frame = pd.concat(chunks)
    if '"' in text:
        _warn_of_merged_rows(frame, delimiter, path)
    if "'" in text:
        frame = frame.apply(lambda cells: cells.str.replace(_ESCAPED_FORMULA, r"\1", regex=True))
    suffix = ".tsv" if delimiter == "\t" else ".csv"
    frame = frame.set_axis(header, axis=1)
    return Sheet(frame, str(path), suffix, delimiter.replace(" ", ","), index_unit="line")


def to_text(frame: pd.DataFrame, delimiter: str) -> str:
    """Format as CSV. Text that looks like a formula gets an apostrophe, which `read` removes."""

    def escape(cell: object) -> object:
        if not isinstance(cell, str) or re.fullmatch(_SIGNED_NUMBER, cell):
            return cell
        text = re.sub("\r\n?", "\n", cell)  # a carriage return is not quoted, so it ends the row
        return f"'{text}" if re.match(_FORMULA, text) else text

    safe = frame.rename(columns=escape)
    for j in (j for j, dtype in enumerate(frame.dtypes) if dtype.kind in "OU"):
        safe.isetitem(j, frame.iloc[:, j].astype(object).map(escape))
    return str(safe.to_csv(sep=delimiter, index=False, lineterminator="\n"))


def _records(text: str, delimiter: str, path: Path) -> Iterator[Record]:
    """Yield the records, except empty ones and Excel's `sep=` line."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not (line == 1 and cells[0].startswith("sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quotation mark is out of place ({error}). Put the whole cell "
            "in quotation marks, and double those inside it."
        ) from error


def _count_equal_widths(text: str, delimiter: str, path: Path) -> int:
    """Count the first records that have the most common width above 1."""
    widths: Counter[int] = Counter()
    with suppress(UserError):
        for _, cells in islice(_records(text, delimiter, path), _HEAD):
            widths[len(cells)] += len(cells) > 1
    return max(widths.values(), default=0)


def _find_header(head: list[Record], path: Path) -> Record:
    """Return the first record that names most of the filled columns. An index needs no name."""
    wide = [cells for _, cells in head if len(cells) > 1]
    if head and not wide and " " not in head[0][1][0].strip():  # a list of items
        return head[0]
    filled = Counter(j for cells in wide for j, cell in enumerate(cells) if cell.strip())
    used = sorted(j for j, count in filled.items() if count > len(wide) / 2)
    for i, (line, cells) in enumerate(head):
        below = [each for _, each in head[i + 1 :]]
        is_above_data = bool(below) and _looks_like_data(below[0], below[1:])
        if cells[0].startswith("# ") and (not is_above_data or below[0][0].startswith("# ")):
            continue  # a comment
        if is_above_data and _has_row_names(below, len(cells)):
            cells = ["", *cells]
        named = {j for j, cell in enumerate(cells) if cell.strip()}
        if len(named) > 1 and len(set(used) - named - {0}) <= len(used) // 4:
            return line, [re.sub(_ESCAPED_FORMULA, r"\1", cell) for cell in cells]
    raise UserError(
        f"{path}: holds no table. It needs a line that names two columns or more, separated by "
        "commas, semicolons or tabs."
    )


def _looks_like_data(cells: list[str], below: list[list[str]]) -> bool:
    rows = [row for row in below if len(row) == len(cells) and row != cells]
    return non_data_rows.header_looks_like_data(cells, rows)


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether each row starts with a name of its own that has no header cell, as R writes it."""
    names = {row[0] for row in rows if len(row) == width + 1}
    return len(names) == len(rows) and any(row[-1].strip() for row in rows)


def _data_rows(records: Iterator[Record], header: list[str], path: Path) -> Iterator[Record]:
    """Yield the data rows at the width of the header, skipping notes and repeated headers."""
    width = len(header)
    named = max(j for j, name in enumerate(header) if name.strip()) + 1
    notes = []
    for line, cells in records:
        if not any(cells[1:]) and (named > 2 or len(cells) < named):
            notes.append(line)
        elif len(cells) < named or any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {line}: has {len(cells)} cells, and the header has {named}. Give "
                "each column a name and a cell, and quote any cell that holds the delimiter."
            )
        elif cells != header:  # files joined with `cat` repeat it
            yield line, cells if len(cells) == width else [*cells, *[""] * width][:width]
    if notes:
        notify(
            f"{path}, line {notes[0]}: {len(notes)} line(s) with only a first cell were taken for "
            "notes and left out."
        )


def _warn_of_merged_rows(frame: pd.DataFrame, delimiter: str, path: Path) -> None:
    """Warn if two stray quotation marks have merged the rows between them into one cell."""
    for _, cells in frame.items():
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            if cell.count(delimiter) == (rows := cell.count("\n")) * (frame.shape[1] - 1):
                notify(
                    f"{path}, line {line}: a quotation mark makes the next {rows} line(s) part of "
                    'one cell. If they are rows, write a lone mark as """", or use Parquet.'
                )
                return
