"""What would flatter a score in a user's table: ids, the label in a feature, rows seen before."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify
from metaopt.learners import Column

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|row|nr|no)\.?)|.*[a-z](Id|ID)")
_QUANTITY = re.compile(r"\d\.\d|\d days")  # as in tensor(0.93), 3.5 kg, or a span of time
_ENOUGH = 10  # rows or values; with fewer, any pattern may be chance
_SAMPLE = 100_000
_SLIPS = 0.02  # of the errors of always guessing the commonest class


def is_id(column: Column, cells: NDArray[np.float64]) -> bool:
    """Names that hardly repeat, whole numbers that count the rows, or many under an id's name."""
    values = pd.unique(cells[~np.isnan(cells)])
    if len(values) < _ENOUGH or (values != values.round()).any():
        return False
    if _ID_NAME.fullmatch(column.name) and len(values) > min(2 * _ENOUGH, len(cells) / 2):
        return True
    if column.nominal:
        return len(values) > 0.9 * len(cells)
    is_sorted = abs(np.sign(np.diff(values)).sum()) == len(values) - 1
    return len(values) == len(cells) and bool(is_sorted or np.ptp(values) < 2 * len(values))


def warn_of_quantities(source: str, name: str, values: Sequence[str]) -> None:
    """As names, they lose their order, and a learner gets next to nothing from them."""
    found = list(filter(_QUANTITY.search, values))
    if len(found) >= max(_ENOUGH, len(values) / 2):
        notify(
            f"{source}: the values of {name!r}, such as {found[0]!r}, are read as names. Write "
            "plain numbers, or list the column under nominal to agree."
        )


def warn_if_empty(source: str, name: str, cells: NDArray[np.float64]) -> None:
    if len(cells) >= _ENOUGH and np.isnan(cells).all():
        notify(f"{source}: the column {name!r} is empty. Fill it in, or learn without it.")


def warn_of_giveaways(
    source: str, columns: Sequence[Column], matrix: NDArray[Any], labels: NDArray[Any]
) -> None:
    """Name each feature that all but decides the label by itself."""
    step = len(labels) // _SAMPLE + 1
    matrix, labels = matrix[::step], labels[::step].astype(np.intp)
    sizes = np.bincount(labels)
    baseline = len(labels) - sizes.max()
    if baseline < _ENOUGH / 2:
        return
    for column, cells in zip(columns, matrix.T, strict=True):
        codes, values = pd.factorize(cells, sort=True, use_na_sentinel=False)
        counts = np.bincount(codes * len(sizes) + labels, minlength=len(values) * len(sizes))
        counts = counts.reshape(-1, len(sizes))
        errors = len(labels) - counts.max(axis=1).sum()
        if len(values) > max(len(sizes), baseline / 5):  # many values fit anything: ask for ranges
            errors += np.count_nonzero(np.diff(counts.argmax(axis=1))) - (len(sizes) - 1)
        if errors <= _SLIPS * baseline:
            notify(
                f"{source}: the column {column.name!r} alone tells the right answer on nearly "
                "every row. If it was made from the answer, list it under ignore, or every score "
                "will flatter."
            )


def fingerprints(*parts: NDArray[Any]) -> NDArray[np.uint64]:
    """One number for each row of some arrays, whatever their types."""
    columns = [column for part in parts for column in np.atleast_2d(part.T)]
    prints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        prints = prints * np.uint64(1_000_003) + pd.util.hash_array(column.astype(np.float64))
    return prints


def warn_of_repeats(source: str, role: str, new: NDArray[Any], known: NDArray[Any]) -> None:
    """Rows of few values repeat by chance, as often as the known ones repeat each other."""
    chance = pd.Series(known).duplicated(keep=False).mean()
    repeats = int(np.isin(new, known).sum())
    if repeats > len(new) * chance + 3 * np.sqrt(len(new) * chance * (1 - chance)):
        notify(
            f"{source}: {repeats} of {len(new)} {role} rows repeat a row that the search also "
            "uses, so scores on them will flatter the model. Remove them from one side."
        )


def warn_of_shared_groups(source: str, role: str, new: Sequence[str], known: set[str]) -> None:
    if shared := sorted(known.intersection(new)):
        notify(
            f"{source}: {len(shared)} of {len(new)} {role} groups, such as {shared[0]!r}, have "
            "rows that the search uses, so scores on them may flatter. Keep each group on one side."
        )


_MIN_FOR_GROUPS = 20  # rows or values; with fewer, any pattern may be chance
_RARE = 0.05


def warn_of_hidden_groups(
    source: str, columns: Sequence[Column], matrix: NDArray[Any], truth: NDArray[np.intp]
) -> None:
    if copies := _copies(matrix, truth):
        notify(
            f"{source}: {copies} of {len(truth)} rows are copies of another. A fold then scores "
            "rows that it has learned, which flatters. Remove them, or give each row and its "
            "copies one value in a column that you name as groups."
        )
        return
    for column, cells in zip(columns, matrix.T, strict=True):
        if _is_group(cells, truth):
            notify(
                f"{source}: rows with one value of {column.name!r} nearly always share their "
                "class. If they are of one person or source, folds that part them flatter: name "
                "that column as groups."
            )


def _copies(matrix: NDArray[Any], truth: NDArray[np.intp]) -> int:
    """0 where they are few, or where no column has values enough to rule out chance."""
    distinct = len(pd.unique(fingerprints(matrix, truth)))
    copies = len(truth) - distinct
    if copies < max(_MIN_FOR_GROUPS, _RARE * len(truth)):
        return 0
    finest = max(len(pd.unique(cells)) for cells in matrix.T)
    return copies if matrix.shape[1] > 1 and finest > max(_MIN_FOR_GROUPS, distinct / 2) else 0


def _is_group(cells: NDArray[Any], truth: NDArray[np.intp]) -> bool:
    """Whether many names or whole numbers recur, hardly ever with another class."""
    codes, values = pd.factorize(cells)
    if len(values) < _MIN_FOR_GROUPS or (values != values.round()).any():
        return False
    codes, truth = codes[codes >= 0], truth[codes >= 0]
    classes = np.empty(len(values), np.intp)
    classes[codes] = truth
    by_chance = (len(codes) - len(values)) * (1 - ((np.bincount(truth) / len(truth)) ** 2).sum())
    return bool(
        by_chance >= _MIN_FOR_GROUPS and (classes[codes] != truth).sum() <= _RARE * by_chance
    )
