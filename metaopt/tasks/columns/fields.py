"""A field is one of the user's columns, with all that is needed to read it again in the same way.

A model stores each field's attributes, so their names are part of its format.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.formatting import counted
from metaopt.errors import notify
from metaopt.learners import Column
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import MISSING, Distinct, simplify_spelling

FEW_VALUES = 50  # the most that a plain category has
OTHER = "(other)"
_TRUTH_VALUES = {"false": "0", "true": "1"}
_MIN_ROWS = 10  # with fewer, any share of odd cells may be chance


@dataclass(frozen=True, eq=False)
class Field(ABC):
    kind: ClassVar[str]
    is_ordered: ClassVar[bool] = False  # whether `keys` are magnitudes

    name: str
    is_parsed: bool = field(default=False, kw_only=True)  # as a user's own pipeline gets it

    @property
    @abstractmethod
    def columns(self) -> list[Column]: ...

    @abstractmethod
    def encode(self, sheet: Sheet) -> NDArray[Any]:
        """Return a number for each row and each of `columns`."""

    @property
    def description(self) -> str:
        return self.kind

    def keys(self, sheet: Sheet) -> Floats:
        """A number for each row, by which it can be compared with the rows of any sheet."""
        if self.is_ordered:
            return self.encode(sheet)[:, 0]
        found = sheet.distinct(self.name)
        return found.by_row(pd.util.hash_array(np.array(found.texts, object)) >> 12)

    def cells(self, sheet: Sheet) -> Any:
        """The column as pandas would have read the training data."""
        if not sheet.is_untyped(self.name):
            return sheet.column(self.name)
        found = sheet.distinct(self.name, getattr(self, "values", ()))
        return sheet.column(self.name).astype(object).where(found.codes >= 0, np.nan).tolist()

    def derived(self, part: str, values: Sequence[str] | None = None) -> Column:
        return Column(f"{self.name} ({part})", values is not None, values, self.name)

    def warn_of_unreadable(self, sheet: Sheet, rows: NDArray[np.bool_], what: str) -> None:
        if rows.any():
            cell = str(sheet.column(self.name).iloc[rows.argmax()])
            notify(
                f"{sheet.location(rows.argmax())}: {self.name!r} should be {what}, and is "
                f"{cell!r:.80}. The {rows.sum()} such cell(s) count as missing."
            )


@dataclass(frozen=True, eq=False)
class Number(Field):
    kind = "number"
    is_ordered = True

    decimal: str | None = None  # the mark, if training showed it
    exponent: int = 0  # C4.5, like Weka's J48, puts no threshold between very close numbers
    is_empty: bool = False  # in training, so any text may follow

    @property
    def columns(self) -> list[Column]:
        if self.exponent:
            return [self.derived(f"times 1e{self.exponent}")]
        return [Column(self.name, False, () if self.is_empty else None)]

    @property
    def description(self) -> str:
        return "empty" if self.is_empty else self.kind

    def encode(self, sheet: Sheet) -> Floats:
        numbers = self._numbers(sheet)[:, np.newaxis]
        return numbers * 10.0**self.exponent if self.exponent else numbers

    def cells(self, sheet: Sheet) -> Any:
        if not self.is_parsed or sheet.column(self.name).dtype.kind in "biuf":
            return sheet.column(self.name)
        numbers, texts = self._numbers(sheet), sheet.column(self.name).astype(str)
        is_whole = texts.str.fullmatch(r"\s*[-+]?\d{1,15}\s*").all()
        return numbers.astype(np.int64) if is_whole and not np.isnan(numbers).any() else numbers

    def _numbers(self, sheet: Sheet) -> Floats:
        numbers, invalid = sheet.numbers(self.name, self.decimal)
        if invalid.any():
            found = sheet.distinct(self.name)
            truths = found.by_row([float(_TRUTH_VALUES.get(text, "nan")) for text in found.texts])
            if not self.is_empty:
                words = invalid & np.isnan(truths) & ~np.isinf(numbers)
                self.warn_of_unreadable(sheet, words, "a number")
            return np.where(invalid, truths, numbers)
        return numbers


@dataclass(frozen=True, eq=False)
class Category(Field):
    kind = "category"

    values: tuple[str, ...]

    @property
    def columns(self) -> list[Column]:
        return [Column(self.name, True, self.values)]

    @property
    def description(self) -> str:
        return f"category of {counted(len(self.values), 'value')}"

    def encode(self, sheet: Sheet) -> Floats:
        codes = self._codes(sheet)
        unseen = codes == len(self.values)
        if unseen.sum() > max(_MIN_ROWS, len(codes) / 2):
            cell = str(sheet.column(self.name).iloc[unseen.argmax()])
            notify(
                f"{sheet.location(unseen.argmax())}: most values of {self.name!r}, such as "
                f"{cell!r:.80}, do not occur in training. Check that they are spelled as there."
            )
        return codes[:, np.newaxis]

    def cells(self, sheet: Sheet) -> Any:
        if not self.is_parsed or sheet.column(self.name).dtype.kind == "b":
            return super().cells(sheet)
        truths = np.array([*(value == "true" for value in self.values), np.nan], object)
        return truths[np.nan_to_num(self._codes(sheet), nan=-1).astype(int)].tolist()

    def _codes(self, sheet: Sheet) -> Floats:
        # Training decides whether "NA" is a value, whatever the format of the new data.
        sheet = sheet if sheet.missing else replace(sheet, missing=MISSING)
        return self._lookup.codes(sheet.distinct(self.name, self.values))

    @cached_property
    def _lookup(self) -> "Lookup":
        return Lookup(self.values)


class Lookup:
    """Finds each text's place among known values, also if a program has spelled it otherwise."""

    def __init__(self, values: Sequence[str]) -> None:
        self._exact = {value: code for code, value in enumerate(values)}
        self._loose = {self._loosely(value): code for value, code in self._exact.items()}

    def codes(self, found: Distinct) -> Floats:
        """Each row's code. That of an unknown text is the number of values."""
        return found.by_row([self._code(text) for text in found.texts])

    def _code(self, text: str) -> int:
        if (code := self._exact.get(text)) is not None:
            return code
        return self._loose.get(self._loosely(text), len(self._exact))

    @staticmethod
    def _loosely(text: str) -> str:
        return _TRUTH_VALUES.get(text) or simplify_spelling(text)
