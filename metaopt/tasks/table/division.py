"""Find the rows that must not be on both sides of a split, and the order of time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError, warn_of_leak
from metaopt.tasks.columns import Survey
from metaopt.tasks.columns.choice import ID_NAME, named_date, whole_values
from metaopt.tasks.columns.dates import Date, Duration
from metaopt.tasks.columns.fields import Field
from metaopt.tasks.columns.strings import Items, Text
from metaopt.tasks.leakage_checks import row_hashes
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import Codes

Option = str | Literal[False] | None  # a column, none, or whichever the data suggests
Keys = Mapping[str, Floats]  # `Field.keys` of each column

_PERSON_NAME = re.compile(r"patient|subject|participant|person|respondent|speaker", re.IGNORECASE)
_MIN_DATES = 5
_SORTED = 0.99  # the rank correlation of a date with the row's position
_MIN_COUNT = 10  # of groups, and of pairs of rows that chance would make differ
_LARGE_GROUP = 100  # rows; such values are kinds of things, unless the column is named as an id
_MAX_PAIRS = 5000
_MIN_RELATED, _MIN_COPIES = 0.1, 0.04  # shares of the rows, and of any class
_ONE_LABEL, _ALIKE_LABELS, _NEAR_COPIES = 0.95, 0.55, 0.4
_ATTRIBUTES = 0.3  # of the columns may describe a group, as its city does a brewery
_RARE = 0.3  # the number of rows that would equal a row by chance
_LONG_TEXT = 30  # characters, which are never equal by chance


@dataclass(frozen=True, eq=False)
class Division:
    """`together` numbers the sets of rows that stay in one fold. Most rows are alone in theirs."""

    together: Codes
    groups: str | None = None
    time: str | None = None
    times: Floats | None = None
    reason: str = ""

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        survey: Survey,
        keys: Keys,
        truth: NDArray[Any],
        groups: Option,
        time: Option,
    ) -> "Division":
        division = cls(np.arange(len(sheet)))
        if groups:
            why = f"Rows with one {groups!r} stay in one fold."
            division = cls(sheet.ids(groups)[0], groups, reason=why)
        elif groups is None:
            division = _related_rows(sheet, survey, keys, truth) or division
        if time:
            why = f"Each fold is trained on rows before its own, by {time!r}."
            times = _given_times(sheet, survey, time)
            return replace(division, time=time, times=times, reason=why)
        for field in survey.used if time is None and not groups else ():
            if isinstance(field, Date) and _is_sorted(keys[name := field.name]):
                why = f"The rows are sorted by {name!r}, so each fold is trained on earlier ones."
                times = np.nan_to_num(keys[name], nan=-np.inf)  # such rows are never scored
                return replace(division, time=name, times=times, reason=why)
        return division

    def of_rows(self, rows: NDArray[np.bool_]) -> "Division":
        times = None if self.times is None else self.times[rows]
        return replace(
            self, together=np.unique(self.together[rows], return_inverse=True)[1], times=times
        )


def identifies_only(field: Field, sheet: Sheet, keys: Floats) -> bool:
    """Whether a column of groups says nothing else, as a text or an income does."""
    if field.is_ordered:
        return bool(np.nanmax(keys) - np.nanmin(keys) < 2 * len(whole_values(keys)))
    return not any(" " in text for text in sheet.distinct(field.name).sample(100))


def _given_times(sheet: Sheet, survey: Survey, name: str) -> Floats:
    field = survey.fields.get(name)
    if field and field.is_ordered:
        times = field.keys(sheet)
    else:  # it is no feature
        numbers = sheet.only_numbers(name)
        times = named_date(sheet, name, None).keys(sheet) if numbers is None else numbers
    if (unknown := ~np.isfinite(times)).any():
        raise UserError(f"{sheet.location(unknown.argmax())}: {name!r} has no time. Fill it in.")
    if not np.ptp(times):
        raise UserError(f"{sheet.source}: all rows have one {name!r}. Leave out time.")
    return times


def _is_sorted(times: Floats) -> bool:
    known = times[~np.isnan(times)]
    ranks = np.unique(known, return_inverse=True)[1]
    if len(known) < max(0.9 * len(times), _MIN_COUNT) or ranks.max() + 1 < _MIN_DATES:
        return False
    in_order = np.sort(ranks)
    return any(np.corrcoef(each, in_order)[0, 1] > _SORTED for each in (ranks, ranks[::-1]))


def _related_rows(sheet: Sheet, survey: Survey, keys: Keys, truth: NDArray[Any]) -> Division | None:
    """Groups by an identifier, or else copies."""
    features = {field.name: keys[field.name] for field in survey.used}
    hashes = row_hashes(*features.values(), truth)
    likeness = _Likeness(survey, features, truth, hashes)
    found, doubtful = [], []
    for name, field in survey.fields.items():
        if (codes := _identities(field, keys[name])) is None:
            continue
        is_named = bool(ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name))
        if not is_named and codes.max() < max(2 * _MIN_COUNT, len(codes) / _LARGE_GROUP):
            continue
        labels, others, next_labels = likeness.within(field, codes)
        if (labels > _ALIKE_LABELS and others > _NEAR_COPIES) or (is_named and labels > _ONE_LABEL):
            found.append((not is_named, codes.max(), name, codes))
        elif labels > _ONE_LABEL and next_labels <= _ALIKE_LABELS:
            doubtful.append(name)
    if found:
        *_, name, codes = min(found, key=lambda each: each[:2])
        why = f"Rows with one {name!r} give one another away, so they stay in one fold."
        return Division(codes, name, reason=why)
    for name in doubtful[:1]:
        warn_of_leak(
            f"{sheet.source}: rows with one {name!r} nearly always share their label, so scores "
            "hold only for new rows with a known one. If those will have others, name the column "
            "as groups; if not, set groups to false."
        )
    return _copies(sheet, survey, features, truth, hashes)


def _identities(field: Field, keys: Floats) -> Codes | None:
    """Number the values of a column with many, of which some repeat. A missing one is unique."""
    is_measured = field.is_ordered and not len(whole_values(keys))
    if is_measured or isinstance(field, Date | Duration | Items):
        return None
    codes, values = pd.factorize(keys, sort=field.is_ordered)
    sizes = np.bincount(codes + 1)[1:]
    if len(values) < _MIN_COUNT or not 1 < sizes.max() < len(codes) / 5:
        return None
    codes[codes < 0] = len(values) + np.arange(np.count_nonzero(codes < 0))
    return np.asarray(codes)


@dataclass(frozen=True, eq=False)
class _Likeness:
    """Measures how alike the rows with one value are: 0 by chance, and 1 if they are equal."""

    survey: Survey
    features: Keys
    truth: NDArray[Any]
    hashes: NDArray[np.uint64]

    def within(self, field: Field, codes: Codes) -> tuple[float, float, float]:
        """Return the likeness of their labels, of their other features, and to the next labels.

        Those are of the rows with the next value, which are alike too if it is a measurement.
        """
        rng = np.random.default_rng(0)
        rows = rng.choice(len(codes), min(len(codes), 10 * _MAX_PAIRS), replace=False)
        member = np.empty(codes.max() + 1, np.intp)
        member[codes] = np.arange(len(codes))
        member[codes[rows]] = rows
        partners = member[codes[rows]]
        is_pair = self.hashes[rows] != self.hashes[partners]  # copies are kept together anyway
        if is_pair.mean() < _MIN_RELATED:
            return 0.0, 0.0, 0.0
        strangers = rng.permutation(rows)[is_pair][:_MAX_PAIRS]
        rows, partners = rows[is_pair][:_MAX_PAIRS], partners[is_pair][:_MAX_PAIRS]
        if (labels := self._of_labels(rows, partners, strangers)) <= _ALIKE_LABELS:
            return 0.0, 0.0, 0.0
        others = self._of_features(field, rows, partners, strangers)
        if not field.is_ordered:
            return labels, others, 0.0
        with_next = rows, member[np.abs(codes[rows] - 1)], strangers
        return labels, others - self._of_features(field, *with_next), self._of_labels(*with_next)

    def _of_labels(self, *rows: Codes) -> float:
        return _likeness(self.truth[list(rows)], self.truth.dtype.kind == "f") or 0.0

    def _of_features(self, field: Field, *rows: Codes) -> float:
        each = [
            _likeness(keys[list(rows)], self.survey.fields[name].is_ordered)
            for name, keys in self.features.items()
            if name != field.name
        ]
        known = [one for one in each if one is not None] or [0.0]
        varying = [one for one in known if one < 1] or [1.0]
        return float(max(np.mean(varying), np.mean(known) - _ATTRIBUTES))


def _likeness(cells: NDArray[Any], is_ordered: bool) -> float | None:
    """From the cells of some rows, of their partners and of strangers. None if few differ."""
    _, places, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    ranks = (sizes.cumsum() - sizes / 2)[places].reshape(cells.shape)
    gaps = ranks[1:] - ranks[0]
    if np.count_nonzero(gaps[1]) < _MIN_COUNT:
        return None
    near, far = (np.square(gaps) if is_ordered else gaps != 0).sum(axis=1)
    return max(0.0, float(1 - near / far))


def _copies(
    sheet: Sheet, survey: Survey, features: Keys, truth: NDArray[Any], hashes: NDArray[np.uint64]
) -> Division | None:
    """Equal rows are copies if most of them are too rare to meet by chance, and labels agree."""
    if not (is_repeated := _occurrences(hashes) > 1).any():
        return None
    by_chance = _equals_by_chance(features)
    for name in (name for name in features if isinstance(survey.fields[name], Text)):
        found = sheet.distinct(name)
        by_chance *= found.by_row([len(text) < _LONG_TEXT for text in found.texts], 1)
    is_copy = is_repeated & (is_rare := by_chance < _RARE)
    has_twin = _occurrences(row_hashes(*features.values())) > 1
    classes = np.zeros(len(truth), np.intp) if truth.dtype.kind == "f" else truth
    share = np.bincount(classes, is_copy) / np.bincount(classes).clip(1)
    least = max(_MIN_COUNT, 3 * by_chance[is_rare].sum(), has_twin.sum() / 2)
    if is_copy.sum() < least or share.max() < _MIN_COPIES:
        return None
    codes = pd.factorize(np.where(is_copy, hashes, np.arange(len(sheet), dtype=np.uint64)))[0]
    why = f"{len(codes) - codes.max() - 1:,} rows are copies of others, and stay in their fold."
    return Division(codes, reason=why)


def _equals_by_chance(features: Keys) -> Floats:
    """How many rows would equal each row by chance.

    That is at least what independent columns would give. Columns that go together give more, and
    then many rows also differ from it in just one column.
    """

    def terms() -> Iterator[NDArray[np.uint64]]:
        return (row_hashes(keys) * np.uint64(2 * j + 1) for j, keys in enumerate(features.values()))

    whole = reduce(np.add, terms())
    size, equal = len(whole), _occurrences(whole)
    independent, dependent = np.full(size, float(size)), np.zeros(size)
    for term in terms():
        with_value, neighbours = _occurrences(term), _occurrences(whole - term) - equal
        independent *= with_value / size
        odds = (with_value - equal) / np.maximum(size - with_value, 1)
        dependent = np.maximum(dependent, neighbours * odds)
    return np.asarray(np.maximum(independent, dependent))


def _occurrences(hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
    codes = pd.factorize(hashes)[0]
    return np.asarray(np.bincount(codes)[codes])
