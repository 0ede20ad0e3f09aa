"""Dates and durations. pandas parses them, in formats that are fixed in training."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError, notify
from metaopt.learners import Column
from metaopt.tasks.columns.fields import Field
from metaopt.tasks.sheets import Sheet, numerals
from metaopt.tasks.sheets.sheet import Distinct

Times = NDArray[np.datetime64]  # as a clock in the field's zone shows them

_UNIT = "datetime64[us]"
_DAY = np.timedelta64(1, "D")
_ISO = "ISO8601"
_OFFSET = r"(?P<time>:\d\d(?:\.\d+)?) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_ORDINAL = r"(\d)(?:st|nd|rd|th)\b"
_DAY_AND_MONTH = re.compile(r"\d\d?([-/ ])\d\d?\1\d\d")
_SHORT_YEAR = re.compile(
    r"^((?:\d\d?\W+(?:\d\d?|[A-Za-z]+)|[A-Za-z]+(?:\W+\d\d?)?)\W+)(\d\d)(?=$| )"
)
_DURATION = re.compile(r".*(\d:\d\d:\d|\d ?(days?|hours?|hrs?|min|sec|[hs]\b))|-?P(\d+DT|T\d)")
_BARE_NUMBER = re.compile(r"[-+]?[\d.,]+")
_READABLE_SHARE = 0.9
_SAMPLE = 200
_GUESSES = 12
_UNKNOWN_UNIT = "a bare number, such as a spreadsheet's, does not say what it counts"
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def _since(times: Times, start: str) -> Floats:
    """The days since the start of the year ("Y"), month ("M") or day ("D")."""
    return np.asarray((times - times.astype(f"datetime64[{start}]")) / _DAY)


def _days(times: Times) -> Floats:
    return np.asarray((times - np.datetime64(0, "us")) / _DAY)


_PARTS: dict[str, Callable[[Times], Floats]] = {
    "day of year": lambda times: np.floor(_since(times, "Y")) + 1,
    "day of month": lambda times: np.floor(_since(times, "M")) + 1,
    "weekday": lambda times: (np.floor(_days(times)) + 3) % 7,
    "hour": lambda times: 24 * _since(times, "D"),
    "sine of year": lambda times: np.sin(2 * np.pi * _since(times, "Y") / 365.25),
    "cosine of year": lambda times: np.cos(2 * np.pi * _since(times, "Y") / 365.25),
    "sine of day": lambda times: np.sin(2 * np.pi * _since(times, "D")),
    "cosine of day": lambda times: np.cos(2 * np.pi * _since(times, "D")),
}


@dataclass(frozen=True, eq=False)
class Date(Field):
    kind = "date"
    is_ordered = True

    formats: tuple[str, ...] = ()  # besides ISO 8601, which is always read
    zone: str | None = None
    origin: str = "1970-01-01"
    parts: tuple[str, ...] = ()
    has_strays: bool = False  # training had cells that are no dates
    stray_shapes: tuple[str, ...] = ()  # cells like those are missing, rather than in a new format

    @classmethod
    def of(cls, sheet: Sheet, name: str, given: str | None, *, is_named: bool) -> "Date | None":
        """None if it holds no dates. `is_named` means that the user says it does."""
        column = sheet.column(name)
        if column.dtype.kind == "M":
            date = cls(name, zone=_zone_name(pd.DatetimeIndex(column).tz), is_parsed=True)
            times = date.times(sheet)
        else:
            found = sheet.distinct(name)
            formats = (given,) if given else _formats(sheet, name, found, is_named)
            if formats is None:
                return None
            walls, offsets = _split_offsets(found.texts)
            times = _parse(walls, formats)
            usual = Counter(filter(None, offsets)).most_common(1)
            shapes = tuple(sorted(set(map(_shape, walls[np.isnat(times)]))))
            zone = usual[0][0] if usual else None
            date = cls(name, formats, zone, has_strays=bool(shapes), stray_shapes=shapes)
            times = date._in_zone(times, offsets)
        if not len(known := times[~np.isnat(times)]):
            return None
        span = (known.max() - known.min()) / _DAY
        parts = [part for part, find in _PARTS.items() if np.ptp(find(known)) > 1e-9]
        parts = [part for part in parts if span > 365 or not part.endswith("of year")]
        return replace(date, origin=str(known.min().astype("datetime64[D]")), parts=tuple(parts))

    @property
    def columns(self) -> list[Column]:
        parts = [self.derived(p, _WEEKDAYS if p == "weekday" else None) for p in self.parts]
        return [self.derived(f"days since {self.origin}"), *parts]

    @property
    def description(self) -> str:
        return ", ".join(filter(None, (self.kind, *self.formats, self.zone)))

    def encode(self, sheet: Sheet) -> Floats:
        times = self.times(sheet)
        days = (times - np.datetime64(self.origin)) / _DAY
        return np.column_stack([days, *(_PARTS[part](times) for part in self.parts)])

    def keys(self, sheet: Sheet) -> Floats:
        return _days(self.times(sheet))

    def cells(self, sheet: Sheet) -> Any:
        column = sheet.column(self.name)
        if not self.is_parsed:
            return super().cells(sheet)
        if column.dtype.kind == "M" and _zone_name(pd.DatetimeIndex(column).tz) == self.zone:
            return column
        times = pd.DatetimeIndex(self.times(sheet))
        return times.tz_localize(self.zone, np.ones(len(times), bool), "shift_forward")

    def times(self, sheet: Sheet) -> Times:
        """A time without a zone is taken to be in the field's."""
        if (column := sheet.column(self.name)).dtype.kind == "M":
            return self._on_clock(pd.DatetimeIndex(column))
        found = sheet.distinct(self.name)
        walls, offsets = _split_offsets(found.texts)
        times = _parse(walls, self.formats)
        unread = np.flatnonzero(np.isnat(times)).tolist()
        if strays := [place for place in unread if _shape(walls[place]) not in self.stray_shapes]:
            times[strays] = self._strays(sheet, walls, strays)
        times = np.append(self._in_zone(times, offsets), np.datetime64("NaT", "us"))[found.codes]
        if not self.has_strays:
            self.warn_of_unreadable(sheet, np.isnat(times) & (found.codes >= 0), "a date")
        return times

    def _in_zone(self, times: Times, offsets: NDArray[Any]) -> Times:
        if self.zone and (is_zoned := offsets != "").any():
            codes, zones = pd.factorize(offsets[is_zoned])
            shifts = pd.to_timedelta([pd.Timestamp(0, tz=zone).utcoffset() for zone in zones])
            instants = pd.DatetimeIndex(times[is_zoned] - shifts.to_numpy()[codes], tz="UTC")
            times[is_zoned] = self._on_clock(instants)
        return times

    def _on_clock(self, times: pd.DatetimeIndex) -> Times:
        if times.tz is not None:
            times = (times.tz_convert(self.zone) if self.zone else times).tz_localize(None)
        return np.asarray(times.to_numpy(_UNIT))

    def _strays(self, sheet: Sheet, walls: NDArray[Any], strays: list[int]) -> Times:
        """Read dates in a new format one by one, unless their day could be their month.

        With dots, the day comes first.
        """
        forms = " or ".join(dict.fromkeys(["%Y-%m-%d", *self.formats]))
        for place in strays:
            if _DAY_AND_MONTH.match(walls[place]):
                raise _refusal(self, sheet, place, forms, "its day could be taken for its month")
            if _is_count(walls[place]):
                raise _refusal(self, sheet, place, forms, _UNKNOWN_UNIT)
        guesses = [(text, _guess(text)) for text in walls[strays]]
        return np.concatenate([_parse([text], [_swapped(form or _ISO)]) for text, form in guesses])


