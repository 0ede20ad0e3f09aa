"""A table whose cells are not yet typed, and which knows where each of them came from."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.tasks.sheets import numerals

Codes = NDArray[np.intp]
TEXT = "string[pyarrow]"  # far smaller than Python's strings

# "None" and "none" are ordinary values, such as a kind of contact lens.
MISSING = {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")  # a spreadsheet's 1.23457E+15


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    frame: pd.DataFrame  # indexed by line, for a text file
    source: str = "the data frame"
    suffix: str = ".csv"
    delimiter: str = ","
    decimal: str | None = "."  # None where the file does not show which mark it uses
    counted_in: str = "row"  # empty where the index holds whole places, as for several files

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def only(self, rows: NDArray[np.bool_]) -> "Sheet":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def without(self, name: str) -> "Sheet":
        return replace(self, frame=self.frame.drop(columns=name, errors="ignore"))

    def like(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame, with a note for `write_sheet` of this sheet's format."""
        frame.attrs = {"suffix": self.suffix, "delimiter": self.delimiter}
        return frame

    def place(self, row: int | np.integer) -> str:
        label = self.frame.index[row]
        return f"{self.source}, {self.counted_in} {label}" if self.counted_in else str(label)

    def column(self, name: str) -> pd.Series:
        if not isinstance(name, str):
            raise UserError(
                f"{self.source}: a column is given by its name in quotes, not by a value of the "
                f"type {type(name).__name__}. Put it in the table, and name it."
            )
        if name not in self.frame.columns:
            raise UserError(f"{self.source}: {unknown_name('column', name, self.columns)}")
        return self.frame[name]

    def texts(self, name: str) -> list[str]:
        return [builtin_name(cell) for cell in self.column(name).tolist()]

    def names(self, name: str, *, any_text: bool = False) -> tuple[Codes, list[str]]:
        """Each row's place among the column's values, or -1 where it is missing, and the values.

        They are sorted. With `any_text`, "NA" is a value.
        """
        column = self.column(name)
        try:
            found, values = pd.factorize(column)
        except TypeError:
            raise UserError(
                f"{self.source}: the column {name!r} holds lists or the like. Give each number a "
                "column of its own, or list the column under ignore."
            ) from None
        texts = [builtin_name(value) for value in values.tolist()]
        names = sorted(set(texts) - ({""} if any_text else MISSING))
        return recoded(found, texts, names), names

    def categories(self, name: str) -> list[str]:
        """The values that the column declares, in their order, or else those that it holds."""
        column = self.column(name)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return self.names(name)[1]
        declared = dict.fromkeys(map(builtin_name, column.cat.categories.tolist()))
        return [text for text in declared if text not in MISSING]

    def ids(self, name: str, *, any_text: bool = True) -> tuple[Codes, list[str]]:
        """As `names`, for a column that every row must fill."""
        codes, names = self.names(name, any_text=any_text)
        if (codes < 0).any():
            raise UserError(f"{self.place(codes.argmin())}: {name!r} is missing. Fill it in.")
        if rounded := next(filter(_ROUNDED.fullmatch, names), None):
            raise UserError(
                f"{self.place((codes == names.index(rounded)).argmax())}: the id {rounded!r} in "
                f"{name!r} is a long number that was rounded, so ids may have merged. Make the "
                "table again from its source, with that column as text."
            )
        return codes, names

    def warn_of_spellings(self, name: str) -> None:
        """Name values that are probably one, typed in two ways."""
        firsts: dict[str, str] = {}
        for text in self.names(name)[1]:
            if (first := firsts.setdefault(loosely(text), text)) != text:
                notify(
                    f"{self.source}: {first!r} and {text!r} count as different values of "
                    f"{name!r}. If they are one, spell it so."
                )
                return

    def numbers(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The column's numbers, NaN where missing, and the rows that hold something else."""
        column = self.column(name)
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            return numbers, np.isinf(numbers)
        codes, names = self.names(name)
        likelier, rival = (",", ".") if self.decimal == "," else (".", ",")
        values = other = numerals.parse(names, likelier)
        if self.decimal is None or np.isnan(values).any():
            other = numerals.parse(names, rival)
        if np.isnan(other).sum() < np.isnan(values).sum():
            values = other
        elif self.decimal is None and (doubtful := np.abs(values - other) > 0).any():
            text = names[doubtful.argmax()]
            raise UserError(
                f"{self.place((codes == doubtful.argmax()).argmax())}: the mark in {text!r} may "
                'set off decimals or thousands. Set decimal = "." or decimal = ",".'
            )
        numbers = np.append(values, np.nan)[codes]
        return numbers, ~np.isfinite(numbers) & (codes >= 0)


def builtin_name(value: object) -> str:
    """One name for 1, 1.0 and "1.0", and one for True and "TRUE": each program writes its own."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = unicodedata.normalize("NFC", text.replace("\u00a0", " ").strip())
    if text.lower() in ("true", "false"):
        return text.lower()
    is_whole = text.endswith((".0", ",0")) and re.fullmatch(r"-?\d+[.,]0", text)
    return text[:-2] if is_whole else text


def loosely(name: str) -> str:
    """Without what typing or a spreadsheet changes: case, width, a full stop, leading zeros."""
    text = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
    return text.lstrip("0") or "0" if text.isdecimal() else text


def recoded(codes: Codes, names: list[str], known: list[str], unseen: int = -1) -> Codes:
    """Places among `names` as places among `known`. -1 stays."""
    places = {name: place for place, name in enumerate(known)}
    return np.array([*(places.get(name, unseen) for name in names), -1], np.intp)[codes]
