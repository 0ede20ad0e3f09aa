"""The label column of a table, which holds classes or numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.formatting import canonical_text
from metaopt._utils.memory import require_memory
from metaopt.errors import UserError, notify, unknown_name
from metaopt.metrics import Metric
from metaopt.metrics.decisions import class_values
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import recode

Kind = Literal["classes", "numbers"]

MANY_CLASSES, MAX_CLASSES = 20, 10_000
BYTES_PER_SCORE = 40  # a search holds a few copies of each row's score for each class
_LABEL_NAMES = ("class", "label", "target", "y")
_AMBIGUOUS_LABEL_NAMES = ("class", "y")  # may be features: a ticket class, a coordinate
_POSITIVE_NAMES = ("1", "true", "yes", "y", "positive", "pos", "+")
_NEGATIVE_NAMES = ("0", "-1", "false", "no", "n", "negative", "neg", "-")
_FEW_FRACTIONS, _FEW_WHOLE_NUMBERS, _MOST_CODES = 5, 10, 100


@dataclass(frozen=True)
class Classes:
    """With two classes, the second is the positive one. More are in order of frequency."""

    kind: ClassVar[Kind] = "classes"

    label: str
    names: tuple[str, ...]
    merges: bool = False  # one-vs-rest: the first class covers all but the second
    order: tuple[str, ...] = ()
    own_values: tuple[Any, ...] = ()  # each class as a data frame had it

    @classmethod
    def of(
        cls, sheet: Sheet, label: str, positive: object = None, order: Sequence[Any] | None = None
    ) -> "Classes":
        declared = tuple(map(canonical_text, () if order is None else order))
        codes, names = sheet.factorize(label, declared or _codes_like_na(sheet, label))
        sizes = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        _check_classes(sheet, label, len(sizes), is_merged=positive is not None)
        if declared and (unlisted := sorted(set(names) - set(declared))):
            raise UserError(
                f"{sheet.source}: order lacks the class {unlisted[0]!r}. List every class of "
                f"{label!r}, from lowest to highest."
            )
        if not declared and getattr(sheet.column(label).dtype, "ordered", False):
            declared = tuple(sheet.categories(label))
        names = sorted(names, key=lambda name: (-sizes[name], name))
        if positive is None:
            first, second = (name.lower() for name in names[:2])
            is_usual = first in _POSITIVE_NAMES and second in _NEGATIVE_NAMES
            names = names[::-1] if is_usual and len(names) == 2 else names
        elif (chosen := canonical_text(positive)) not in names:
            raise UserError(f"{sheet.source}: {unknown_name('positive class', chosen, names)}")
        elif len(names) > 2:
            return cls(label, (f"not {chosen}", chosen), merges=True)
        else:
            names = sorted(names, key=lambda name: name == chosen)
        return cls(label, tuple(names), False, declared, _own_values(sheet, label, names))

    @property
    def positive(self) -> str | None:
        return self.names[1] if len(self.names) == 2 else None

    @cached_property
    def values(self) -> NDArray[Any]:
        """Each class as the training data had it."""
        return np.array(self.own_values) if self.own_values else class_values(self.names)

    @cached_property
    def sorting(self) -> NDArray[np.intp]:
        """The classes sorted as in scikit-learn, or else the rest before the positive class."""
        return np.arange(2) if self.merges else np.argsort(self.values, kind="stable")

    def labelled(self, sheet: Sheet) -> Sheet:
        known = sheet.distinct(self.label, self.names).codes >= 0
        if advice := sheet.advice_on_missing(self.label, ~known):
            notify(
                f"{sheet.location(known.argmin())}: {np.count_nonzero(~known)} row(s) without a "
                f"class in {self.label!r} are neither learned from nor scored.{advice}"
            )
        return _only(sheet, self.label, known)

    def encode(self, sheet: Sheet) -> tuple[NDArray[np.intp], "Classes"]:
        """Return each row's class index, and the classes extended by any unseen ones."""
        codes, found = sheet.factorize(self.label, self.names)
        if self.merges:
            if self.names[1] not in found:
                notify(
                    f"{sheet.source}: no row has the class {self.names[1]!r}, so all count as "
                    f"{self.names[0]!r}. Check that it is spelled as in training."
                )
            return recode(codes, found, list(self.names), 0), self
        if not set(found) & set(self.names):
            raise UserError(
                f"{sheet.source}: {self.label!r} holds none of the training classes "
                f"({', '.join(self.names[:MANY_CLASSES])}). Spell the classes the same in both."
            )
        names = list(dict.fromkeys([*self.names, *found]))
        truth = recode(codes, found, names)
        if (unseen := truth >= len(self.names)).any():
            notify(
                f"{sheet.location(unseen.argmax())}: no training row has the class "
                f"{names[truth[unseen.argmax()]]!r}. The {unseen.sum()} row(s) of such classes "
                "count as errors."
            )
        return truth, replace(self, names=tuple(names))


