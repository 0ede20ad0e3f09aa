"""Warn about data in a user's table that would make scores misleading.

The checks find id columns, features derived from the label, duplicate rows, undeclared groups,
and dev or test rows that also occur in the training data.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify, warn_of_leak
from metaopt.learners import Column

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)\.?)|.*[a-z](Id|ID)")
_SERIAL_NAME = re.compile(r".+[\W_][Nn][or]\.?")  # "case no", but not the gas NO
_POSSIBLE_ID_NAME = re.compile(r"(.*[\W_])?(index|row|nr|no)\.?", re.IGNORECASE)
_ID_ENDING = re.compile(
    r"id.*|.*((?<!pa|ac|lu|ol|qu)(?<!lip)(?<!b)id|[\W_]no|nr|num|number|key|code|ref|idx|index"
    r"|serial|record|accession|mrn)\.?",
    re.IGNORECASE,
)  # as in patientid, but not in paid or lipid
_ID_P_VALUE = 1e-5
_NUMERIC_TEXT = re.compile(r"\b\d")  # as in 5 kg, tensor(0.93) or a date, but not in the code A11
_MIN_COUNT = 10  # rows or values; with fewer, any pattern may be chance
_MAX_ROWS = 100_000
_LEAK_ERROR_RATIO = 0.02  # relative to the errors of the majority baseline
_MIN_FOR_GROUPS = 20  # the same, for duplicates and undeclared groups
_RARE_SHARE = 0.05


def looks_like_id(column: Column, cells: NDArray[np.float64]) -> bool:
    """Detect nearly unique strings, row numbers, or many values under a name such as "id"."""
    values = _whole_values(cells)
    if _ID_NAME.fullmatch(column.name) and len(values) > min(2 * _MIN_COUNT, len(cells) / 2):
        return True
    if column.nominal:
        return len(values) > 0.9 * len(cells)
    if len(values) < len(cells):
        return False
    counts_rows = values.min() >= 0 and values.max() < 2 * len(values)  # a split has only some
    return bool(counts_rows or _SERIAL_NAME.fullmatch(column.name))


def warn_of_possible_id(source: str, column: Column, cells: NDArray[np.float64]) -> None:
    """Warn about a column that may be an id, but may as well be a year, an income or a gas."""
    values = _whole_values(cells)
    is_named = len(values) > min(2 * _MIN_COUNT, len(cells) / 2)
    is_named &= bool(_POSSIBLE_ID_NAME.fullmatch(column.name))
    is_serial = len(values) == len(cells) and (
        abs(np.sign(np.diff(values)).sum()) == len(values) - 1 or np.ptp(values) < 2 * len(values)
    )
    if is_named or is_serial:
        warn_of_leak(
            f"{source}: the column {column.name!r} is used as a feature, but may be an id, which "
            "could leak the label. List it under ignore, or list the features to confirm."
        )


def warn_of_numeric_text(source: str, name: str, values: Sequence[str]) -> None:
    """Warn if quantities or dates are read as nominal values, since they then lose their order."""
    found = list(filter(_NUMERIC_TEXT.search, values))
    if len(found) > max(2, len(values) / 2):
        notify(
            f"{source}: the values of {name!r}, such as {found[0]!r:.80}, are read as names. Write "
            "plain numbers, or list the column under nominal to confirm."
        )


def warn_if_empty(source: str, name: str, cells: NDArray[np.float64]) -> None:
    if len(cells) >= _MIN_COUNT and np.isnan(cells).all():
        notify(f"{source}: the column {name!r} is empty. Fill it in, or learn without it.")


def warn_of_label_leaks(
    source: str, columns: Sequence[Column], matrix: NDArray[Any], labels: NDArray[Any]
) -> None:
    """Warn about each feature that predicts the label almost perfectly on its own."""
    step = len(labels) // _MAX_ROWS + 1
    matrix, labels = matrix[::step], labels[::step].astype(np.intp)
    sizes = np.bincount(labels)
    baseline = len(labels) - sizes.max()
    if baseline < _MIN_COUNT / 2:
        return
    for column, cells in zip(columns, matrix.T, strict=True):
        codes, values = pd.factorize(cells, sort=True, use_na_sentinel=False)
        counts = np.bincount(codes * len(sizes) + labels, minlength=len(values) * len(sizes))
        counts = counts.reshape(-1, len(sizes))
        errors = len(labels) - counts.max(axis=1).sum()
        if len(values) > max(len(sizes), baseline / 5):  # many values overfit: count the splits
            errors += np.count_nonzero(np.diff(counts.argmax(axis=1))) - (len(sizes) - 1)
        if errors <= _LEAK_ERROR_RATIO * baseline:
            warn_of_leak(
                f"{source}: the column {column.name!r} alone tells the right answer on nearly "
                "every row. If it was derived from the label, list it under ignore, or every score "
                "will be too high."
            )


def warn_of_telling_ids(
    source: str, columns: Sequence[Column], matrix: NDArray[Any], labels: NDArray[Any]
) -> None:
    """Warn about ids whose size predicts the class, as when each class was numbered by itself."""
    step = len(labels) // _MAX_ROWS + 1
    for column, cells in zip(columns, matrix[::step].T, strict=True):
        known = ~np.isnan(cells)
        values = _whole_values(cells)
        if column.nominal or len(values) <= known.sum() / 2:
            continue
        is_id = _ID_ENDING.fullmatch(column.name) or _is_numbered_in_batches(values)
        if is_id and _p_of_independence(cells[known], labels[::step][known]) < _ID_P_VALUE:
            warn_of_leak(
                f"{source}: the column {column.name!r} looks like an id, and its value predicts "
                "the class. If it is an id, leave it out with ignore, or scores will be too high."
            )


def warn_of_hidden_groups(
    source: str, columns: Sequence[Column], matrix: NDArray[Any], truth: NDArray[np.intp]
) -> None:
    """Warn about duplicate or related rows that cross-validation would put in different folds."""
    if copies := _count_duplicates(matrix, truth):
        warn_of_leak(
            f"{source}: {copies} of {len(truth)} rows are copies of another. Folds are then scored "
            "on their own training rows, so scores are too high. Remove them, or give each row and "
            "its copies one value in a column that you name as groups."
        )
        return
    for column, cells in zip(columns, matrix.T, strict=True):
        if _looks_like_group(cells, truth):
            warn_of_leak(
                f"{source}: rows with one value of {column.name!r} nearly always share their "
                "class. If they come from one person or source, splitting them across folds makes "
                "scores too high. Name that column as groups."
            )


def warn_of_repeats(source: str, role: str, new: NDArray[Any], known: NDArray[Any]) -> None:
    """Warn if new rows repeat known rows more often than known rows repeat each other."""
    chance = pd.Series(known).duplicated(keep=False).mean()
    repeats = int(np.isin(new, known).sum())
    if repeats > len(new) * chance + 3 * np.sqrt(len(new) * chance * (1 - chance)):
        warn_of_leak(
            f"{source}: {repeats} of {len(new)} {role} rows repeat a row that the search also "
            "uses, so scores on them will be too high. Remove them from one side."
        )


def warn_of_shared_groups(source: str, role: str, new: Sequence[str], known: set[str]) -> None:
    if shared := sorted(known.intersection(new)):
        warn_of_leak(
            f"{source}: {len(shared)} of {len(new)} {role} groups, such as {shared[0]!r}, have "
            "rows that the search uses, so scores on them may be too high. Keep each group in one "
            "split."
        )


def row_hashes(*parts: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each row of the arrays, placed side by side. The arrays' dtypes do not matter."""
    columns = [column for part in parts for column in np.atleast_2d(part.T)]
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(column.astype(np.float64))
    return hashes


