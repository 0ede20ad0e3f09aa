"""Read a user's files or data frame into a `Sheet`, and write a response in the same format."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import numpy as np
import pandas as pd

from metaopt._utils.files import without_compression_suffix, write_bytes, write_text
from metaopt._utils.formatting import canonical_text
from metaopt.corpus.paths import required_matches
from metaopt.errors import UserError, notify, unknown_name
from metaopt.tasks.sheets import arff, delimited
from metaopt.tasks.sheets.non_data_rows import drop_units_and_totals
from metaopt.tasks.sheets.sheet import TEXT, Sheet, check_size, clean_name

Source: TypeAlias = Sheet | pd.DataFrame | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_OTHER_FORMATS = (".json", ".jsonl", ".feather", ".arrow", ".pkl", ".pickle", ".npy", ".npz")
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_METADATA_FILES = ("_SUCCESS", "_metadata", "_common_metadata")  # written by Spark and Dask


def find_sheets(pattern: str, base: Path) -> list[Path]:
    """Return the table files that a path, folder or glob names, relative to `base`."""
    paths = required_matches(pattern, base)
    return [path for path in paths if path.name not in _METADATA_FILES] or paths


def read_sheet(
    source: Source,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    *,
    expected: Collection[str] | None = None,
) -> Sheet:
    """Read one table from a data frame or from files. The options are those of `Table`.

    With the columns that a model has `expected`, no row is left out, and there may be none.
    """
    if decimal not in (None, ".", ","):
        raise unknown_name("decimal mark", str(decimal), ".,")
    if isinstance(source, Sheet):
        return source
    if (frame := as_frame(source)) is not None:
        sheets = [
            Sheet(frame if frame.size or expected is None else frame.reindex(columns=expected))
        ]
    else:
        entries: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
        if not entries or not all(isinstance(each, str | os.PathLike) and each for each in entries):
            raise UserError(f"{source!r:.60} is no table. Give a data frame, or a file's path.")
        found = [path for entry in entries for path in find_sheets(os.fspath(entry), Path())]
        paths = list(dict.fromkeys(found))
        sheets = [_read_file(path, encoding or "utf-8", expected) for path in paths]
        sheets = _with_partitions(sheets, paths, expected or ())
    sheets = [_clean_column_names(each, is_new=expected is not None) for each in sheets]
    sheet = _concatenate(list(map(drop_units_and_totals, sheets)) if expected is None else sheets)
    if missing is not None:
        words = [missing] if isinstance(missing, str) else missing
        sheet = replace(sheet, missing=frozenset(["", *map(canonical_text, words)]))
    return replace(sheet, decimal=decimal) if decimal else sheet


def as_frame(data: Any) -> pd.DataFrame | None:
    """Convert a frame of polars or Arrow, a list of dicts, or a dict of columns or of one row."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if isinstance(data, Mapping):
        is_row = not all(map(pd.api.types.is_list_like, data.values()))
        return pd.DataFrame([data] if is_row else dict(data))
    return None


def write_sheet(frame: pd.DataFrame, stem: Path) -> Path:
    """Write a frame in the format that `Sheet.tag_format` recorded, and return the path."""
    path = stem.with_name(stem.name + frame.attrs.get("suffix", ".csv"))
    write_as(frame, path, path.suffix, frame.attrs.get("delimiter", ","))
    return path


