"""Take a table as scikit-learn does: features, classes and groups in arrays of their own."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.files import as_frame
from metaopt.tasks.sheets.sheet import check_size


@dataclass(frozen=True)
class Inputs:
    """The form of the training data. A model of the first release has no `columns`."""

    columns: tuple[str, ...] = ()  # what the columns of an array stand for

    def as_source(self, data: Any, label: str, groups: str | None) -> Any:
        """Make a data frame of an array, of (X, y) or of (X, y, groups). Leave files alone."""
        if not (isinstance(data, tuple) and len(data) in (2, 3) and _is_matrix(data[0])):
            return self._named(data) if _is_matrix(data) else data
        X, y, *own_groups = data
        frame = _with_column(self._named(X), label, y, "y")
        if groups is not None and own_groups:
            return _with_column(frame, groups, own_groups[0], "groups")
        return frame

    def _named(self, X: Any) -> pd.DataFrame:
        frame = _as_frame(X)
        if _has_names(X):
            return frame
        if not self.columns:
            raise UserError("this model knows its columns only by name. Give a data frame.")
        if frame.shape[1] != len(self.columns):
            raise UserError(
                f"X has {frame.shape[1]} columns, and the training data had {len(self.columns)} "
                "besides the label. Give the same columns, in the same order."
            )
        return frame.set_axis(list(self.columns), axis=1)


def joined(X: Any, y: Any, groups: Any, weights: Any) -> tuple[Any, Any, Any, Any]:
    """Return one table, and the names of its columns of labels, groups and weights."""
    if not _is_matrix(X):
        return X, y, groups, weights
    frame = _as_frame(X)
    if is_array(y):
        name = getattr(y, "name", None)
        name = name.strip() if isinstance(name, str) else None
        if name in frame.columns:
            raise UserError(f"X has the column {name!r} too, and so gives y away. Drop it from X.")
        name = name or _unused("target", frame)
        frame, y = _with_column(frame, name, y, "y"), name
    if is_array(groups):
        name = _unused("group", frame)
        frame, groups = _with_column(frame, name, groups, "groups"), name
    if is_array(weights):
        name = _unused("weight", frame)
        frame, weights = _with_column(frame, name, weights, "weights"), name
    return frame, y, groups, weights


def is_array(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def is_unnamed(X: Any) -> bool:
    return _is_matrix(X) and not _has_names(X)


def own_values(sheet: Sheet, name: str) -> NDArray[Any]:
    """Return a column as pandas would read it. Splitters depend on how its values sort."""
    if not sheet.is_text_file:
        return np.asarray(sheet.column(name).to_numpy())
    texts = np.array(sheet.texts(name))
    numbers = pd.to_numeric(texts, errors="coerce")
    is_numeric = not pd.isna(numbers).any() and len(set(numbers)) == len(set(texts))
    return np.asarray(numbers if is_numeric else texts)


def _is_matrix(data: Any) -> bool:
    if isinstance(data, list):  # of rows, or of paths
        return bool(data) and not isinstance(data[0], str | os.PathLike)
    return hasattr(data, "shape") or isinstance(data, Mapping)


def _has_names(X: Any) -> bool:
    first = X[0] if isinstance(X, list) else X
    return hasattr(X, "columns") or isinstance(first, Mapping) or isinstance(X, pd.Series)


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.Series):  # one column, or one row
        return X.to_frame() if X.index.dtype.kind in "iuM" else pd.DataFrame([X.to_dict()])
    if (frame := as_frame(X)) is not None:
        return frame
    X = np.array(X, object) if isinstance(X, list) else X
    if len(X.shape) != 2:
        raise UserError(f"X has the shape {X.shape}. Give rows that all have the same columns.")
    check_size("X", *X.shape)
    frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X, copy=False)
    return frame.infer_objects() if X.dtype == object else frame


def _with_column(frame: pd.DataFrame, name: str, values: Any, role: str) -> pd.DataFrame:
    """Rows are matched by position, as in scikit-learn, and never by their index."""
    shape = np.shape(values)
    if shape not in ((len(frame),), (len(frame), 1)):
        raise UserError(
            f"{role} has the shape {shape}. Give one value for each of the {len(frame):,} rows."
        )
    frame = frame.copy(deep=False)
    frame[name] = pd.DataFrame(values).iloc[:, 0].array
    return frame


def _unused(name: str, frame: pd.DataFrame) -> str:
    return _unused(f"{name}_", frame) if name in frame.columns else name