def _whole_values(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distinct values in order of appearance, or none if they cannot be ids."""
    values = pd.unique(cells[~np.isnan(cells)])
    return np.asarray(values[:0] if len(values) < _MIN_COUNT or (values % 1).any() else values)


def _is_numbered_in_batches(values: NDArray[np.float64]) -> bool:
    """Whether all have as many digits, with a wide gap among them, which quantities seldom do."""
    ordered = np.sort(values)
    inner = ordered[len(ordered) // 20 : len(ordered) - len(ordered) // 20]
    is_fixed_width = ordered[0] >= 1000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    gap = np.diff(inner).max() / np.ptp(inner)
    return bool(is_fixed_width and gap > max(0.2, _MIN_FOR_GROUPS / len(inner)))


def _p_of_independence(cells: NDArray[Any], labels: NDArray[Any]) -> float:
    """Pearson's test of the classes in ranges of values that hold equally many rows."""
    from scipy.stats import chi2_contingency, contingency, rankdata

    ranges = rankdata(cells, "min") * int(np.sqrt(len(cells)) / 2 + 1) // (len(cells) + 1)
    return float(chi2_contingency(contingency.crosstab(ranges, labels).count).pvalue)


def _count_duplicates(matrix: NDArray[Any], truth: NDArray[np.intp]) -> int:
    """Return 0 if duplicates are rare, or if columns have so few values that they may be chance."""
    distinct = len(pd.unique(row_hashes(matrix, truth)))
    copies = len(truth) - distinct
    if copies < max(_MIN_FOR_GROUPS, _RARE_SHARE * len(truth)):
        return 0
    most_values = max(len(pd.unique(cells)) for cells in matrix.T)
    return copies if matrix.shape[1] > 1 and most_values > max(_MIN_FOR_GROUPS, distinct / 2) else 0


def _looks_like_group(cells: NDArray[Any], truth: NDArray[np.intp]) -> bool:
    """Whether a column has many repeated values, each almost always with the same class."""
    codes, values = pd.factorize(cells)
    if len(values) < _MIN_FOR_GROUPS or (values != values.round()).any():
        return False
    codes, truth = codes[codes >= 0], truth[codes >= 0]
    classes = np.empty(len(values), np.intp)
    classes[codes] = truth
    by_chance = (len(codes) - len(values)) * (1 - ((np.bincount(truth) / len(truth)) ** 2).sum())
    return bool(
        by_chance >= _MIN_FOR_GROUPS and (classes[codes] != truth).sum() <= _RARE_SHARE * by_chance
    )
