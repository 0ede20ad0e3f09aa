"""A sheet's feature columns as the matrix that a learner reads. No label is looked at."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, notify
from metaopt.learners import Column
from metaopt.space import Choice, Dimension
from metaopt.tasks.leakage_checks import is_id, warn_if_empty, warn_of_quantities
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import recoded

Matrix = NDArray[Any]  # bytes where every cell is one, else floats with NaN for missing

_FEW_NUMBERS = 5  # as in a column of 2, 3, 4 and "5more", which is nominal
_RARE = 0.1  # of the rows


def choose_columns(
    sheet: Sheet,
    reserved: Collection[str | None],
    features: Sequence[str] | None,
    ignore: Sequence[str],
    nominal: Sequence[str],
) -> tuple[Column, ...]:
    """The named features, or else every column that has no other job and is no id."""
    features = None if features is None else _listed(features)
    ignore, nominal = _listed(ignore), _listed(nominal)
    for name in (*(features or ()), *ignore, *nominal):
        sheet.column(name)
    if taken := [name for name in features or () if name in reserved]:
        raise UserError(f"the column {taken[0]!r} has another job. Take it out of features.")
    columns = []
    for name in sheet.columns if features is None else features:
        if name in reserved or name in ignore:
            continue
        column = _typed(sheet, name, name in nominal)
        if features is None and is_id(column, _cells(sheet, column)):
            notify(
                f"{sheet.source}: the column {name!r} looks like an id, which could give the "
                "answer away, so it was left out. List it under ignore to agree, or list the "
                "features. If rows with one id belong together, name it as groups."
            )
        else:
            columns.append(column)
    if not columns:
        raise UserError(f"{sheet.source}: no column is left to learn from. Add a feature.")
    return tuple(columns)


def encode(sheet: Sheet, columns: Sequence[Column]) -> Matrix:
    """Columns go by name. All values unseen in training share one further code."""
    matrix: Matrix = np.empty((len(columns), len(sheet)), np.uint8)
    unseen = []
    for j, column in enumerate(columns):
        cells = _cells(sheet, column)
        warn_if_empty(sheet.source, column.name, cells)
        if column.values is not None and (new := cells == len(column.values)).any():
            unseen.append((column.name, new.argmax()))
        if matrix.dtype == np.uint8 and not np.array_equal(cells, cells.clip(0, 255).round()):
            matrix = matrix.astype(np.float64)
        matrix[j] = cells
    if unseen:
        name, row = unseen[0]
        notify(
            f"{sheet.place(row)}: {name!r} is {sheet.column(name).iloc[row]!r}, which it never is "
            f"in training. {len(unseen)} column(s) hold such values, which match no known one."
        )
    return np.ascontiguousarray(matrix.T)


def switches(columns: Sequence[Column]) -> dict[str, Dimension]:
    return {f"features.{column.name}": Choice([True, False], default=True) for column in columns}


def select(matrix: Matrix, columns: Sequence[int], only: NDArray[np.bool_] | None) -> Matrix:
    rows = matrix if only is None else matrix[only]
    return rows if list(columns) == list(range(rows.shape[1])) else rows.take(columns, axis=1)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


def _typed(sheet: Sheet, name: str, is_nominal: bool) -> Column:
    dtype = sheet.column(name).dtype
    if not is_nominal and not isinstance(dtype, pd.CategoricalDtype) and dtype.kind != "b":
        numbers, strays = sheet.numbers(name)
        if not strays.any():
            return Column(name, False)
        distinct = len(np.unique(numbers[np.isfinite(numbers)]))
        words = sheet.column(name)[strays].nunique()
        if dtype.kind == "f" or distinct > max(_FEW_NUMBERS, words):
            raise _no_number(sheet, name, strays, " If it is no quantity, list it under nominal.")
        if distinct > words or (distinct and strays.mean() < _RARE):
            notify(f"{_no_number(sheet, name, strays)} As it stands, the column is nominal.")
        warn_of_quantities(sheet.source, name, sheet.categories(name))
    sheet.warn_of_spellings(name)
    return Column(name, True, sheet.categories(name))


def _cells(sheet: Sheet, column: Column) -> NDArray[np.float64]:
    if column.values is None:
        numbers, strays = sheet.numbers(column.name)
        if strays.any():
            raise _no_number(sheet, column.name, strays)
        return numbers
    codes = recoded(*sheet.names(column.name), list(column.values), len(column.values))
    return np.where(codes < 0, np.nan, codes)


def _no_number(sheet: Sheet, name: str, strays: NDArray[np.bool_], more: str = "") -> UserError:
    row = strays.argmax()
    return UserError(
        f"{sheet.place(row)}: the column {name!r} holds numbers, and here "
        f"{str(sheet.column(name).iloc[row])!r}. Write a finite number, or ? for missing.{more}"
    )
