"""Encoding arrays and data frames as the integer codes that the learners' kernels read."""

from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.learners.arrays import are_starts, check_arrays, read_only, starts_of

Codes = NDArray[np.unsignedinteger[Any]]
Queries = NDArray[np.uint8] | NDArray[np.float64]
Table: TypeAlias = NDArray[Any] | pd.DataFrame

_LARGEST_CODE = 1 << 20
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


class Encoding(NamedTuple):
    """What the codes mean: code `c` of column `j` is entry `starts[j] + c` of the flat arrays.

    A missing value has the code `sizes[j]`. A code need not occur in the table: a categorical
    column keeps its unused categories, and a byte column has every code up to its largest.
    """

    sizes: NDArray[np.int64]
    nominal: NDArray[np.bool_]
    starts: NDArray[np.int64]
    values: NDArray[np.float64]  # ascending in a numeric column; the code itself in a nominal one
    names: NDArray[np.str_]  # of nominal values; empty strings in a numeric column
    from_bytes: bool

    def values_of(self, column: int) -> NDArray[np.float64]:
        return self.values[self.starts[column] : self.starts[column + 1]]

    def names_of(self, column: int) -> NDArray[np.str_]:
        return self.names[self.starts[column] : self.starts[column + 1]]

    def without_numbers(self) -> "Encoding":
        """Only what `as_queries` needs. A numeric column's values would reveal training data."""
        sizes, kept = self.sizes * self.nominal, np.repeat(self.nominal, self.sizes)
        return self._replace(
            sizes=sizes, starts=starts_of(sizes), values=self.values[kept], names=self.names[kept]
        )

    def check(self, columns: int) -> None:
        check_arrays(
            "encoding",
            self.sizes.shape == self.nominal.shape == (columns,),
            are_starts(self.starts, self.sizes),
            self.values.shape == self.names.shape == (self.starts[-1],),
        )


class _Column(NamedTuple):
    codes: NDArray[Any]
    values: NDArray[np.float64]
    names: list[str]


def is_bytes(table: object) -> bool:
    return isinstance(table, np.ndarray) and table.dtype == np.uint8 and table.ndim == 2


def encode(table: Table, declared: NDArray[np.bool_]) -> tuple[Codes, Encoding]:
    """Read-only, C-contiguous codes of a training table. A uint8 table is used as is.

    The `declared` columns are nominal, and so are those of strings or categories.
    """
    if is_bytes(table):
        codes = np.ascontiguousarray(table)
        nominal = declared
        columns = [
            _byte_column(int(largest) + 1, is_nominal)
            for largest, is_nominal in zip(_column_maxima(codes), nominal, strict=True)
        ]
    else:
        series = _series(table)
        nominal = declared | [not _holds_numbers(column) for column in series]
        columns = [
            _nominal_column(column) if is_nominal else _numeric_column(column)
            for column, is_nominal in zip(series, nominal, strict=True)
        ]
        codes = np.empty(table.shape, np.min_scalar_type(max(len(c.values) for c in columns)))
        for j, column in enumerate(columns):
            codes[:, j] = column.codes
    sizes = np.array([len(column.values) for column in columns], np.int64)
    return read_only(codes), Encoding(
        sizes=sizes,
        nominal=nominal,
        starts=starts_of(sizes),
        values=np.concatenate([column.values for column in columns]),
        names=np.array([name for column in columns for name in column.names], np.str_),
        from_bytes=is_bytes(table),
    )


def as_queries(table: Table, encoding: Encoding) -> Queries:
    """A read-only, C-contiguous matrix to compare with `encoding.values`.

    A numeric column holds the values themselves. A nominal column holds codes, and a code of
    `sizes[j]` or more is a value unseen in training. NaN is missing. A uint8 table is not
    converted if the training table was uint8 too.
    """
    if is_bytes(table) and encoding.from_bytes:
        return read_only(table)
    is_plain = _is_plain(table)
    queries = np.array(table, np.float64, order="C") if is_plain else np.empty(table.shape)
    for j, column in enumerate(_series(table)):
        if encoding.nominal[j]:
            found, names = _factorize(column)
            known = {name: code for code, name in enumerate(encoding.names_of(j))}
            codes = [known.get(name, encoding.sizes[j]) for name in names]
            queries[:, j] = np.array([*codes, np.nan])[found]
        elif not is_plain:
            queries[:, j] = _numbers(column)
    return read_only(queries)