@dataclass(frozen=True)
class Numbers:
    """A quantity to predict."""

    kind: ClassVar[Kind] = "numbers"
    positive: ClassVar[None] = None
    order: ClassVar[tuple[str, ...]] = ()

    label: str
    names: tuple[str, ...] = field(default=(), init=False)

    def labelled(self, sheet: Sheet) -> Sheet:
        numbers, invalid = sheet.numbers(self.label)
        if invalid.any():
            raise UserError(
                f"{sheet.location(invalid.argmax())}: the label {self.label!r} should be a number, "
                f"and is {str(sheet.column(self.label).iloc[invalid.argmax()])!r:.80}. Write a "
                'finite number, or list the text under missing. For classes, set target = "classes"'
                " and a metric such as 'accuracy'."
            )
        return _only(sheet, self.label, ~np.isnan(numbers))

    def encode(self, sheet: Sheet) -> tuple[Floats, "Numbers"]:
        return sheet.numbers(self.label)[0], self


Target = Classes | Numbers


def find_label(sheet: Sheet, label: str | None) -> str:
    """Return the given label column, or one with a usual name, or the last of an ARFF file."""
    if label is not None:
        return str(sheet.column(str(label) if np.isscalar(label) else label).name)
    if len(usual := [name for name in sheet.columns if name.lower() in _LABEL_NAMES]) == 1:
        if usual[0].lower() in _AMBIGUOUS_LABEL_NAMES and usual[0] in sheet.columns[1:-1]:
            notify(
                f"{sheet.source}: {usual[0]!r} was taken for the column to predict, though it is "
                f'neither the first nor the last. Set label = "{usual[0]}" to confirm.'
            )
        return usual[0]
    if sheet.suffix == ".arff":
        return sheet.columns[-1]
    raise UserError(
        f'{sheet.source}: name the column to predict, as in label = "{sheet.columns[-1]}".'
    )


def stated_kind(target: str | None, positive: object, order: object) -> Kind | None:
    """What the user's options say that the label holds."""
    if target not in (None, "classes", "numbers"):
        raise unknown_name("target", str(target), ["classes", "numbers"])
    if positive is None and order is None:
        return None if target is None else "classes" if target == "classes" else "numbers"
    if target == "numbers":
        raise UserError('positive and order name classes. Leave them out, or target = "numbers".')
    return "classes"


def kind_for(metric: Metric) -> Kind | None:
    """What a label must hold for the metric to score it."""
    reads = metric.equivalent.reads
    return None if reads == "anything" else "numbers" if reads == "numbers" else "classes"


def likely_kind(sheet: Sheet, label: str) -> Kind:
    """Numbers are quantities, unless they are few or look like the codes of classes."""
    if isinstance(sheet.column(label).dtype, pd.CategoricalDtype):
        return "classes"
    numbers, invalid = sheet.numbers(label)
    values, sizes = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if sheet.column(label)[invalid].nunique() > len(values) / MANY_CLASSES:
        return "classes"
    if (values % 1).any():
        return "classes" if len(values) <= _FEW_FRACTIONS else "numbers"
    if len(values) <= _FEW_WHOLE_NUMBERS:
        return "classes"
    are_dense = 0 <= values[0] <= 2 and values[-1] < 2 * len(values) <= 2 * _MOST_CODES
    has_tail = sizes[-3:].mean() < np.median(sizes) / 4  # as counts have
    return "classes" if are_dense and not has_tail else "numbers"


def _only(sheet: Sheet, label: str, known: NDArray[np.bool_]) -> Sheet:
    if not known.any():
        raise UserError(f"{sheet.source}: the column {label!r} is empty. Give each row its label.")
    return sheet.subset(known)


def _codes_like_na(sheet: Sheet, label: str) -> tuple[str, ...]:
    """Among codes such as EU and AS, NA is one too, unless the user listed it as missing."""
    names = [] if sheet.has_own_missing else sheet.factorize(label)[1]
    return ("NA",) if names and all(re.fullmatch("[A-Z]{2}", name) for name in names) else ()


def _own_values(sheet: Sheet, label: str, names: Sequence[str]) -> tuple[Any, ...]:
    if sheet.is_text_file:
        return tuple(names) if sheet.suffix == ".arff" else ()
    codes, found = sheet.factorize(label, names)
    rows = np.zeros(len(found) + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    cells = sheet.column(label).iloc[rows[[found.index(name) for name in names]]].tolist()
    values = [each.item() if isinstance(each, np.generic) else each for each in cells]
    is_plain = len(kinds := set(map(type, values))) == 1 and kinds <= {bool, int, float, str}
    return tuple(values) if is_plain else ()


def _check_classes(sheet: Sheet, label: str, count: int, *, is_merged: bool) -> None:
    found = f"{sheet.source}: the column {label!r} has {count:,} value(s) in {len(sheet):,} rows"
    if count < 2 or count > max(MANY_CLASSES, len(sheet) / 2):
        raise UserError(
            f"{found}. Name a label that holds two classes or more, and no id. For a quantity, "
            "choose a metric such as 'rmse'."
        )
    fix = "Merge rare classes, or name a positive one."
    if count > MAX_CLASSES and not is_merged:
        raise UserError(f"{found}, and the limit is {MAX_CLASSES:,} classes. {fix}")
    if count > MANY_CLASSES and not is_merged:
        require_memory(len(sheet) * count * BYTES_PER_SCORE, f"{found}, so a search", fix)
    sheet.warn_of_spellings(label)