def write_as(frame: pd.DataFrame, path: Path, suffix: str, delimiter: str) -> None:
    if suffix == ".parquet":
        write_bytes(path, frame.to_parquet(index=False))
    elif suffix == ".arff":
        write_text(path, arff.to_text(frame))
    else:
        write_text(path, delimited.to_text(frame, delimiter))


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn each named index level into a column, unless that column exists."""
    levels = [j for j, name in enumerate(frame.index.names) if name and name not in frame.columns]
    return frame.reset_index(levels, allow_duplicates=True) if levels else frame


def _read_file(path: Path, encoding: str, expected: Collection[str] | None) -> Sheet:
    suffix = Path(without_compression_suffix(path.name.lower())).suffix
    if suffix in _WORKBOOKS:
        raise UserError(f'{path}: is a workbook. Save its sheet as "CSV UTF-8", and give that.')
    if suffix in _OTHER_FORMATS:
        raise UserError(f"{path}: tables are not read in this format. Save it as CSV or Parquet.")
    if suffix == ".arff":
        return arff.read(path, encoding)
    if suffix not in (".parquet", ".pq"):
        return delimited.read(path, encoding, expected)
    try:
        frame = pd.read_parquet(path, engine="pyarrow", partitioning=None)
    except (OSError, ValueError, KeyError, NotImplementedError) as error:
        raise UserError(f"{path}: cannot be read as Parquet ({error}). Save it again.") from error
    frame = with_index(frame).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Sheet(frame, str(path), ".parquet")


def _with_partitions(
    sheets: list[Sheet], paths: list[Path], expected: Collection[str]
) -> list[Sheet]:
    """Add the columns that folders such as `region=north` stand for."""
    folders = [
        dict(unquote(p).split("=", 1) for p in path.parts[:-1] if "=" in p) for path in paths
    ]
    names = [
        name
        for name in dict.fromkeys(name for each in folders for name in each)
        if name in expected or len({each.get(name) for each in folders}) > 1
    ]

    def completed(sheet: Sheet, values: dict[str, str]) -> Sheet:
        known = {name: value for name, value in values.items() if value != _NO_PARTITION}
        added = {name: known.get(name) for name in names if name not in sheet.columns}
        return replace(sheet, frame=sheet.frame.assign(**added).astype(dict.fromkeys(added, TEXT)))

    return list(map(completed, sheets, folders)) if names else sheets


def _clean_column_names(sheet: Sheet, *, is_new: bool) -> Sheet:
    """Normalise the names, drop unnamed columns, and reject duplicate names."""
    check_size(sheet.source, 0, len(sheet.columns))
    names = list(map(clean_name, sheet.columns))
    named = [not _UNNAMED.fullmatch(name) for name in names]
    for j in (j for j in range(1, len(names)) if not (named[j] or is_new)):  # 0 is an index
        if sheet.frame.iloc[:, j].dropna().astype(str).str.strip().ne("").any():
            notify(f"{sheet.source}: column {j + 1} has no name, so it was left out.")
    if not (any(named) and (is_new or len(sheet))):
        raise UserError(f"{sheet.source}: is empty. A table needs named columns, and rows.")
    if all(named) and names == sheet.columns and len(set(names)) == len(names):
        return sheet
    frame = sheet.frame.set_axis(names, axis=1).loc[:, named]
    name, count = Counter(frame.columns).most_common(1)[0]
    if count > 1:
        raise UserError(f"{sheet.source}: {count} columns are called {name!r}. Rename them.")
    return replace(sheet, frame=frame)


def _concatenate(sheets: list[Sheet]) -> Sheet:
    first, *others = sheets
    if not others:
        return first
    for other in others:
        if unshared := sorted(set(first.columns) ^ set(other.columns)):
            raise UserError(
                f"{other.source}: only one of this file and {first.source} has the column "
                f"{unshared[0]!r}. Files that make one table need the same columns."
            )
    if {".", ","} <= {sheet.shown_mark for sheet in sheets}:
        raise UserError(
            f"{first.source}: some of the files that it is joined with have another decimal mark. "
            "Save them all the same way."
        )
    places = [f"{sheet.source}, {sheet.index_unit}" for sheet in sheets]
    weights = np.concatenate([np.ones(len(s)) if s.weights is None else s.weights for s in sheets])
    return replace(
        first,
        frame=pd.concat([sheet.frame for sheet in sheets], keys=places),
        source=f"{first.source} and {len(others)} more",
        index_unit="",
        missing=frozenset().union(*(sheet.missing for sheet in sheets)),
        weights=weights if (weights != 1).any() else None,
    )
