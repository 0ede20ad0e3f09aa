"""Which classifiers need a data frame with the user's own columns, and the form it takes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pandas.api.types import is_numeric_dtype

from metaopt.errors import UserError
from metaopt.learners.encoding import value_name
from metaopt.learners.parameters import parameters_of, parts_of

ENCODERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_VECTORIZERS = {"CountVectorizer", "HashingVectorizer"}  # TfidfVectorizer is a CountVectorizer
_PASS_TEXT = {"ColumnTransformer", "FunctionTransformer", "FeatureUnion"}
_CHUNK_ROWS = 1 << 14

Form = Literal["frame", "numbers"]


def input_forms(estimator: Any, names: Collection[str]) -> tuple[Form, ...]:
    """The forms of the table to try, in order. What a user's own step takes cannot be known.

    Codes are never tried on a `ColumnTransformer` that could have had the user's columns: it
    would select other columns, without an error.
    """
    parts, first = list(parts_of(estimator)), _first_step(estimator)
    may_need_numbers = _is_step(first) and _is_from_sklearn(first) and not _is_a(first, _PASS_TEXT)
    selects = any(_is_a(part, {"ColumnTransformer"}) for part in parts)
    if reads_text(estimator) or (selects and not may_need_numbers):
        return ("frame",)
    if any(_is_a(part, ENCODERS) for part in parts):
        return ("frame", "numbers")
    steps = filter(_is_step, parts)
    is_own = any(_is_a(s, {"FunctionTransformer"}) or not _is_from_sklearn(s) for s in steps)
    if is_own or not named_columns(estimator).isdisjoint(names):
        return ("numbers", "frame")
    return ("numbers",)


def named_columns(estimator: Any) -> set[str]:
    """The strings among the parameters that may be names of columns."""

    def strings(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif pd.api.types.is_list_like(value) and isinstance(value, Collection):
            for item in value.values() if isinstance(value, Mapping) else value:
                yield from strings(item)

    names: set[str] = set()
    for part in parts_of(estimator):
        if _is_a(part, {"ColumnTransformer"}):
            names.update(strings([columns for _, _, columns in part.transformers]))
        elif not hasattr(part, "steps"):
            for value in parameters_of(part).values():
                if _is_step(part) or not isinstance(value, str):
                    names.update(strings(value))
    return names


def reads_text(estimator: Any) -> bool:
    return any(_is_a(part, _VECTORIZERS) for part in parts_of(estimator))


@dataclass(frozen=True)
class FrameInput:
    """The columns of the frame that a classifier was trained on. Pickled models name this class.

    A step may select a column by name or position, so a feature that is switched off is not
    dropped but made constant.
    """

    names: tuple[str, ...]
    dtypes: dict[str, Any]  # of the features that are used
    constants: dict[str, pd.Series]  # one row of each of the others
    is_one_text: bool

    @classmethod
    def of(cls, estimator: Any, frame: pd.DataFrame, used: Sequence[str]) -> "FrameInput":
        """This also switches off the estimator's steps that read only one unused column."""
        is_one_text = _takes_one_text(estimator)
        if is_one_text and len(used) > 1:
            raise UserError(
                f"the pipeline reads one column of text, and is given {', '.join(used)}. Name the "
                "column under features, or select it with a ColumnTransformer."
            )
        dtypes = {name: _value_dtype(frame[name]) for name in used}
        selectors = [part for part in parts_of(estimator) if _is_a(part, {"ColumnTransformer"})]
        takes_any_columns = _is_a(_first_step(estimator), ENCODERS) and all(
            callable(columns) for part in selectors for _, _, columns in part.transformers
        )
        if is_one_text or takes_any_columns:
            return cls(tuple(used), dtypes, {}, is_one_text)
        unused = (cells for name, cells in frame.items() if name not in dtypes)
        constants = {cells.name: cells.take([cells.notna().argmax()]) for cells in unused}
        for part in selectors:  # a constant text may leave a vectorizer no vocabulary
            part.transformers = [
                (name, "drop" if isinstance(column, str) and column in constants else step, column)
                for name, step, column in part.transformers
            ]
        return cls(tuple(frame), dtypes, constants, False)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame | pd.Series:
        columns = {name: _converted(frame[name], dtype) for name, dtype in self.dtypes.items()}
        for name, constant in self.constants.items():
            columns[name] = constant.repeat(len(frame)).set_axis(frame.index)
        table = pd.DataFrame({name: columns[name] for name in self.names})
        return table.iloc[:, 0] if self.is_one_text else table

    def chunks(self, frame: pd.DataFrame) -> list[slice]:
        return [slice(start, start + _CHUNK_ROWS) for start in range(0, len(frame), _CHUNK_ROWS)]


def _converted(column: pd.Series, trained: Any) -> pd.Series:
    """Convert a column in which a file gave numbers or dates as text, or the reverse."""
    dtype = _value_dtype(column)
    if trained.kind == "M" and dtype.kind != "M":
        return pd.to_datetime(column)
    if is_numeric_dtype(trained) == is_numeric_dtype(dtype):
        return column
    if is_numeric_dtype(trained):
        return pd.to_numeric(column.astype(object))
    return column.astype(object).map(value_name, na_action="ignore").astype(object)


def _value_dtype(column: pd.Series) -> Any:
    """The type of the values, whether they are stored as categories, objects or numbers."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    values = column.cat.categories.to_series() if is_categorical else column
    return values.dropna().infer_objects().dtype if values.dtype == object else values.dtype


def _takes_one_text(estimator: Any) -> bool:
    """Whether its input is a list of texts, rather than a table."""
    first = _first_step(estimator)
    branches = [step for _, step in getattr(first, "transformer_list", ())]
    return _is_a(first, _VECTORIZERS) or any(map(_takes_one_text, branches))


def _first_step(estimator: Any) -> Any:
    while steps := getattr(estimator, "steps", None):
        estimator = next(step for _, step in steps if hasattr(step, "fit") or step is steps[-1][1])
    return estimator


def _is_step(part: Any) -> bool:
    """Whether it only transforms."""
    return hasattr(type(part), "transform") and not hasattr(type(part), "predict")


def _is_a(part: Any, names: set[str]) -> bool:
    return any(kind.__name__ in names for kind in type(part).__mro__)


def _is_from_sklearn(part: Any) -> bool:
    return type(part).__module__.startswith("sklearn.")
