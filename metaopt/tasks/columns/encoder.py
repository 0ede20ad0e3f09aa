"""Turn a sheet into a matrix of features, in the same way for training and for new data."""

import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.learners import Column
from metaopt.learners.column import origin_of
from metaopt.space import Choice, Dimension, Values
from metaopt.tasks.columns.dates import Date, Duration
from metaopt.tasks.columns.fields import Category, Field, Number
from metaopt.tasks.columns.predictor import Predictor
from metaopt.tasks.columns.strings import Items, Quantity, Text
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.task import feature_name

Matrix = NDArray[Any]  # uint8 if every value fits, otherwise float64 with NaN for missing

_KINDS = {each.kind: each for each in (Number, Category, Date, Duration, Quantity, Items, Text)}
_MAX_COMPARED_DATES = 6


@dataclass(frozen=True, eq=False)
class Encoder:
    """The features are those of each field, the gaps between dates, and the texts' predictions."""

    fields: tuple[Field, ...]
    outputs: tuple[str, ...] = ()  # what each text predicts
    predictors: tuple[Predictor, ...] = ()  # one for each text, from the labels of one fold

    @classmethod
    def of(cls, sheet: Sheet, chosen: Iterable[Field], outputs: Sequence[str] = ()) -> "Encoder":
        fitted = (f.fitted(sheet.distinct(f.name)) if isinstance(f, Text) else f for f in chosen)
        encoder = cls(tuple(fitted), tuple(outputs))
        if not encoder.columns:
            raise UserError(
                f"{sheet.source}: no column is left to learn from. Add one, or list one that looks "
                "like an identifier under features."
            )
        return encoder

    @cached_property
    def texts(self) -> list[Text]:
        """The fields that get a predictor."""
        every = self.fields if self.outputs else ()
        return [field for field in every if isinstance(field, Text) and len(field.slots)]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        own = [column for field in self.fields for column in field.columns]
        gaps = [later.derived(f"days after {earlier.name}") for earlier, later in self._date_pairs]
        predicted = [text.derived(output) for text in self.texts for output in self.outputs]
        return (*own, *gaps, *predicted)

    @property
    def dimensions(self) -> dict[str, Dimension]:
        """One switch for each of the user's columns."""
        return {feature_name(each): Choice([True, False], default=True) for each in self.columns}

    def switched_on(self, values: Values) -> tuple[int, ...]:
        """The columns that a candidate uses. A gap between two dates needs both."""
        first = sum(len(field.columns) for field in self.fields) if self._date_pairs else 0
        pairs = enumerate(self._date_pairs, first)
        off = {j for j, (earlier, _) in pairs if not values[feature_name(earlier.columns[0])]}
        return tuple(
            j for j, c in enumerate(self.columns) if values[feature_name(c)] and j not in off
        )

    def encode(self, sheet: Sheet) -> Matrix:
        """Columns are matched by name. Without `predictors`, their features are left out."""
        width = len(self.columns) - len(self.outputs) * (len(self.texts) - len(self.predictors))
        plain = {} if sheet.has_own_missing else self._plain_numbers(sheet)
        matrix = np.empty((len(sheet), width)) if len(plain) < width else None
        if plain:
            places = {name: place for place, name in enumerate(sheet.columns)}
            whole = sheet.frame.take([places[name] for name in plain], axis=1)
            numbers = np.array(whole.to_numpy(np.float64), order="C")
            numbers[np.isinf(numbers)] = np.nan
            if matrix is None:
                return _compact(numbers)
            matrix[:, list(plain.values())] = numbers
        assert matrix is not None
        for field, start, stop in self._layout:
            if field.name not in plain:
                matrix[:, start:stop] = field.encode(sheet)
        start, starts = self._layout[-1][2], {field: j for field, j, _ in self._layout}
        for earlier, later in self._date_pairs:
            shift = (np.datetime64(later.origin) - np.datetime64(earlier.origin)).astype(float)
            matrix[:, start] = matrix[:, starts[later]] - matrix[:, starts[earlier]] + shift
            start += 1
        for text, predictor in zip(self.texts, self.predictors, strict=False):
            stop = start + len(self.outputs)
            matrix[:, start:stop], start = predictor.predict(text, sheet.distinct(text.name)), stop
        return matrix if self.texts else _compact(matrix)

    def digest(self, matrices: Iterable[Matrix], sheets: Iterable[Sheet]) -> str:
        """Identify the features for a journal. The matrices tell which columns are empty."""
        typed = tuple(each if each.nominal else replace(each, values=None) for each in self.columns)
        return digest(typed, *matrices, *(t.keys(sheet) for sheet in sheets for t in self.texts))

    def save(self, archive: zipfile.ZipFile) -> dict[str, Any]:
        """Write the arrays, and return the rest for JSON."""

        def stored(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value
            np.save(content := io.BytesIO(), value, allow_pickle=False)
            name = f"columns/{len(archive.namelist())}.npy"
            archive.writestr(
                name, content.getvalue(), zipfile.ZIP_STORED if value.ndim > 1 else None
            )
            return {"array": name}

        return {
            "fields": [
                {"kind": each.kind} | {f.name: stored(getattr(each, f.name)) for f in fields(each)}
                for each in self.fields
            ],
            "outputs": self.outputs,
            "predictors": [stored(each.coefficients) for each in self.predictors],
        }

    @classmethod
    def load(cls, stored: Mapping[str, Any], archive: zipfile.ZipFile) -> "Encoder":
        def loaded(value: Any) -> Any:
            if isinstance(value, dict):
                return np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
            return tuple(value) if isinstance(value, list) else value

        found = [
            _KINDS[each["kind"]](**{k: loaded(v) for k, v in each.items() if k != "kind"})
            for each in stored["fields"]
        ]
        for text in (each for each in found if isinstance(each, Text)):
            text.vocabulary.check()
        predictors = (Predictor(loaded(each)) for each in stored["predictors"])
        return cls(tuple(found), tuple(stored["outputs"]), tuple(predictors))

    @cached_property
    def _layout(self) -> list[tuple[Field, int, int]]:
        """Each field, and where its columns start and stop."""
        ends = np.cumsum([0, *(len(field.columns) for field in self.fields)]).tolist()
        return list(zip(self.fields, ends, ends[1:], strict=False))

    @cached_property
    def _date_pairs(self) -> list[tuple[Date, Date]]:
        dates = [field for field in self.fields if isinstance(field, Date)]
        return list(combinations(dates[:_MAX_COMPARED_DATES], 2))

    def _plain_numbers(self, sheet: Sheet) -> dict[str, int]:
        """The place of each column that can be copied as it is, which is done in one step."""
        dtypes = zip(sheet.columns, sheet.frame.dtypes.tolist(), strict=True)
        numeric = {name for name, d in dtypes if isinstance(d, np.dtype) and d.kind in "biuf"}
        return {
            field.name: start
            for field, start, _ in self._layout
            if isinstance(field, Number) and not field.exponent and field.name in numeric
        }


@dataclass(frozen=True, eq=False)
class Cells:
    """The user's own columns, for a pipeline that reads them itself."""

    sheet: Sheet
    encoder: Encoder

    def frame(self, columns: Iterable[Column], rows: NDArray[Any]) -> pd.DataFrame:
        """Return the columns from which these features are made."""
        return self._typed[list(dict.fromkeys(map(origin_of, columns)))].take(rows)

    def comparable(self) -> list[Floats]:
        return [field.keys(self.sheet) for field in self.encoder.fields]

    @cached_property
    def _typed(self) -> pd.DataFrame:
        typed = {field.name: field.cells(self.sheet) for field in self.encoder.fields}
        return pd.DataFrame(typed, index=self.sheet.frame.index)


def select(matrix: Matrix, columns: Sequence[int], only: NDArray[np.bool_] | None) -> Matrix:
    rows = matrix if only is None else matrix[only]
    return rows if list(columns) == list(range(rows.shape[1])) else rows.take(columns, axis=1)


def _compact(matrix: Matrix) -> Matrix:
    with np.errstate(invalid="ignore"):
        for rows in (matrix[:100], matrix):
            if not np.array_equal(codes := rows.astype(np.uint8), rows):
                return matrix
    return codes