@dataclass(frozen=True, eq=False)
class Duration(Field):
    kind = "duration"
    is_ordered = True

    @classmethod
    def of(cls, sheet: Sheet, name: str) -> "Duration | None":
        if sheet.column(name).dtype.kind == "m":
            return cls(name, is_parsed=True)
        texts = sheet.distinct(name).texts
        if all(map(_DURATION.match, texts[:_SAMPLE])) and _durations(texts).notna().all():
            return cls(name)
        return None

    @property
    def columns(self) -> list[Column]:
        return [self.derived("seconds")]

    def encode(self, sheet: Sheet) -> Floats:
        return np.asarray(self._spans(sheet).total_seconds(), float)[:, np.newaxis]

    def cells(self, sheet: Sheet) -> Any:
        return self._spans(sheet) if self.is_parsed else super().cells(sheet)

    def _spans(self, sheet: Sheet) -> pd.TimedeltaIndex:
        if (column := sheet.column(self.name)).dtype.kind == "m":
            return pd.TimedeltaIndex(column)
        found = sheet.distinct(self.name)
        spans = _durations([*found.texts, ""])
        for place in np.flatnonzero(spans[:-1].isna()).tolist():
            if _is_count(found.texts[place]):
                raise _refusal(self, sheet, place, "1:30:00 or 90 min", _UNKNOWN_UNIT)
        spans = spans[found.codes]
        self.warn_of_unreadable(sheet, spans.isna() & (found.codes >= 0), "a duration")
        return spans


def _refusal(field: Field, sheet: Sheet, place: int, forms: str, reason: str) -> UserError:
    """The error for the distinct text at `place`, which would otherwise be misread or lost."""
    found = sheet.distinct(field.name)
    return UserError(
        f"{sheet.location((found.codes == place).argmax())}: {field.name!r} is "
        f"{found.texts[place]!r}, and the model reads {forms}. Write it so: {reason}."
    )


