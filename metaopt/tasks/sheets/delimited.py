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

from metaopt._utils.files import read_text
from metaopt._utils.progress import track
from metaopt.errors import UserError, notify
from metaopt.tasks.sheets import non_data_rows, numerals
from metaopt.tasks.sheets.sheet import TEXT, Sheet

Record = tuple[int, list[str]]  # the number of its first line, and its cells

_DELIMITERS = "\t;|,"  # a tie goes to the earlier one, since commas also occur in numbers
_HEAD = 200  # records inspected to find the delimiter and the header
_CHUNK = 20_000
_FORMULA = r"[=@].|[-+].*[(!|]"  # text that a spreadsheet would run as a formula
_ESCAPED_FORMULA = f"^'({_FORMULA})"


def read(path: Path) -> Sheet:
    text = read_text(path)
    delimiter = max(_DELIMITERS, key=lambda each: _count_equal_widths(text, each, path))
    head = list(islice(_records(text, delimiter, path), _HEAD))
    start, header = _find_header(head, path)
    below = [cells for line, cells in head if line > start and len(cells) == len(header)]
    if non_data_rows.header_looks_like_data(header, [cells for cells in below if cells != header]):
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
    decimal = numerals.detect_decimal_mark(frame)
    if decimal is None and delimiter != ";" and not _has_comma_numbers(head):
        decimal = "."
    suffix = ".tsv" if delimiter == "\t" else ".csv"
    return Sheet(frame.set_axis(header, axis=1), str(path), suffix, delimiter, decimal, "line")


def to_text(frame: pd.DataFrame, delimiter: str) -> str:
    """Format as CSV. Text that looks like a formula gets an apostrophe, which `read` removes."""

    def escape(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell

    texts = {name: cells.map(escape) for name, cells in frame.items() if cells.dtype.kind == "O"}
    safe = frame.assign(**texts).rename(columns=escape)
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
    for line, cells in head:
        named = {j for j, cell in enumerate(cells) if cell.strip()}
        if (
            len(named) > 1
            and not cells[0].startswith("# ")
            and len(set(used) - named - {0}) <= (len(used) // 4)
        ):
            return line, [re.sub(_ESCAPED_FORMULA, r"\1", cell) for cell in cells]
    raise UserError(
        f"{path}: holds no table. It needs a line that names two columns or more, separated by "
        "commas, semicolons or tabs."
    )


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


def _has_comma_numbers(head: list[Record]) -> bool:
    return any(re.fullmatch(r"-?\d+,\d{3}", cell) for _, cells in head for cell in cells)
