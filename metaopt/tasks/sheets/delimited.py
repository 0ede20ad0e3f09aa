"""Read and write CSV and other delimited text.

The csv module splits the rows, because pandas silently pads short rows, and pyarrow does not
report line numbers. `csv.Sniffer` fails on files with a title line, so the delimiter is the one
that gives the most rows of equal width. Only a large and regular file is left to pyarrow.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metaopt._utils.files import MAX_LINE_CHARACTERS, read_text
from metaopt._utils.progress import track
from metaopt.errors import UserError, notify
from metaopt.tasks.sheets import non_data_rows
from metaopt.tasks.sheets.sheet import TEXT, Sheet, check_size, clean_name

Record = tuple[int, list[str]]  # the number of its first line, and its cells

_DELIMITERS = "\t;|,"  # a tie goes to the earlier one, since commas also occur in numbers
_HEAD = 200  # records inspected to find the delimiter and the header
_CHUNK = 20_000
_LARGE = 100_000  # characters
_FORMULA = r"\s*[-+=@－＋＝＠]\s*\S"  # the start of text that a spreadsheet would run as a formula
_SIGNED_NUMBER = r"[-+][\d.,]+([eE][-+]?\d+)?%?"
_ESCAPED_FORMULA = f"^'({_FORMULA})"


def read(path: Path, encoding: str, expected: Collection[str] | None = None) -> Sheet:
    """With the `expected` columns of new data, they mark the header, and every row is kept."""
    text = read_text(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    known = _known_header(text, path, expected) if expected else None
    delimiter, (start, header) = known or _guessed_header(text, path)
    check_size(str(path), 0, len(header))
    frame = _regular_rows(text, delimiter, start, header) if len(text) > _LARGE else None
    if frame is None:
        records = _records(text, delimiter, path, empty=expected is not None)
        body = _data_rows((r for r in records if r[0] > start), header, path, expected is not None)
        rows, chunks = iter(track(body, f"Reading {path.name}", "row")), []
        while chunk := dict(islice(rows, _CHUNK)):
            chunks.append(pd.DataFrame(list(chunk.values()), list(chunk), dtype=TEXT))
        if not chunks and expected is None:
            raise UserError(f"{path}: has no rows below its header in line {start}.")
        frame = pd.concat(chunks) if chunks else pd.DataFrame(columns=header, dtype=TEXT)
    if '"' in text:
        _warn_of_merged_rows(frame, delimiter, path)
    if re.search(f"'{_FORMULA}", text):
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


def _known_header(text: str, path: Path, names: Collection[str]) -> tuple[str, Record] | None:
    """Return the delimiter and the first record that has these names, if it is above its rows."""
    for delimiter in ",;\t|":
        with suppress(UserError):
            head = list(islice(_records(text, delimiter, path), _HEAD))
            for i, (line, cells) in enumerate(head):
                if set(names) <= set(map(clean_name, cells)):
                    below = [each for _, each in head[i + 1 :]]
                    if len(cells) > 1 and _has_row_names(below, len(cells)):
                        cells = ["", *cells]
                    return delimiter if len(cells) > 1 else _lone_delimiter(below), (line, cells)
    return None


def _lone_delimiter(rows: list[list[str]]) -> str:
    """A file of one column may leave its commas unquoted."""
    return "," if all(len(cells) == 1 for cells in rows) else "\t"


def _guessed_header(text: str, path: Path) -> tuple[str, Record]:
    delimiter = max(_DELIMITERS, key=lambda each: _count_equal_widths(text, each, path))
    if re.match(r'"[^"\n]*" "', text):  # R's write.table
        delimiter = " "
    head = list(islice(_records(text, delimiter, path), _HEAD))
    start, header = _find_header(head, path)
    if _looks_like_data(header, [cells for line, cells in head if line > start]):
        notify(f"{path}, line {start}: its cells were taken for the columns' names. Add a header.")
    return delimiter, (start, header)


def _regular_rows(text: str, delimiter: str, start: int, header: list[str]) -> pd.DataFrame | None:
    """Read the rows below line `start` quickly, or return None if one needs a closer look."""
    from pyarrow import csv as arrow

    if delimiter == " " or f'{delimiter} "' in text or len(header) < 2 or "\n" in "".join(header):
        return None
    names = [str(j) for j in range(len(header))]
    try:
        table = arrow.read_csv(
            pa.BufferReader(text.encode()),
            arrow.ReadOptions(
                use_threads=False, block_size=1 << 24, skip_rows=start, column_names=names
            ),
            arrow.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    is_note, is_header = np.ones((2, len(table)), bool)
    for j, cells in enumerate(table.columns):
        if is_header.any():
            is_header &= np.asarray(pc.equal(cells, header[j]))
        if j and is_note.any():
            is_note &= np.asarray(pc.equal(pc.ascii_trim_whitespace(cells), ""))
    if (is_note | is_header).any():
        return None
    spans = np.ones(len(table), np.int64)
    if len(table) != text.count("\n", 0, -1) + 1 - start:
        spans += sum(np.asarray(pc.count_substring(cells, "\n")) for cells in table.columns)
        if text.count('"') % 2:  # one of them may have swallowed the rest
            return None
    if f"{delimiter} " in text or "\n " in text:
        table = pa.table([pc.ascii_ltrim(cells, " ") for cells in table.columns], names)
    frame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    return frame.set_axis(start + 1 + spans.cumsum() - spans)


def _records(text: str, delimiter: str, path: Path, *, empty: bool = False) -> Iterator[Record]:
    """Yield the records, except Excel's `sep=` line and, without `empty`, those of empty cells."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            is_kept = any(map(str.strip, cells)) or (empty and (len(cells) > 1 or cells == [""]))
            if is_kept and not (line == 1 and cells[0].startswith("sep=")):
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


def _data_rows(
    records: Iterator[Record], header: list[str], path: Path, is_new: bool
) -> Iterator[Record]:
    """Yield the data rows at the width of the header, skipping notes and repeated headers."""
    width = len(header)
    named = max(j for j, name in enumerate(header) if name.strip()) + 1
    notes = []
    for line, cells in records:
        if not any(cells[1:]) and ((named > 2 and not is_new) or len(cells) < named):
            notes += [line] * any(cells)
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
            if cell.count(delimiter) == (rows := cell.count("\n")) * (frame.shape[1] - 1) > 1:
                notify(
                    f"{path}, line {line}: a quotation mark makes the next {rows} line(s) part of "
                    'one cell. If they are rows, write a lone mark as """", or use Parquet.'
                )
                return
