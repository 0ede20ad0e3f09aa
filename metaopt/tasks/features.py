"""Choose and type the feature columns of a table, and encode them. Labels are never read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.digests import digest
from metaopt.errors import UserError, notify
from metaopt.learners import Column, Learner
from metaopt.learners.frames import named_columns, reads_text
from metaopt.space import Choice, Dimension
from metaopt.tasks.leakage_checks import (
    looks_like_id,
    warn_if_empty,
    warn_of_numeric_text,
    warn_of_possible_id,
)
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import MISSING, recode

Matrix = NDArray[Any]  # uint8 if every value fits, otherwise float64 with NaN for missing

_FEW_NUMBERS = 5  # a column such as 2, 3, 4 and "5more" is nominal
_RARE_SHARE = 0.1  # of the rows
_C45_GAP = 1e-5  # C4.5, like J48, puts no threshold between closer numbers
MAX_NOMINAL_VALUES = 1_000_000


def choose_columns(
    sheet: Sheet,
    reserved: Collection[str | None],
    features: Sequence[str] | None,
    ignore: Sequence[str],
    nominal: Sequence[str],
) -> tuple[Column, ...]:
    """Return the listed `features`, or else all columns not reserved, ignored or id-like."""
    features = None if features is None else _as_list(features)
    ignore, nominal = _as_list(ignore), _as_list(nominal)
    for name in (*(features or ()), *ignore, *nominal):
        sheet.column(name)
    if taken := [name for name in features or () if name in reserved]:
        raise UserError(
            f"the column {taken[0]!r} is a label, id or group. Take it out of features."
        )
    columns = []
    for name in sheet.columns if features is None else features:
        if name in reserved or name in ignore:
            continue
        column = _infer_column(sheet, name, name in nominal)
        cells = _encode_column(sheet, column)
        if features is None and looks_like_id(column, cells):
            notify(
                f"{sheet.source}: the column {name!r} looks like an id, which could leak the "
                "label, so it was left out. List it under ignore to confirm, or list the features. "
                "If rows with one id belong together, name it as groups."
            )
            continue
        if features is None:
            warn_of_possible_id(sheet.source, column, cells)
        _check_values(sheet.source, column, cells)
        columns.append(column)
    if not columns:  # a table of texts, for a pipeline
        names = left_out(sheet, (), reserved, features, ignore)
        columns = [Column(n, True, sheet.categories(n)) for n in names if _is_prose(sheet, n)]
        for column in columns:
            notify(
                f"{sheet.source}: {column.name!r} is kept, as only texts are left to learn from."
            )
    if not columns:
        raise UserError(f"{sheet.source}: no column is left to learn from. Add a feature.")
    return tuple(columns)


def left_out(
    sheet: Sheet,
    chosen: Sequence[Column],
    reserved: Collection[str | None],
    features: Sequence[str] | None,
    ignore: Sequence[str],
) -> list[str]:
    """Return the columns that `choose_columns` took for ids."""
    others = {*reserved, *_as_list(ignore), *(column.name for column in chosen)}
    return [name for name in sheet.columns if name not in others] if features is None else []


def columns_for(
    learner: Learner, sheet: Sheet, chosen: tuple[Column, ...], ids: Sequence[str]
) -> tuple[Column, ...]:
    """Add those of the supposed ids that the learner names, or that are texts for it to read."""
    if not ids:
        return chosen
    named, columns = named_columns(learner.estimator), {column.name: column for column in chosen}
    for name in ids:
        if name in named or (reads_text(learner.estimator) and _is_prose(sheet, name)):
            is_nominal = bool(sheet.numbers(name)[1].any())
            columns[name] = Column(name, is_nominal, sheet.categories(name) if is_nominal else None)
            notify(f"{sheet.source}: {name!r} is used after all, since {learner.name} reads it.")
    return tuple(columns[name] for name in sheet.columns if name in columns)


def encode(sheet: Sheet, columns: Sequence[Column]) -> Matrix:
    """Build the feature matrix, matching columns by name. Unseen nominal values share one code."""
    matrix: Matrix = np.empty((len(columns), len(sheet)), np.uint8)
    unseen = []
    for j, column in enumerate(columns):
        cells = _encode_column(sheet, column)
        warn_if_empty(sheet.source, column.name, cells)
        if column.nominal and (new := cells == len(column.values or ())).any():
            unseen.append((column.name, new.argmax()))
        if matrix.dtype == np.uint8 and not np.array_equal(cells, cells.clip(0, 255).round()):
            matrix = matrix.astype(np.float64)
        matrix[j] = cells
    if unseen:
        name, row = unseen[0]
        notify(
            f"{sheet.location(row)}: {name!r} is {sheet.column(name).iloc[row]!r}, which it never "
            f"is in training. {len(unseen)} column(s) hold such unseen values."
        )
    return np.ascontiguousarray(matrix.T)


def features_digest(columns: Sequence[Column], matrices: Iterable[Matrix]) -> str:
    """Identify the features for a journal. The matrices already tell which columns are empty."""
    typed = tuple(each if each.nominal else replace(each, values=None) for each in columns)
    return digest(typed, *matrices)


def feature_dimensions(columns: Sequence[Column]) -> dict[str, Dimension]:
    """Return one on/off dimension for each column."""
    return {f"features.{column.name}": Choice([True, False], default=True) for column in columns}


def select(matrix: Matrix, columns: Sequence[int], only: NDArray[np.bool_] | None) -> Matrix:
    rows = matrix if only is None else matrix[only]
    return rows if list(columns) == list(range(rows.shape[1])) else rows.take(columns, axis=1)


def _as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


def _is_prose(sheet: Sheet, name: str) -> bool:
    """Whether most values have several words, which ids do not."""
    values = sheet.categories(name)
    return sum(" " in value for value in values) > len(values) / 2


def _infer_column(sheet: Sheet, name: str, is_nominal: bool) -> Column:
    dtype = sheet.column(name).dtype
    if not is_nominal and not isinstance(dtype, pd.CategoricalDtype) and dtype.kind != "b":
        numbers, invalid = sheet.numbers(name)
        if not invalid.any():
            return Column(name, False, () if np.isnan(numbers).all() else None)
        distinct = len(np.unique(numbers[np.isfinite(numbers)]))
        words = sheet.column(name)[invalid].nunique()
        if dtype.kind == "f" or distinct > max(_FEW_NUMBERS, words):
            raise _not_a_number(
                sheet, name, invalid, " If it is not numeric, list it under nominal."
            )
        if distinct > words or (distinct and invalid.mean() < _RARE_SHARE):
            notify(f"{_not_a_number(sheet, name, invalid)} For now, the column is nominal.")
        else:
            warn_of_numeric_text(sheet.source, name, sheet.categories(name))
    sheet.warn_of_spellings(name)
    return Column(name, True, sheet.categories(name))


def _check_values(source: str, column: Column, cells: NDArray[np.float64]) -> None:
    if len(column.values or ()) > MAX_NOMINAL_VALUES:
        raise UserError(
            f"{source}: the column {column.name!r} has more distinct values than the limit of "
            f"{MAX_NOMINAL_VALUES:,}. Merge the rare ones, or list it under ignore."
        )
    values = np.unique(cells[~np.isnan(cells)])
    gaps = np.diff(values)
    gaps = gaps[gaps > 1e-12 * np.abs(values[1:])]  # the others are rounding errors
    runs = np.diff(np.flatnonzero(np.r_[True, gaps > _C45_GAP, True])) - 1
    if runs.max() > len(gaps) / 2:
        notify(
            f"{source}: most values of {column.name!r} are at most {_C45_GAP:.5f} apart. C4.5 "
            "cannot split values so close, and other trees may not. Multiply the column by "
            f"1e{int(np.ceil(-np.log10(np.median(gaps))))}, or use a smaller unit."
        )


def _encode_column(sheet: Sheet, column: Column) -> NDArray[np.float64]:
    if column.values is None or not column.nominal:
        numbers, invalid = sheet.numbers(column.name)
        if invalid.any() and column.values is None:
            raise _not_a_number(sheet, column.name, invalid)
        return np.where(invalid, np.nan, numbers)  # training left it empty, so any text may follow
    # Training decides whether "NA" is a value, whatever the format of the new data.
    sheet = replace(sheet, missing=sheet.missing or MISSING)
    found = sheet.factorize(column.name, column.values)
    codes = recode(*found, list(column.values), len(column.values))
    return np.where(codes < 0, np.nan, codes)


def _not_a_number(sheet: Sheet, name: str, invalid: NDArray[np.bool_], more: str = "") -> UserError:
    row = invalid.argmax()
    return UserError(
        f"{sheet.location(row)}: the column {name!r} holds numbers, and here "
        f"{str(sheet.column(name).iloc[row])!r:.80}. Write a finite number, leave the cell "
        f"empty, or list the text under missing.{more}"
    )
