"""`Sheet`: a table of untyped cells that remembers the file and line of each row."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metaopt._utils.formatting import canonical_text
from metaopt._utils.memory import require_memory
from metaopt.errors import UserError, notify, unknown_name
from metaopt.tasks.sheets import numerals

Codes = NDArray[np.intp]
Method = TypeVar("Method", bound=Callable[..., Any])
TEXT = "string[pyarrow]"  # far smaller than Python's strings

# "None" and "none" are ordinary values, such as a kind of contact lens.
MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"]
)
MAX_COLUMNS = 100_000
_MANY_ROWS = 200  # from which Arrow is quicker than Python
_SAMPLE = 1000  # cells that show a column's decimal mark
_MANY_NUMBERS = 10  # with three digits after a comma, which are then no decimals
_BYTES_PER_CELL = 32  # while a table is read and encoded
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")  # a spreadsheet's 1.23457E+15


def _remembered(method: Method) -> Method:
    """Keep a sheet's results, which callers must not change, until `forget`."""

    @wraps(method)
    def remembering(sheet: "Sheet", *arguments: Any) -> Any:
        known, key = vars(sheet).setdefault("_remembered", {}), (method, *arguments)
        if key not in known:
            known[key] = method(sheet, *arguments)
        return known[key]

    return cast(Method, remembering)


