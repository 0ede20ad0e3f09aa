"""`Sheet`: a table of untyped cells that remembers the file and line of each row."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.formatting import canonical_text
from metaopt._utils.memory import require_memory
from metaopt.errors import UserError, notify, unknown_name
from metaopt.tasks.sheets import numerals

Codes = NDArray[np.intp]
TEXT = "string[pyarrow]"  # far smaller than Python's strings

# "None" and "none" are ordinary values, such as a kind of contact lens.
MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"]
)
MAX_COLUMNS = 100_000
MAX_CELL_CHARACTERS = 1_000_000
_BYTES_PER_CELL = 32  # while a table is read and encoded
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")  # a spreadsheet's 1.23457E+15


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """A user's table, with its source and format for error messages and for writing responses."""

    frame: pd.DataFrame  # for a text file, indexed by line number
    source: str = "the data frame"
    suffix: str = ".csv"
    delimiter: str = ","
    decimal: str | None = None  # the mark that the user gave
    index_unit: str = "row"  # empty if the index holds full locations, as for several files
    missing: frozenset[str] = MISSING  # the texts that stand for no value
    weights: NDArray[np.float64] | None = None  # of the rows

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def is_text_file(self) -> bool:
        return self.index_unit != "row" and self.suffix != ".parquet"

    @property
    def has_own_missing(self) -> bool:
        return self.missing != MISSING

    def subset(self, rows: NDArray[np.bool_]) -> "Sheet":
        weights = None if self.weights is None else self.weights[rows]
        return self if rows.all() else replace(self, frame=self.frame[rows], weights=weights)

    def without(self, name: str) -> "Sheet":
        return replace(self, frame=self.frame.drop(columns=name, errors="ignore"))

    def tag_format(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Record this sheet's format on the frame, for `write_sheet`."""
        frame.attrs = {"suffix": self.suffix, "delimiter": self.delimiter}
        return frame

    def location(self, row: int | np.integer) -> str:
        label = self.frame.index[row]
        return f"{self.source}, {self.index_unit} {label}" if self.index_unit else str(label)

    def column(self, name: str) -> pd.Series:
        if not isinstance(name, str):
            raise UserError(
                f"{self.source}: a column is given by its name in quotes, not by a value of the "
                f"type {type(name).__name__}. Put it in the table, and name it."
            )
        if name not in self.frame.columns and (name := clean_name(name)) not in self.frame.columns:
            raise UserError(f"{self.source}: {unknown_name('column', name, self.columns)}")
        return self.frame[name]

    def texts(self, name: str) -> list[str]:
        return [canonical_text(cell) for cell in self.column(name).tolist()]

    def factorize(self, name: str, keep: Collection[str] = ()) -> tuple[Codes, list[str]]:
        """Return each row's code (-1 if missing), and the column's sorted distinct values.

        The texts in `keep` are values even if they would otherwise be missing, as "NA" is.
        """
        column = self.column(name)
        try:
            found, values = pd.factorize(column)
        except TypeError:
            raise UserError(
                f"{self.source}: the column {name!r} holds lists or other containers. Give each "
                "number a column of its own, or list the column under ignore."
            ) from None
        texts = [canonical_text(value) for value in values.tolist()]
        if (lengths := list(map(len, texts))) and max(lengths) > MAX_CELL_CHARACTERS:
            raise UserError(
                f"{self.location((found == np.argmax(lengths)).argmax())}: the cell of {name!r} is "
                f"longer than the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it, or list "
                "the column under ignore."
            )
        names = sorted(set(texts) - self.missing.difference(keep))
        return recode(found, texts, names), names

    def categories(self, name: str) -> list[str]:
        """Return the column's declared categories in order, or else its distinct values."""
        column = self.column(name)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return self.factorize(name)[1]
        declared = dict.fromkeys(map(canonical_text, column.cat.categories.tolist()))
        return [text for text in declared if text not in self.missing]

    def ids(self, name: str, *, any_text: bool = True) -> tuple[Codes, list[str]]:
        """Like `factorize`, but reject missing values and ids that a spreadsheet has rounded."""
        codes, names = self.factorize(name, self.missing - {""} if any_text else ())
        if (codes < 0).any():
            raise UserError(
                f"{self.location(codes.argmin())}: {name!r} is missing. Fill it in."
                + self.advice_on_missing(name, codes < 0)
            )
        if rounded := next(filter(_ROUNDED.fullmatch, names), None):
            raise UserError(
                f"{self.location((codes == names.index(rounded)).argmax())}: the id {rounded!r} in "
                f"{name!r} is a long number that was rounded, so ids may have merged. Make the "
                "table again from its source, with that column as text."
            )
        return codes, names

    def advice_on_missing(self, name: str, rows: NDArray[np.bool_]) -> str:
        """Say how to keep a word that was taken for a missing value in these rows, if one was."""
        words = set(map(canonical_text, self.column(name)[rows].dropna().unique())) - {"", "?"}
        return f' If {min(words)!r} is a value, set missing = ["?"].' if words else ""

    def warn_of_spellings(self, name: str) -> None:
        """Warn if two values are probably different spellings of one value."""
        spellings: dict[str, str] = {}
        for text in self.factorize(name)[1]:
            if (first := spellings.setdefault(simplify_spelling(text), text)) != text:
                notify(
                    f"{self.source}: {first!r} and {text!r} count as different values of "
                    f"{name!r}. If they are one, spell it so."
                )
                return

    def numbers(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the column's numbers (NaN if missing), and a mask of the non-numeric cells."""
        column = self.column(name)
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            if self.missing - MISSING:  # the user's list may hold a number, such as -999
                numbers = np.where(self.factorize(name)[0] < 0, np.nan, numbers)
            return numbers, np.isinf(numbers)
        codes, names = self.factorize(name)
        numbers = np.append(numerals.parse(names, self._decimal_mark(name, names)), np.nan)[codes]
        return numbers, ~np.isfinite(numbers) & (codes >= 0)

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark of the columns of text that show one, if they agree."""
        texts = (cells.tolist() for _, cells in self.frame.items() if cells.dtype.kind in "OU")
        marks = {numerals.shown_mark(map(str, cells)) for cells in texts} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _decimal_mark(self, name: str, texts: list[str]) -> str:
        """Choose a column's mark. A possible decimal mark is never dropped in silence."""
        mark = numerals.shown_mark(texts) or self.decimal
        examples = {each[1]: each[0] for each in map(numerals.AMBIGUOUS.fullmatch, texts) if each}
        if self.decimal or not examples:
            return mark or "."
        is_usual = "," not in examples and self.delimiter != ";"
        mark = mark or self.shown_mark or ("." if is_usual else None)
        if text := next((examples[each] for each in sorted(examples) if each != mark), None):
            place = f"{self.location(self.texts(name).index(text))}: the mark in {text!r}"
            if mark is None:
                raise UserError(
                    f'{place} may separate decimals or thousands. Set decimal = "." or '
                    'decimal = ",".'
                )
            notify(
                f"{place} was taken to separate thousands, since other cells have the decimal mark "
                f'"{mark}". Set decimal = "{mark}" to confirm, or give the other mark.'
            )
        return mark or "."


def clean_name(name: object) -> str:
    return unicodedata.normalize("NFC", str(name).strip())


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{source}: has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer, or "
            "check that each row is an instance."
        )
    what = f"{source}: a table of {rows:,} rows and {columns:,} columns"
    require_memory(rows * columns * _BYTES_PER_CELL, what, "Use fewer rows or columns.")


def simplify_spelling(name: str) -> str:
    """Remove differences in case, character width, a final full stop and leading zeros."""
    text = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
    return text.lstrip("0") or "0" if text.isdecimal() else text


def recode(codes: Codes, names: list[str], known: list[str], unseen: int = -1) -> Codes:
    """Convert indices into `names` to indices into `known`. Missing values (-1) stay missing."""
    indices = {name: index for index, name in enumerate(known)}
    return np.array([*(indices.get(name, unseen) for name in names), -1], np.intp)[codes]
