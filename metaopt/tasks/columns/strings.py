"""Columns of text that are no plain categories: quantities, lists, prose and many-valued names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners import Column
from metaopt.tasks.columns.fields import FEW_VALUES, OTHER, Field, Lookup
from metaopt.tasks.columns.tokens import MAX_CHARACTERS, Singles, Vocabulary
from metaopt.tasks.columns.units import factors_for, unit_of
from metaopt.tasks.sheets import Sheet, numerals
from metaopt.tasks.sheets.sheet import Distinct

SAMPLE = 2000  # the rows that show what a column holds
NUMBER = re.compile(r"(?:(?<![\w.,])[-−]|(?<![^\W_])(?<!\d[.,]))\d+(?:[.,]\d+)*(?:[eE][-+]?\d+\b)?")
_PLACES = {0: "number", 1: "second number", -1: "last number"}
_ITEM_BREAK = re.compile(r"""[,;|]|(?<=['"])\s+(?=['"])""")
_FEW_NUMBERS = 5  # their order adds nothing to a category
_MIN_ROWS = 5  # with a value or an item, for it to be named
_COMPONENTS = 8
_FIT_CHARACTERS = 1_000_000  # from which the components are found
_VOCABULARY_CHARACTERS = 10_000_000


@dataclass(frozen=True, eq=False)
class Quantity(Field):
    """Numbers among words, such as 5 kg, 10-19, 7+ or <0.1."""

    kind = "quantity"

    places: tuple[int, ...]  # of the numbers to take from a cell
    decimal: str
    forms: tuple[str, ...]  # the cells with # for each number, if they differ in that
    values: tuple[str, ...]  # the whole cells, if they are few
    factors: Sequence[tuple[str, float]]  # by unit

    @classmethod
    def of(cls, sheet: Sheet, name: str, found: Distinct) -> "Quantity | None":
        sample = found.sample(SAMPLE)
        places, decimal = _numbers_in(sample, sheet, 0.1)
        forms = Counter(map(_form, sample))
        usual = sum(count for _, count in forms.most_common(FEW_VALUES // 5))
        is_few = len(found.texts) <= FEW_VALUES
        if 0 not in places or not (is_few or usual > 0.9 * len(sample)):
            return None
        if is_few:
            numbers = _numbers(found.texts, (0,), decimal)
            if len(np.unique(numbers[~np.isnan(numbers)])) <= max(_FEW_NUMBERS, len(numbers) / 2):
                return None
            return cls(
                name, places, decimal, (), tuple(sheet.categories(name)), factors_for(sample)
            )
        every = Counter(map(_form, found.texts[: 50 * SAMPLE])) + forms
        named = sorted(form for form, _ in every.most_common(FEW_VALUES) if len(form) < 30)
        return cls(
            name, places, decimal, tuple(named) if len(every) > 1 else (), (), factors_for(sample)
        )

    @property
    def columns(self) -> list[Column]:
        whole = [Column(self.name, True, self.values)] if self.values else []
        form = [self.derived("form", (*self.forms, OTHER))] if self.forms else []
        return [*whole, *(self.derived(_PLACES[place]) for place in self.places), *form]

    @property
    def description(self) -> str:
        return "numbers among words"

    def encode(self, sheet: Sheet) -> Floats:
        found = sheet.distinct(self.name, self.values)
        numbers = _numbers(found.texts, self.places, self.decimal)
        # 8% is 8 here, as it is among words, or it would be less than <1%.
        whole = numerals.parse((text.replace("%", "") for text in found.texts), self.decimal)
        numbers[:, 0] = np.where(np.isfinite(whole), whole, numbers[:, 0])  # such as (3) or 1 200
        if factors := dict(self.factors):
            sizes = np.array([factors.get(unit_of(text), 1.0) for text in found.texts])
            numbers *= sizes[:, np.newaxis]
        parts = [found.by_row(numbers)]
        if self.values:
            parts.insert(0, self._lookup.codes(found))
        elif self.forms:
            parts.append(self._lookup.codes(Distinct(found.codes, list(map(_form, found.texts)))))
        return np.column_stack(parts)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values or self.forms)


@dataclass(frozen=True, eq=False)
class Items(Field):
    """A list of tags, or a vector of numbers."""

    kind = "list"

    tags: tuple[str, ...]
    width: int  # of a vector

    @classmethod
    def of(cls, name: str, found: Distinct) -> "Items | None":
        sample = found.sample(SAMPLE)
        if all(text[0] + text[-1] == "[]" for text in sample):
            vectors = [_vector(text) for text in sample[:200]]
            if len(widths := set(map(len, vectors))) == 1 and np.isfinite(vectors).all():
                return cls(name, (), widths.pop())
        counts = Counter(item for text in sample for item in _items(text[:MAX_CHARACTERS]))
        are_several = counts.total() > 1.2 * len(sample) and len(found.texts) > FEW_VALUES
        if not (are_several or all(text[0] in "[({" for text in sample)):
            return None
        usual = dict(counts.most_common(FEW_VALUES))
        if len(counts) >= len(set(sample)) or sum(usual.values()) < 0.95 * counts.total():
            return None
        return cls(name, tuple(sorted(tag for tag in usual if usual[tag] >= _MIN_ROWS)), 0)

    @property
    def columns(self) -> list[Column]:
        parts = [f"has {tag}" for tag in self.tags] + ["items"]
        return [self.derived(str(part)) for part in (range(self.width) or parts)]

    @property
    def description(self) -> str:
        return f"list of {self.width} numbers" if self.width else "list"

    def encode(self, sheet: Sheet) -> Floats:
        found = sheet.distinct(self.name)
        table = np.full((len(found.texts), self.width or len(self.tags) + 1), np.nan)
        for row, text in zip(table, found.texts, strict=True):
            if not self.width:
                items = _items(text)
                row[:] = [*(tag in items for tag in self.tags), len(items)]
            elif len(vector := _vector(text)) == self.width:
                row[:] = np.where(np.isfinite(vector), vector, np.nan)
        return found.by_row(table)


@dataclass(frozen=True, eq=False)
class Text(Field):
    """Prose, or names that are too many for a category. See also `Predictor`."""

    kind = "text"

    has_words: bool  # otherwise each value is an opaque code
    values: tuple[str, ...] = ()  # the most frequent codes
    places: tuple[int, ...] = ()
    decimal: str = "."
    slots: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    weights: Singles = field(default_factory=lambda: np.empty(0, np.float32))
    components: NDArray[np.float16] = field(default_factory=lambda: np.empty((0, 0), np.float16))

    @classmethod
    def of(cls, sheet: Sheet, name: str, found: Distinct, *, has_words: bool) -> "Text":
        if has_words:
            return cls(name, True, (), *_numbers_in(found.sample(SAMPLE), sheet, 0.3))
        frequent = np.argsort(-found.sizes, kind="stable")[:FEW_VALUES]
        frequent = frequent[found.sizes[frequent] >= _MIN_ROWS]
        return cls(name, False, tuple(sorted(found.texts[place] for place in frequent)))

    def fitted(self, found: Distinct) -> "Text":
        """Find its vocabulary and the main directions in which texts differ. No label is read."""
        some = found.within(_VOCABULARY_CHARACTERS, MAX_CHARACTERS)
        texts = [found.texts[place] for place in some]
        known = Vocabulary.of(texts, found.sizes[some], has_words=self.has_words)
        text = replace(self, slots=known.slots, weights=known.weights)
        if not self.has_words or min(len(texts), len(known.slots)) < 4 * _COMPONENTS:
            return text
        from sklearn.utils.extmath import randomized_svd

        some = found.within(_FIT_CHARACTERS, MAX_CHARACTERS)
        vectors = known.vectors([found.texts[place] for place in some])
        vectors.data *= np.sqrt(found.sizes[some]).repeat(np.diff(vectors.indptr))
        directions = randomized_svd(vectors, _COMPONENTS, n_iter=3, random_state=0)[2]
        return replace(text, components=directions.T.astype(np.float16))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.slots, self.weights)

    @property
    def columns(self) -> list[Column]:
        whole = [Column(self.name, True, (*self.values, OTHER))] if not self.components.size else []
        parts = [_PLACES[place] for place in self.places]
        parts += [f"component {k + 1}" for k in range(self.components.shape[1])]
        return [*whole, *map(self.derived, parts)]

    @property
    def description(self) -> str:
        return self.kind if self.has_words else "category of many values"

    def encode(self, sheet: Sheet) -> Floats:
        found = sheet.distinct(self.name)
        texts = found.texts
        parts: list[NDArray[Any]] = []
        if not self.components.size:
            parts.append(self._lookup.codes(Distinct(np.arange(len(texts)), texts)))
        if self.places:
            parts.append(_numbers(texts, self.places, self.decimal).clip(-1e38, 1e38))
        if self.components.size:
            parts.append(self.vocabulary.project(texts, self._directions))
        return found.by_row(
            np.column_stack([part.astype(np.float32, copy=False) for part in parts])
        )

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values)

    @cached_property
    def _directions(self) -> Singles:
        return np.ascontiguousarray(self.components, np.float32)