@dataclass(frozen=True, eq=False, repr=False)
class Distinct:
    """A column as its distinct texts, and each row's place among them (-1 if it is missing)."""

    codes: Codes
    texts: list[str]

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def by_row(self, values: Sequence[Any] | NDArray[Any], fill: float = np.nan) -> NDArray[Any]:
        """Give each row what `values` has for its text, or `fill` if it has none."""
        table = np.asarray(values, np.float32 if getattr(values, "dtype", "") == "f4" else float)
        return np.concatenate([table, np.full((1, *table.shape[1:]), fill, table.dtype)])[
            self.codes
        ]

    def sample(self, size: int) -> list[str]:
        """The texts of some rows, the same on every call."""
        codes = self.codes[self.codes >= 0]
        if len(codes) > size:
            codes = np.random.default_rng(0).choice(codes, size, replace=False)
        return [self.texts[code] for code in codes.tolist()]

    def within(self, characters: int, longest: int) -> Codes:
        """The places of random texts that have so many characters, each cut to `longest`."""
        lengths = np.minimum([len(text) for text in self.texts], longest)
        order = np.random.default_rng(0).permutation(len(lengths))
        return np.sort(order[lengths[order].cumsum() <= characters])

    def of_rows(self, rows: NDArray[Any]) -> "Distinct":
        return Distinct(self.codes[rows], self.texts).compact()

    def compact(self) -> "Distinct":
        """Without the texts that no row has."""
        used = np.flatnonzero(self.sizes)
        places = np.full(len(self.texts) + 1, -1)
        places[used] = np.arange(len(used))
        return Distinct(places[self.codes], [self.texts[place] for place in used.tolist()])


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """A user's table, with its source and format for error messages and for writing responses."""

    frame: pd.DataFrame  # for a text file, indexed by line number
    source: str = "the data frame"
    suffix: str = ".csv"
    delimiter: str = ","
    decimal: str | None = None  # the mark that the user gave
    index_unit: str = "row"  # empty if the index holds the file too, as for several files
    missing: frozenset[str] = MISSING  # the texts that stand for no value
    weights: NDArray[np.float64] | None = None  # of the rows

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> list[str]:
        return list(self.frame.columns.tolist())

    @property
    def is_text_file(self) -> bool:
        return self.index_unit != "row" and self.suffix != ".parquet"

    @property
    def has_own_missing(self) -> bool:
        return self.missing != MISSING

    def is_untyped(self, name: str) -> bool:
        """Whether the column comes from a text file, which does not say what it holds."""
        return self.index_unit != "row" and bool(self.column(name).dtype == TEXT)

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
        return (
            f"{self.source}, {self.index_unit} {label}"
            if self.index_unit
            else f"{label[0]} {label[1]}"
        )

    def column(self, name: str) -> pd.Series:
        if not isinstance(name, str):
            raise UserError(
                f"{self.source}: a column is given by its name in quotes, not by a value of the "
                f"type {type(name).__name__}. Put it in the table, and name it."
            )
        return self._column(name)

    @_remembered
    def _column(self, name: str) -> pd.Series:
        """If no column has the name, one may that differs in case or surrounding spaces."""
        if name in self.frame.columns:
            return self.frame[name]
        similar = [each for each in self.columns if each.casefold() == clean_name(name).casefold()]
        similar = [each for each in similar if each == clean_name(name)] or similar
        if len(similar) != 1:
            raise UserError(f"{self.source}: {unknown_name('column', name, self.columns)}")
        return self.frame[similar[0]]

    def forget(self) -> None:
        """Free what was computed from the cells."""
        vars(self).pop("_remembered", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_remembered"}

    def texts(self, name: str) -> list[str]:
        return [canonical_text(cell) for cell in self.column(name).tolist()]

    def distinct(self, name: str, keep: Collection[str] = ()) -> Distinct:
        """The texts in `keep` are values even if they would otherwise be missing, as "NA" is."""
        return self._distinct(name, self.missing.difference(keep))

    @_remembered
    def _distinct(self, name: str, missing: frozenset[str]) -> Distinct:
        column = self.column(name)
        try:
            codes, values = pd.factorize(column.array)
        except (TypeError, NotImplementedError):  # lists and other containers
            codes, values = pd.factorize(np.array(list(map(_as_written, column)), object))
        places: dict[str, int] = {}
        texts = map(canonical_text, values.tolist())
        merged = [-1 if t in missing else places.setdefault(t, len(places)) for t in texts]
        return Distinct(np.array([*merged, -1], np.intp)[codes], list(places))

    def factorize(self, name: str, keep: Collection[str] = ()) -> tuple[Codes, list[str]]:
        """Return each row's code (-1 if missing), and the column's sorted distinct values."""
        found = self.distinct(name, keep)
        names = sorted(found.texts)
        return recode(found.codes, found.texts, names), names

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

    def groups(self, name: str) -> Codes:
        """Number the column's values. A row without one is a group of its own."""
        codes, names = self.factorize(name, self.missing - {""})
        return np.where(codes < 0, len(names) + np.cumsum(codes < 0) - 1, codes)

    def advice_on_missing(self, name: str, rows: NDArray[np.bool_]) -> str:
        """Say how to keep a word that was taken for a missing value in these rows, if one was."""
        words = set(map(canonical_text, self.column(name)[rows].dropna().unique())) - {"", "?"}
        return f' If {min(words)!r} is a value, set missing = ["?"].' if words else ""

    def warn_of_spellings(self, name: str) -> None:
        """Warn if two values are probably different spellings of one value."""
        spellings: dict[str, str] = {}
        for text in sorted(self.distinct(name).texts):
            if (first := spellings.setdefault(simplify_spelling(text), text)) != text:
                notify(
                    f"{self.source}: {first!r} and {text!r} count as different values of "
                    f"{name!r}. If they are one, spell it so."
                )
                return

    def numbers(
        self, name: str, usual: str | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the column's numbers (NaN if missing), and a mask of the other cells.

        `usual` is the decimal mark to assume if the cells do not show one.
        """
        column = self.column(name)
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            if self.missing - MISSING:  # the user's list may hold a number, such as -999
                numbers = np.where(self.distinct(name).codes < 0, np.nan, numbers)
            return numbers, np.isinf(numbers)
        return self._parsed(name, self.mark_in(name, usual) or ".")

    @_remembered
    def _parsed(self, name: str, mark: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        if len(self) > _MANY_ROWS and self.missing <= MISSING:
            with suppress(pa.ArrowInvalid):
                return self._plain_numbers(name, mark)
        found = self.distinct(name)
        numbers = found.by_row(numerals.parse(found.texts, mark))
        numbers[found.by_row([t.lower().lstrip("+-") == "inf" for t in found.texts]) == 1] = np.inf
        return numbers, ~np.isfinite(numbers) & (found.codes >= 0)

    def only_numbers(self, name: str) -> NDArray[np.float64] | None:
        """Return the column's numbers, or None if it has other cells than those and infinity."""
        if self.column(name).dtype.kind not in "iuf":
            first = map(canonical_text, self.column(name).iloc[:_SAMPLE:20].dropna().tolist())
            if not all(
                t in self.missing or "inf" in t.lower() or numerals.is_number(t) for t in first
            ):
                return None
        numbers, invalid = self.numbers(name)
        return None if np.isnan(numbers[invalid]).any() else numbers

    def mark_in(self, name: str, usual: str | None = None) -> str | None:
        """The column's decimal mark, if it matters. A possible one is never dropped in silence."""
        if not (texts := self._marked(name)):
            return None
        mark = numerals.shown_mark(texts) or self.decimal
        examples = {each[1]: each[0] for each in map(numerals.AMBIGUOUS.fullmatch, texts) if each}
        if mark or not examples:
            return mark or usual
        if usual:
            return (self.shown_mark if self.delimiter == ";" else None) or usual
        if "," not in examples and self.delimiter != ";" and self.shown_mark != ",":
            return "."
        found, text = max(examples.items())
        other = "." if found == "," else ","
        if numerals.is_money(text):
            return other
        place = f"{self.location(self.texts(name).index(text))}: the mark in {text!r}"
        is_grouped = len(set(texts)) >= _MANY_NUMBERS and self.delimiter != ";"
        if not (mark := self.shown_mark or (other if is_grouped else None)):
            raise UserError(
                f'{place} may separate decimals or thousands. Set decimal = "." or decimal = ",".'
            )
        if mark != found:
            notify(
                f'{place} was taken to separate thousands. Set decimal = "{mark}" to confirm, or '
                "give the other mark."
            )
        return mark

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark of the columns of text that show one, if they agree."""
        names = (name for name, cells in self.frame.items() if cells.dtype.kind in "OU")
        marks = {numerals.shown_mark(self._marked(name)) for name in names} - {None}
        return marks.pop() if len(marks) == 1 else None

    @_remembered
    def _marked(self, name: str) -> list[str]:
        """Some cells with a point, and some with a comma."""
        if len(self) <= _MANY_ROWS or not isinstance(self.column(name).dtype, pd.StringDtype):
            return [text for text in self.distinct(name).texts if "." in text or "," in text]
        cells = pa.array(self.column(name).array)
        places = (pc.indices_nonzero(pc.match_substring(cells, mark)).to_numpy() for mark in ".,")
        some = np.concatenate([each[:: len(each) // _SAMPLE + 1] for each in places])
        return list(map(canonical_text, cells.take(some).to_pylist()))

    def _plain_numbers(self, name: str, mark: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Let Arrow convert many cells at once. It raises if one has a separator or a unit."""
        if not isinstance(self.column(name).dtype, pd.StringDtype):
            raise pa.ArrowInvalid
        cells = pa.array(self.column(name).array)
        cells = pc.if_else(pc.is_in(cells, pa.array(self.missing, cells.type)), None, cells)
        if mark == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", " "), ",", ".")
        numbers = np.array(cells.cast(pa.float64()))
        return numbers, ~np.isfinite(numbers) & np.asarray(cells.is_valid())


def _as_written(cell: object) -> object:
    """A container as the text that a CSV file would have."""
    if isinstance(cell, np.ndarray | tuple | list | set | frozenset):
        items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        return str([each.item() if isinstance(each, np.generic) else each for each in items])
    return str(cell) if isinstance(cell, dict) else cell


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
