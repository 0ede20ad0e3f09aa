"""The rows at a table's edges: units under the header, totals at the foot, a header of data."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from metaopt.errors import notify
from metaopt.tasks.sheets import numerals
from metaopt.tasks.sheets.sheet import MISSING, Sheet, builtin_name

Rows = Iterable[Iterable[object]]

_SAMPLE = 50  # rows that show what a column holds
_FEWEST = 4  # rows; with fewer, any of them looks odd
_ORNAMENT = re.compile(r"\W+|[(\[].*[)\]]")
_TOTAL = re.compile(r"(grand )?totals?:?|(sum|mean|average|summe|totaal):?", re.IGNORECASE)


def without_margins(sheet: Sheet) -> Sheet:
    """Such a row would pass for one more item, or for one more class."""
    if len(sheet) < _FEWEST:
        return sheet
    kept = np.ones(len(sheet), np.bool_)
    if _is_caption(_cells(sheet.frame.head(_SAMPLE))):
        notify(f"{sheet.place(0)}: was taken for units or a second header, and left out.")
        kept[0] = False
    if _is_total(_cells(sheet.frame.tail(_SAMPLE)[::-1])):
        notify(f"{sheet.place(-1)}: was taken for a row of totals, and left out.")
        kept[-1] = False
    return sheet.only(kept)


def is_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether half the names in a header look like the cells below them."""
    fitting = [_fits(name, below) for name, below in _columns([header, *rows[:_SAMPLE]])]
    return 2 * sum(fitting) >= len(fitting) > 0


def _is_caption(rows: Rows) -> bool:
    """No cell of the first row fits its column, and it is ornament, or has words over digits."""
    if any(_fits(cell, below) for cell, below in _columns(rows)):
        return False
    columns = [(cell, below) for cell, below in _columns(rows) if below]
    if columns and all(_ORNAMENT.fullmatch(cell) for cell, _ in columns):
        return True
    return any(
        all(map(_is_number, below)) or (all(map(_has_digit, below)) and not _has_digit(cell))
        for cell, below in columns
    )


def _is_total(rows: Rows) -> bool:
    columns = _columns(rows)
    word, others = next(columns, ("", set[str]()))
    is_named = bool(_TOTAL.fullmatch(word)) and word not in others
    return is_named and all(_is_number(cell) for cell, _ in columns)


def _cells(frame: pd.DataFrame) -> Rows:
    return list(np.where(frame.notna(), frame.to_numpy(object), ""))


def _columns(rows: Rows) -> Iterator[tuple[str, set[str]]]:
    """Each filled cell of the first row, with the values in the rest of its column."""
    for first, *rest in zip(*rows, strict=True):
        if (cell := builtin_name(first)) not in MISSING:
            yield cell, set(map(builtin_name, rest)) - MISSING


def _fits(cell: str, others: set[str]) -> bool:
    return _is_number(cell) or _shape(cell) in map(_shape, others)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_number(text: str) -> bool:
    return any(np.isfinite(numerals.parse([text], mark)[0]) for mark in ".,")
