"""Find out what each column of a training table holds. No label is read."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.tasks.columns.dates import Date, Duration
from metaopt.tasks.columns.fields import FEW_VALUES, Category, Field, Number
from metaopt.tasks.columns.strings import SAMPLE, Items, Quantity, Text
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import Distinct

Names = str | Iterable[str]

IDENTIFIER = "left out as an identifier"
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)\.?)|.*[a-z](Id|ID)")
_SERIAL_NAME = re.compile(
    r".+[\W_]([Nn][or]|(?i:num|number))\.?"  # "case no", but not the gas NO
    r"|(?i:(patient|subject|user|customer|case|order|record|sample|row|item)(id|no|nr|num))"
)
_MEASURE = re.compile(r".*\d[.,:]\d|\W{0,3}\d+( ?- ?\d{1,4})? ?\D{0,12}$")  # 5.2, 9:30 or 5-9 kg
_WORD = re.compile(r"\b[^\W\d]{2,}\b")
_UNIQUE_SHARE = 0.9
_MIN_COUNT = 10  # values; with fewer, any pattern may be chance
_C45_GAP = 1e-5


@dataclass(frozen=True)
class ColumnOptions:
    """The options of `Table` and `OwnPairs` that name columns."""

    features: Names | None = None
    ignore: Names = ()
    nominal: Names = ()
    text: Names = ()
    dates: Names | Mapping[str, str] = ()


@dataclass(frozen=True)
class Survey:
    """A field for each column that may be a feature, and the reason for each that is none."""

    fields: Mapping[str, Field]
    left_out: Mapping[str, str]

    @classmethod
    def of(cls, sheet: Sheet, roles: Mapping[str, str], options: ColumnOptions) -> "Survey":
        """`roles` says what the columns with another job are, such as the label."""
        ignore, nominal, text, dates = (
            _names(sheet, each)
            for each in (options.ignore, options.nominal, options.text, options.dates)
        )
        is_listed = options.features is not None
        wanted = sheet.columns if options.features is None else _names(sheet, options.features)
        if is_listed and (taken := [name for name in wanted if name in roles]):
            raise UserError(f"the column {taken[0]!r} is {roles[taken[0]]}, so it is no feature.")
        given = (
            options.dates.values() if isinstance(options.dates, Mapping) else [None] * len(dates)
        )
        formats = dict(zip(dates, given, strict=True))
        fields: dict[str, Field] = {}
        left_out = dict.fromkeys({*sheet.columns} - {*wanted} | {*ignore}, "ignored") | {**roles}
        for name in (name for name in wanted if name not in left_out):
            if name in text:
                fields[name] = Text.of(sheet, name, sheet.distinct(name), has_words=True)
            elif name in dates:
                fields[name] = named_date(sheet, name, formats[name])
            else:
                fields[name], is_id = _field(sheet, name, name in nominal)
                if is_id and not is_listed:
                    left_out[name] = IDENTIFIER
        return cls(fields, left_out)

    @property
    def used(self) -> list[Field]:
        return [field for name, field in self.fields.items() if name not in self.left_out]

    def without(self, name: str, reason: str) -> "Survey":
        return replace(self, left_out={**self.left_out, name: reason})

    def with_ids(self, names: Collection[str]) -> "Survey":
        """Use those of the supposed identifiers that are among `names`."""
        kept = {k: v for k, v in self.left_out.items() if not (v == IDENTIFIER and k in names)}
        return self if kept == self.left_out else replace(self, left_out=kept)

    def report(self, order: Sequence[str]) -> dict[str, str]:
        return {name: self.left_out.get(name) or self.fields[name].description for name in order}


def named_date(sheet: Sheet, name: str, form: str | None) -> Date:
    try:
        date = Date.of(sheet, name, form, is_named=True)
    except (ValueError, re.error) as error:
        raise UserError(f"{form!r} is no format of dates: {error}") from error
    if date is None:
        raise UserError(
            f"{sheet.source}: no cell of {name!r} can be read as a date. Give its format under "
            f'dates, as in {{"{name}" = "%d/%m/%Y"}}.'
        )
    return date


def _names(sheet: Sheet, names: Names) -> list[str]:
    given = [names] if isinstance(names, str) else map(str, names)
    return list(dict.fromkeys(sheet.column(name).name for name in given))


def _field(sheet: Sheet, name: str, is_nominal: bool) -> tuple[Field, bool]:
    """Return the field, and whether it identifies the rows."""
    dtype = sheet.column(name).dtype
    is_declared = is_nominal or isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b"
    if dtype.kind in "mM" and not is_declared:
        timed = Duration.of(sheet, name) if dtype.kind == "m" else _date(sheet, name)
        return timed or Number(name, is_empty=True), False
    if not is_declared and (numbers := sheet.only_numbers(name)) is not None:
        whole = whole_values(numbers)
        is_code = ID_NAME.fullmatch(name) and len(whole) > min(2 * _MIN_COUNT, len(numbers) / 2)
        if not is_code or len(whole) > _UNIQUE_SHARE * len(numbers):
            return _number(sheet, name, numbers), bool(is_code) or _is_serial(name, whole, numbers)
        is_nominal = True
    found = sheet.distinct(name)
    is_plain = is_declared and (
        len(found.texts) <= FEW_VALUES or sheet.only_numbers(name) is not None
    )
    if is_nominal or is_plain or not found.texts:
        field = _category(sheet, name, found)
    else:
        field = _strings(sheet, name, found)
    is_unique = len(found.texts) > max(_UNIQUE_SHARE * len(sheet), _MIN_COUNT - 1)
    return field, is_unique and _names_rows(field, found)


def _date(sheet: Sheet, name: str) -> Date | None:
    return Date.of(sheet, name, None, is_named=False)


def _number(sheet: Sheet, name: str, numbers: Floats) -> Number:
    is_text = sheet.column(name).dtype.kind not in "iuf"
    values = np.unique(numbers[:: len(numbers) // 100_000 + 1])
    values = values[np.isfinite(values)]
    gaps = np.diff(values)
    gaps = gaps[gaps > 1e-12 * np.abs(values[1:])]  # the others are rounding errors
    runs = np.diff(np.flatnonzero(np.r_[True, gaps > _C45_GAP, True])) - 1
    is_tiny = runs.max() > len(gaps) / 2 and np.ptp(values) < 0.1
    return Number(
        name,
        sheet.mark_in(name) if is_text else None,
        min(int(np.ceil(-np.log10(np.median(gaps)))), 300) if is_tiny else 0,
        is_empty=bool(np.isnan(numbers).all()),
        is_parsed=not is_text or sheet.is_untyped(name),
    )


def _category(sheet: Sheet, name: str, found: Distinct) -> Field:
    if len(found.texts) > FEW_VALUES:
        return Text.of(sheet, name, found, has_words=False)
    sheet.warn_of_spellings(name)
    values = tuple(sheet.categories(name))
    is_plain = sheet.column(name).dtype.kind == "b" or sheet.is_untyped(name)
    return Category(name, values, is_parsed=is_plain and set(values) <= {"true", "false"})


def _strings(sheet: Sheet, name: str, found: Distinct) -> Field:
    if timed := _date(sheet, name) or Duration.of(sheet, name):
        return timed
    if ID_NAME.fullmatch(name):
        return _category(sheet, name, found)
    has_brackets = found.texts[0].startswith("[")
    if (
        special := (has_brackets and Items.of(name, found))
        or Quantity.of(sheet, name, found)
        or Items.of(name, found)
    ):
        return special
    is_prose = len(found.texts) > len(sheet) / 2 and _is_prose(found)
    if len(found.texts) <= FEW_VALUES and not is_prose:
        return _category(sheet, name, found)
    return Text.of(sheet, name, found, has_words=True)


def _names_rows(field: Field, found: Distinct) -> bool:
    """Whether values that hardly repeat are identifiers, rather than words or measurements."""
    if isinstance(field, Date | Duration | Items):
        return False
    sample = found.sample(SAMPLE)
    if isinstance(field, Quantity):
        return bool(np.mean([bool(_MEASURE.match(text)) for text in sample]) < 0.5)
    if not (isinstance(field, Text) and field.has_words):
        return True
    have_digits = np.mean([any(map(str.isdigit, text)) for text in sample]) > 0.5
    return bool(have_digits) and not _is_prose(found)


def _is_prose(found: Distinct) -> bool:
    sample = [text[:200] for text in found.sample(SAMPLE)]
    return bool(np.mean([" " in t and len(_WORD.findall(t)) > 0 for t in sample]) > 0.5)


def _is_serial(name: str, whole: Floats, numbers: Floats) -> bool:
    """Whether the numbers count the rows, of which a split has only some, or are named so."""
    if len(whole) < len(numbers):
        return False
    return bool((whole.min() >= 0 and whole.max() < 2 * len(whole)) or _SERIAL_NAME.fullmatch(name))


def whole_values(cells: Floats) -> Floats:
    """Return the distinct values in order of appearance, or none if they cannot be identifiers."""
    known = cells[np.isfinite(cells)]
    if not np.array_equal(known, known.round()):
        return known[:0]
    values = pd.unique(known)
    return np.asarray(values[:0] if len(values) < _MIN_COUNT else values)