def _numbers_in(sample: list[str], sheet: Sheet, share: float) -> tuple[tuple[int, ...], str]:
    """The places at which at least this share of the cells have varied numbers, and their mark."""
    found = [NUMBER.findall(text[:MAX_CHARACTERS]) for text in sample]
    places = []
    for least, place in enumerate((0, -1, 1), 1):
        numbers = [e[place] for e in found if len(e) >= least and numerals.is_number(e[place])]
        if len(numbers) >= share * len(sample) and len(set(numbers)) > 2:
            places.append(place)
    shown = numerals.shown_mark(number for each in found for number in each)
    return tuple(places), shown or sheet.decimal or "."


def _numbers(texts: list[str], places: tuple[int, ...], decimal: str) -> Floats:
    found = [NUMBER.findall(text[:MAX_CHARACTERS]) for text in texts]
    cells = [each[place] if len(each) > max(place, 0) else "" for each in found for place in places]
    numbers = numerals.parse(cells, decimal)
    unread = np.flatnonzero(np.isnan(numbers))
    numbers[unread] = numerals.parse((cells[k] for k in unread), "." if decimal == "," else ",")
    return np.where(np.isfinite(numbers), numbers, np.nan).reshape(len(texts), len(places))


def _form(text: str) -> str:
    return NUMBER.sub("#", text[:MAX_CHARACTERS])


def _items(text: str) -> set[str]:
    return {item.strip("[](){}'\" ") for item in _ITEM_BREAK.split(text)} - {""}


def _vector(text: str) -> NDArray[Any]:
    return numerals.parse(text.strip("[]").replace(",", " ").split(), ".")
