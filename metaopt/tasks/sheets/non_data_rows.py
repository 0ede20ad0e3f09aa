"""Detect rows that are not data (units below the header, totals at the end) and missing headers."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from metaopt._utils.formatting import canonical_text
from metaopt.errors import notify
from metaopt.tasks.sheets.numerals import is_number
from metaopt.tasks.sheets.sheet import MISSING, Sheet

Rows = Iterable[Iterable[object]]

_SAMPLE_ROWS = 50  # inspected to see what a column holds
_MIN_ROWS = 4  # with fewer, no row can be told from the others
_SYMBOLS_OR_BRACKETS = re.compile(r"\W+|[(\[].*[)\]]")
_TOTAL = re.compile(r"(grand )?totals?:?|(sum|mean|average|summe|totaal):?", re.IGNORECASE)


def drop_units_and_totals(sheet: Sheet) -> Sheet:
    """Drop these rows, which would otherwise be read as another item or class."""
    if len(sheet) < _MIN_ROWS or sheet.suffix == ".arff":  # in ARFF, every row is data
        return sheet
    kept = np.ones(len(sheet), np.bool_)
    if _is_units(_cells(sheet.frame.head(_SAMPLE_ROWS))):
        notify(f"{sheet.location(0)}: was taken for units or a second header, and left out.")
        kept[0] = False
    if _is_total(sheet):
        notify(f"{sheet.location(-1)}: was taken for a row of totals, and left out.")
        kept[-1] = False
    return sheet.subset(kept)


def header_looks_like_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether at least half of the column names resemble the cells below them."""
    resembling = [
        _resembles(name, below) for name, below in _columns([header, *rows[:_SAMPLE_ROWS]])
    ]
    return 2 * sum(resembling) >= len(resembling) > 0


def _is_units(rows: Rows) -> bool:
    """Whether the first row is unlike the rest, and has only symbols or words above numbers."""
    if any(_resembles(cell, below) for cell, below in _columns(rows)):
        return False
    columns = [(cell, below) for cell, below in _columns(rows) if below]
    if columns and all(_SYMBOLS_OR_BRACKETS.fullmatch(cell) for cell, _ in columns):
        return True
    return any(
        all(map(is_number, below)) or (all(map(_has_digit, below)) and not _has_digit(cell))
        for cell, below in columns
    )


def _is_total(sheet: Sheet) -> bool:
    """Whether the last row has only numbers, after a word for a total that no other row has."""
    cells = zip(
        sheet.columns, map(canonical_text, next(iter(_cells(sheet.frame[-1:])))), strict=True
    )
    (name, word), *others = [each for each in cells if each[1] not in MISSING] or [("", "")]
    if not (_TOTAL.fullmatch(word) and all(is_number(cell) for _, cell in others)):
        return False
    found = sheet.distinct(name)
    return bool(found.sizes[found.codes[-1]] == 1)


def _cells(frame: pd.DataFrame) -> Rows:
    return list(np.where(frame.notna(), frame.to_numpy(object), ""))


def _columns(rows: Rows) -> Iterator[tuple[str, set[str]]]:
    """Yield each non-missing cell of the first row, with the other values of its column."""
    for first, *rest in zip(*rows, strict=True):
        if (cell := canonical_text(first)) not in MISSING:
            yield cell, set(map(canonical_text, rest)) - MISSING


def _resembles(cell: str, others: set[str]) -> bool:
    return is_number(cell) or _shape(cell) in map(_shape, others)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
