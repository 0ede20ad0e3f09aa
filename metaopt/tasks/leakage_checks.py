"""Find data in a user's table that makes scores misleading, and that no default can mend."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError, warn_of_leak
from metaopt.tasks.columns.choice import whole_values
from metaopt.tasks.columns.fields import Field, Number

_ID_ENDING = re.compile(
    r"id.*|.*((?<!pa|ac|lu|ol|qu)(?<!lip)(?<!b)id|[\W_]no|nr|num|number|key|code|ref|idx|index"
    r"|serial|record|accession|mrn)\.?",
    re.IGNORECASE,
)  # as in patientid, but not in paid or lipid
_ID_P_VALUE = 1e-5
_MIN_ERRORS = 5  # of the majority baseline; with fewer, any pattern may be chance
_MAX_ROWS = 100_000
_LEAK_ERROR_RATIO = 0.02  # relative to the errors of the majority baseline
_FEW, _SAME_DATA = 0.005, 0.98  # shares of the rows that repeat others


def warn_of_telling_columns(
    source: str, fields: Sequence[Field], keys: Mapping[str, Floats], labels: NDArray[Any]
) -> None:
    """Warn about features that may be derived from the label, or be numbered by it."""
    step = len(labels) // _MAX_ROWS + 1
    labels = labels[::step].astype(np.intp)
    for field in fields:
        cells = keys[field.name][::step]
        if _tells_label(cells, labels):
            warn_of_leak(
                f"{source}: the column {field.name!r} alone tells the right answer on nearly "
                "every row. If it was derived from the label, list it under ignore, or every score "
                "will be too high."
            )
        elif isinstance(field, Number) and _is_telling_id(field.name, cells, labels):
            warn_of_leak(
                f"{source}: the column {field.name!r} looks like an id, and its value predicts "
                "the label. If it is an id, leave it out with ignore, or scores will be too high."
            )


def check_repeats(source: str, role: str, new: NDArray[Any], known: NDArray[Any]) -> None:
    """Object if new rows repeat known rows more often than known rows repeat each other."""
    chance = pd.Series(known).duplicated(keep=False).mean()
    repeats = int(np.isin(new, known).sum())
    if repeats <= len(new) * (chance + _FEW) + 3 * np.sqrt(len(new) * chance * (1 - chance)):
        return
    if repeats >= _SAME_DATA * len(new):
        raise same_data(source, role)
    warn_of_leak(
        f"{source}: {repeats} of {len(new)} {role} rows repeat a row that the search also "
        "uses, so scores on them will be too high. Remove the repeats."
    )


def same_data(source: str, role: str) -> UserError:
    return UserError(
        f"{source}: the {role} rows are rows that the search already uses, so a score on them "
        f"would say nothing of new data. Give other rows, or leave out {role}."
    )


def warn_of_shared_groups(source: str, role: str, new: Sequence[str], known: set[str]) -> None:
    if shared := sorted(known.intersection(new)):
        warn_of_leak(
            f"{source}: {len(shared)} of {len(new)} {role} groups, such as {shared[0]!r}, have "
            "rows that the search uses, so scores on them may be too high. Keep each group in one "
            "split."
        )


def row_hashes(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each row of the columns. Their dtypes do not matter."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        numbers = np.where(column == column, column + 0.0, np.nan)  # one pattern of bits for each
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(numbers)
    return hashes


def _tells_label(cells: Floats, labels: NDArray[np.intp]) -> bool:
    sizes = np.bincount(labels)
    if (baseline := len(labels) - sizes.max()) < _MIN_ERRORS:
        return False
    codes, values = pd.factorize(cells, sort=True, use_na_sentinel=False)
    counts = np.bincount(codes * len(sizes) + labels, minlength=len(values) * len(sizes))
    counts = counts.reshape(-1, len(sizes))
    errors = len(labels) - counts.max(axis=1).sum()
    if len(values) > max(len(sizes), baseline / 5):  # many values overfit: count the splits
        errors += np.count_nonzero(np.diff(counts.argmax(axis=1))) - (len(sizes) - 1)
    return bool(errors <= _LEAK_ERROR_RATIO * baseline)


def _is_telling_id(name: str, cells: Floats, labels: NDArray[np.intp]) -> bool:
    known, values = ~np.isnan(cells), whole_values(cells)
    if len(values) <= known.sum() / 2:
        return False
    is_consecutive = len(values) == len(cells) and np.ptp(values) < 2 * len(values)
    is_id = _ID_ENDING.fullmatch(name) or is_consecutive or _is_numbered_in_batches(values)
    return bool(is_id and _p_of_independence(cells[known], labels[known]) < _ID_P_VALUE)


def _is_numbered_in_batches(values: Floats) -> bool:
    """Whether all have as many digits, with a wide gap among them, which quantities seldom do."""
    ordered = np.sort(values)
    inner = ordered[len(ordered) // 20 : len(ordered) - len(ordered) // 20]
    is_fixed_width = ordered[0] >= 1000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    gap = np.diff(inner).max() / np.ptp(inner)
    return bool(is_fixed_width and gap > max(0.2, 20 / len(inner)))


def _p_of_independence(cells: NDArray[Any], labels: NDArray[Any]) -> float:
    """Pearson's test of the classes in ranges of values that hold equally many rows."""
    from scipy.stats import chi2_contingency, contingency, rankdata

    ranges = rankdata(cells, "min") * int(np.sqrt(len(cells)) / 2 + 1) // (len(cells) + 1)
    return float(chi2_contingency(contingency.crosstab(ranges, labels).count).pvalue)


def fingerprints_of(frame: pd.DataFrame, most: int | None) -> list[int]:
    """32 bits for each row, or for `most` evenly spread ones."""
    rows = frame.iloc[:: -(-len(frame) // most)] if most else frame
    hashes = pd.util.hash_pandas_object(rows.astype(str), index=False)
    return list(hashes.to_numpy().astype(np.uint32).tolist())