def _is_count(text: str) -> bool:
    """Whether it counts days or seconds, as a spreadsheet does. 0 and -1 stand for no value."""
    return bool(numerals.parse([text.replace(",", ".")], ".")[0] > 0)


def _shape(text: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "0", text[:50]))


def _zone_name(zone: Any) -> str | None:
    """A name that pandas reads back: that of the zone, or else its offset."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return str(name or pd.Timestamp("2020-01-01", tz=zone).isoformat()[-6:])


def _durations(texts: list[str]) -> pd.TimedeltaIndex:
    """A bare number has no unit, and pandas would take it for nanoseconds."""
    with warnings.catch_warnings(action="ignore"):
        with_units = [None if _BARE_NUMBER.fullmatch(text) else text for text in texts]
        return pd.to_timedelta(with_units, errors="coerce")


def _formats(sheet: Sheet, name: str, found: Distinct, is_named: bool) -> tuple[str, ...] | None:
    """Return the formats that read nearly all cells, with the day and the month in one order."""
    texts = found.sample(_SAMPLE)
    if not is_named and np.mean([_may_be_date(text) for text in texts]) < 0.5:
        return None
    texts = [text for text in texts if any(map(str.isdigit, text))]
    sample, walls = _split_offsets(texts)[0], _split_offsets(found.texts)[0]
    month_first: list[str] = []
    for _ in range(_GUESSES):
        unread = np.isnat(_parse(sample, [*month_first, *map(_swapped, month_first)]))
        if not len(sample := sample[unread]):
            break
        month_first += filter(None, [_guess(sample[0])])
        sample = sample[1:]
    choices = list(dict.fromkeys([tuple(month_first), tuple(map(_swapped, month_first))]))
    if any("%m.%d" in each for each in month_first):
        choices.reverse()
    readings = [_parse(walls, each) for each in choices]
    # A word such as "unknown" only stands for a missing date.
    sizes = found.sizes * np.asarray(pc.match_substring_regex(pa.array(walls, pa.string()), r"\d"))
    shares = [sizes[~np.isnat(each)].sum() / max(sizes.sum(), 1) for each in readings]
    if max(shares) < (1e-9 if is_named else _READABLE_SHARE):
        return None
    if len(shares) > 1 and shares[0] == shares[1] and "%d.%m" not in choices[0][0]:
        notify(
            f"{sheet.source}: no date in {name!r} shows whether the day or the month comes first. "
            f"They are read as {choices[0][0]}. If that is wrong, give the format under dates, as "
            f'in {{"{name}" = "{choices[1][0]}"}}.'
        )
    return tuple(dict.fromkeys(choices[int(np.argmax(shares))]))


def _may_be_date(text: str) -> bool:
    return (
        5 < len(text) < 50 and any(map(str.isdigit, text)) and not re.fullmatch(r"\d+\.?\d*", text)
    )


def _guess(text: str) -> str | None:
    """A format with a year and a month. A month in digits comes before the day."""
    spelled_out = text if re.search(r"\d{4}", text) else _SHORT_YEAR.sub(r"\g<1>20\2", text)
    with warnings.catch_warnings(action="ignore"):
        found = guess_datetime_format(spelled_out) or ""
    if "%Y" not in found or not re.search("%[mbB]", found) or "%z" in found:
        return None
    found = _swapped(found) if re.search(r"%d\W+%m", found) else found
    return found if spelled_out == text else found.replace("%Y", "%y")


def _swapped(form: str) -> str:
    return form if form.startswith("%Y") else re.sub(r"(%[dm])(\W+)(%[dm])", r"\3\2\1", form)


def _split_offsets(texts: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each text without its offset from UTC, and that offset as "+01:00" or ""."""
    cells = pa.array(texts, pa.large_string())
    zones = pc.fill_null(pc.struct_field(pc.extract_regex(cells, _OFFSET), "zone"), "")
    codes, names = pd.factorize(zones.to_numpy(zero_copy_only=False))
    offsets = [re.sub(r"\D", "", name).ljust(4, "0") for name in names]
    spelled = [
        name and f"{'-' if name[0] == '-' else '+'}{digits[:2]}:{digits[2:]}"
        for name, digits in zip(names, offsets, strict=True)
    ]
    for pattern in (_OFFSET, _ORDINAL):
        cells = pc.replace_substring_regex(cells, pattern, r"\1")
    return cells.to_numpy(zero_copy_only=False), np.array(spelled, object)[codes]


def _parse(texts: Any, formats: Sequence[str]) -> Times:
    texts, times = np.asarray(texts, object), np.full(len(texts), "NaT", _UNIT)
    for form in (*formats, _ISO):
        if (unread := np.isnat(times)).any():
            found = pd.to_datetime(texts[unread], format=form, errors="coerce", utc=True)
            times[unread] = found.tz_localize(None).to_numpy(_UNIT)
    return times
