"""The form in which a user's estimator gets a table.

A pipeline that selects or encodes columns gets the table as it is, and any other estimator gets it
as numbers. Either way it gets the user's classes, and its settings find their columns.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from metaopt.errors import UserError
from metaopt.learners.column import Column, origin_of
from metaopt.learners.encoding import value_name
from metaopt.learners.parameters import library_of, parameters_of, parts_of

_ENCODERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_VECTORIZERS = {"CountVectorizer", "HashingVectorizer"}  # TfidfVectorizer is a CountVectorizer
_READERS = {*_ENCODERS, *_VECTORIZERS, "FunctionTransformer"}
COLUMN_SETTING = re.compile(
    r"monoton(ic|e)_(cst|constraints)|interaction_(cst|constraints)|cat(egorical)?_features?"
    r"|feature_(types|weights|contri)|min_categories"
)
_CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class UserData:
    """What only a task knows of the rows of a fit. `Learner.fit` takes it as its `frame`."""

    frame: Callable[[], pd.DataFrame]
    names: Sequence[str]  # of the columns in the user's order, also of those that were left out
    is_array: bool = False
    classes: NDArray[Any] | None = None

    def __call__(self) -> pd.DataFrame:
        """A column that was left out is all 0."""
        return self.frame().reindex(columns=self.names, fill_value=0)


def reads_columns(estimator: Any) -> bool:
    """Whether it has a step that selects or encodes columns, or one that may: the user's own."""
    return any(
        _is_a(part, _READERS) or (_is_step(part) and library_of(part) != "sklearn")
        for part in parts_of(estimator)
    )


def column_settings(estimator: Any) -> list[str]:
    """The parameters that refer to columns, such as monotonic constraints."""
    return [
        name
        for name, value in parameters_of(estimator, deep=True).items()
        if COLUMN_SETTING.fullmatch(name.rpartition("__")[2])
        and (pd.api.types.is_list_like(value) or (isinstance(value, str) and "," in value))
    ]


def needs_names(estimator: Any, names: Collection[str]) -> bool:
    return any(map(callable, _selections(estimator))) or not named_columns(estimator).isdisjoint(
        names
    )


def one_for_each(names: Sequence[str], columns: Sequence[Column]) -> list[int]:
    """The feature that stands for each of the user's columns, or -1 if it is not used."""
    places: dict[str, int] = {}
    for place, column in enumerate(columns):
        if (name := origin_of(column)) not in places or "(prediction" in column.name:
            places[name] = place
    return [places.get(name, -1) for name in names]


def named_columns(estimator: Any) -> set[str]:
    """The strings among the parameters that may be names of columns."""

    def strings(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif pd.api.types.is_list_like(value) and isinstance(value, Collection):
            for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
                yield from strings(item)

    names = set(strings(_selections(estimator)))
    for part in parts_of(estimator):
        if not (hasattr(part, "steps") or _is_a(part, {"ColumnTransformer"})):
            for value in parameters_of(part).values():
                if _is_step(part) or not (isinstance(value, str) and library_of(part) == "sklearn"):
                    names.update(strings(value))
    return names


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
    categories: tuple[tuple[str, pd.CategoricalDtype], ...] = ()
    as_array: bool = False

    @classmethod
    def of(
        cls, estimator: Any, frame: pd.DataFrame, used: Sequence[str], *, as_array: bool
    ) -> "FrameInput":
        """This also switches off the estimator's steps that read only one unused column."""
        is_one_text = _takes_one_text(estimator)
        if is_one_text and len(used) > 1:
            raise UserError(
                f"the pipeline reads one column of text, and is given {', '.join(used)}. Name the "
                "column under features, or select it with a ColumnTransformer."
            )
        dtypes = {name: _value_dtype(frame[name]) for name in used}
        first = _first_step(estimator)
        takes_any_columns = _is_a(first, _ENCODERS) and all(map(callable, _selections(estimator)))
        own = [(name, frame[name].dtype) for name in used]
        categories = tuple(each for each in own if isinstance(each[1], pd.CategoricalDtype))
        if is_one_text or (takes_any_columns and isinstance(getattr(first, "categories", ""), str)):
            return cls(tuple(used), dtypes, {}, is_one_text, categories, as_array)
        unused = (cells for name, cells in frame.items() if name not in dtypes)
        constants = {cells.name: cells.take([cells.notna().argmax()]) for cells in unused}
        for part in _selectors(estimator):  # a constant text may leave a vectorizer no vocabulary
            part.transformers = [
                (name, "drop" if isinstance(column, str) and column in constants else step, column)
                for name, step, column in part.transformers
            ]
        return cls(tuple(frame), dtypes, constants, False, categories, as_array)

    def apply(self, frame: pd.DataFrame) -> Any:
        columns = {name: _converted(frame[name], dtype) for name, dtype in self.dtypes.items()}
        for name, dtype in self.categories:  # a new value is added, so that the others keep theirs
            new = pd.Index(columns[name].dropna().unique()).difference(dtype.categories)
            every = dtype.categories.append(new) if len(new) else dtype.categories
            columns[name] = columns[name].astype(pd.CategoricalDtype(every, dtype.ordered))
        for name, constant in self.constants.items():
            columns[name] = constant.repeat(len(frame)).set_axis(frame.index)
        table = pd.DataFrame({name: columns[name] for name in self.names})
        if self.is_one_text:
            return table.iloc[:, 0]
        return table.to_numpy() if self.as_array else table

    def chunks(self, frame: pd.DataFrame) -> list[slice]:
        return [slice(start, start + _CHUNK_ROWS) for start in range(0, len(frame), _CHUNK_ROWS)]


def _selectors(estimator: Any) -> list[Any]:
    return [part for part in parts_of(estimator) if _is_a(part, {"ColumnTransformer"})]


def _selections(estimator: Any) -> list[Any]:
    """The columns of each step of each `ColumnTransformer`: names, positions or a rule."""
    return [columns for part in _selectors(estimator) for _, _, columns in part.transformers]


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