def holds_codes(table: Table, nominal: NDArray[np.bool_]) -> bool:
    """Whether it is an array of numbers, in whose nominal columns they are small whole ones."""
    if is_bytes(table) or not isinstance(table, np.ndarray) or table.dtype.kind not in "biuf":
        return is_bytes(table)
    codes = np.nan_to_num(table[:, nominal].astype(np.float64, copy=False))
    return bool(np.all(codes == np.floor(codes).clip(0, _LARGEST_CODE)))


def as_matrix(table: Table) -> Queries:
    """Like `as_queries`, for a model whose training table held codes."""
    if is_bytes(table) or _is_plain(table):
        return read_only(table)
    return read_only(np.column_stack([_numbers(column) for column in _series(table)]))


def _is_plain(table: Table) -> bool:
    return _is_floats(table) and not np.isinf(table).any()


def _is_floats(table: Table | pd.Series) -> bool:
    return not isinstance(table, pd.DataFrame) and table.dtype == np.float64


def _column_maxima(table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`table.max(axis=0)`, many rows at a time: numpy reduces short rows slowly."""
    whole, width = len(table) // 64 * 64, table.shape[1]
    blocks = table[:whole].reshape(-1, 64 * width).max(axis=0, initial=0)
    return np.asarray(np.vstack([blocks.reshape(64, width), table[whole:]]).max(axis=0))


def _series(table: Table) -> list[pd.Series | NDArray[np.float64]]:
    if _is_plain(table):  # pandas takes longer than a small fit
        return list(table.T)
    frame = pd.DataFrame(table, copy=False)
    return [column for _, column in frame.items()]


def _holds_numbers(column: pd.Series) -> bool:
    if _is_floats(column):
        return True
    return pd.api.types.infer_dtype(column.dropna()) in _NUMBERS or (
        column.dtype == object and all(isinstance(value, Real) for value in column.dropna())
    )


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(
            column
            if _is_floats(column)
            else pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
        )
    except (TypeError, ValueError) as error:
        raise UserError(
            f"column {column.name!r} held numbers in training, but not now ({error}). "
            "Mark missing values with NaN or None."
        ) from None
    if np.isinf(numbers).any():
        raise UserError(f"column {column.name!r} holds infinity. Use a finite number, or NaN.")
    return numbers


def _byte_column(size: int, nominal: bool) -> _Column:
    names = [str(code) for code in range(size)] if nominal else [""] * size
    return _Column(np.empty(0), np.arange(size, dtype=np.float64), names)


def _numeric_column(column: pd.Series) -> _Column:
    values, codes = np.unique(_numbers(column), return_inverse=True)  # NaN comes last, once
    values = values[~np.isnan(values)]
    return _Column(codes, values, [""] * len(values))


def _nominal_column(column: pd.Series) -> _Column:
    found, names = _factorize(column)
    codes = np.where(found < 0, len(names), found)
    return _Column(codes, np.arange(len(names), dtype=np.float64), names)


def _factorize(column: pd.Series) -> tuple[NDArray[Any], list[str]]:
    """Each row's index into the value names (-1 if it is missing), and those names."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(np.int64), [value_name(v) for v in column.cat.categories]
    if not _holds_numbers(column) and pd.api.types.infer_dtype(column) != "string":
        column = column.map(value_name, na_action="ignore")  # values of mixed types do not sort
    found, values = pd.factorize(column, sort=True)
    return found, [value_name(value) for value in values.tolist()]


def value_name(value: object) -> str:
    """Give 1, 1.0 and True one name, because a missing value turns a column into floats."""
    if isinstance(value, bool | np.bool_ | float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
