"""A table's label column, and the classes in it."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners import Fitted
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.decisions import class_values
from metaopt.space import Outcome, Values
from metaopt.tasks import decoding, folds
from metaopt.tasks.features import Matrix, encode, select
from metaopt.tasks.sheet_reader import SheetReader
from metaopt.tasks.sheets import Sheet, read_sheet
from metaopt.tasks.sheets.sheet import builtin_name, recoded
from metaopt.tasks.task import Applied, Mask, Rows, Scores

_USUAL_NAMES = ("class", "label", "target", "y")
_ALSO_OF_FEATURES = ("class", "y")  # a passenger's class, a coordinate
_USUAL_POSITIVES = ("1", "true", "yes", "y", "positive", "pos", "+")
_USUAL_NEGATIVES = ("0", "-1", "false", "no", "n", "negative", "neg", "-")
_MANY = 20


@dataclass(frozen=True)
class Classes:
    """Of two classes, the positive one is the second. More go from the commonest to the rarest."""

    label: str
    names: tuple[str, ...]
    merges: bool = False  # the first class stands for all but the second

    @classmethod
    def of(cls, sheet: Sheet, label: str, positive: object = None) -> "Classes":
        codes, names = sheet.names(label)
        sizes = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        _check(sheet, label, sizes)
        names = sorted(names, key=lambda name: (-sizes[name], name))
        if positive is None:
            first, second = (name.lower() for name in names[:2])
            is_usual = first in _USUAL_POSITIVES and second in _USUAL_NEGATIVES
            return cls(label, tuple(names[::-1] if is_usual and len(names) == 2 else names))
        if (chosen := builtin_name(positive)) not in names:
            raise UserError(f"{sheet.source}: {unknown_name('positive class', chosen, names)}")
        others = [name for name in names if name != chosen]
        rest = others[0] if len(others) == 1 else f"not {chosen}"
        return cls(label, (rest, chosen), merges=len(others) > 1)

    @property
    def are_two(self) -> bool:
        return len(self.names) == 2

    def encode(self, sheet: Sheet) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Each row's class, and the names: these, then any that training lacked."""
        codes, found = sheet.names(self.label)
        if self.merges:
            if self.names[1] not in found:
                notify(
                    f"{sheet.source}: no row has the class {self.names[1]!r}, so all count as "
                    f"{self.names[0]!r}. Check that it is spelled as in training."
                )
            return recoded(codes, found, list(self.names), 0), self.names
        if not set(found) & set(self.names):
            raise UserError(
                f"{sheet.source}: {self.label!r} holds none of the training classes "
                f"({', '.join(self.names[:_MANY])}). Spell the classes the same in both."
            )
        names = list(dict.fromkeys([*self.names, *found]))
        return recoded(codes, found, names), tuple(names)


def find_label(sheet: Sheet, label: str | None) -> str:
    if label is not None:
        return str(sheet.column(str(label) if np.isscalar(label) else label).name)
    if len(usual := [name for name in sheet.columns if name.lower() in _USUAL_NAMES]) == 1:
        if usual[0].lower() in _ALSO_OF_FEATURES and usual[0] in sheet.columns[1:-1]:
            notify(
                f"{sheet.source}: {usual[0]!r} was taken for the column of the classes, though it "
                f'is neither the first nor the last. Set label = "{usual[0]}" to agree.'
            )
        return usual[0]
    if sheet.suffix == ".arff":
        return sheet.columns[-1]
    raise UserError(
        f'{sheet.source}: name the column of the classes, as in label = "{sheet.columns[-1]}".'
    )


def labelled(sheet: Sheet, label: str) -> Sheet:
    """Without the rows that have no class."""
    known = sheet.names(label)[0] >= 0
    if not known.any():
        raise UserError(f"{sheet.source}: the column {label!r} is empty. Give each row its class.")
    if not known.all():
        notify(
            f"{sheet.place(known.argmin())}: {np.count_nonzero(~known)} row(s) without a class in "
            f"{label!r} are neither learned from nor scored."
        )
    return sheet.only(known)


def _check(sheet: Sheet, label: str, sizes: dict[str, int]) -> None:
    if len(sizes) < 2 or len(sizes) > max(_MANY, len(sheet) / 2):
        raise UserError(
            f"{sheet.source}: the column {label!r} has {len(sizes)} value(s) in {len(sheet)} rows. "
            "Name a label that holds two classes or more, and no id or quantity."
        )
    sheet.warn_of_spellings(label)


@dataclass(eq=False, repr=False)
class TableRows(Rows):
    """With two classes a row has one score, and otherwise one for each class."""

    matrix: Matrix
    truth: NDArray[np.intp]  # places in `classes`
    classes: tuple[str, ...]
    has_positive: bool  # training had two classes
    ids: NDArray[np.int32]
    groups: NDArray[np.int32]  # not the units, which would tell a learner the class
    is_grouped: bool  # by the user; otherwise each row is a group

    def __post_init__(self) -> None:
        self.labels = self.truth == 1 if self.has_positive else self.truth

    def only(self, rows: Mask) -> "TableRows":
        arrays = ("matrix", "truth", "ids", "groups")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self.matrix, columns, only)

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        if self.has_positive:
            return super().scored_by(fitted, columns, unseen=unseen)
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.probabilities(self.features(columns), groups)

    def predicted(self, scores: Scores, values: Values) -> NDArray[np.intp]:
        """Of equally probable classes, the commoner."""
        if self.has_positive:
            return decoding.decisions(scores, values).astype(np.intp)
        return np.asarray(scores.argmax(axis=1))

    def compare(self, scores: Scores, values: Values) -> Comparison:
        shares = np.column_stack([1 - scores, scores]) if self.has_positive else scores
        decisions = Decisions(
            self.truth,
            self.predicted(scores, values),
            self._counted,
            int(self._counted.max()) + 1,
            np.pad(shares, [(0, 0), (0, len(self.classes) - shares.shape[1])]),
            self.classes,
            self.has_positive,
        )
        return Comparison.from_decisions(decisions)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        """A row taken for a commoner class is a false negative; for a rarer, a false positive."""
        predicted = self.predicted(scores, values)
        right = (predicted == self.truth) & (self.truth > 0)
        called = right | (predicted > self.truth)
        positive = scores if self.has_positive else 1 - scores[:, 0]
        return Outcome(right | (predicted < self.truth), positive, called, called)

    @cached_property
    def _counted(self) -> NDArray[np.integer[Any]]:
        """Random blocks of independent rows are independent, as a significance test needs."""
        if self.is_grouped:
            return np.unique(self.groups, return_inverse=True)[1]
        return folds.dealt(len(self.truth), folds.COUNTED)


@dataclass(frozen=True)
class TableReader(SheetReader):
    classes: Classes

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """The table, with the model's classes in the label column."""
        sheet = read_sheet(data, self.decimal)
        rows = self._rows(sheet, np.zeros(len(sheet), np.intp), self.classes.names, None)
        return self._response(sheet, rows.predicted(score(rows), values))

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        sheet = labelled(read_sheet(data, self.decimal), self.classes.label)
        rows = self.rows(sheet)
        scores = score(rows)
        response = self._response(sheet, rows.predicted(scores, values))
        return Applied(response, rows.compare(scores, values))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        averaged = f"positive:{self.classes.names[1]}" if self.classes.are_two else "average:macro"
        return self._scores(comparison, ["accuracy", "fbeta"], further, averaged)

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "TableReader":
        fields = cls._stored(archive)
        classes = fields.pop("classes")
        return cls(**fields, classes=Classes(**classes | {"names": tuple(classes["names"])}))

    def rows(self, sheet: Sheet) -> TableRows:
        """Of a sheet in which every row has a class."""
        truth, names = self.classes.encode(sheet)
        if (unseen := truth >= len(self.classes.names)).any():
            notify(
                f"{sheet.place(unseen.argmax())}: no training row has the class "
                f"{names[truth[unseen.argmax()]]!r}. The {unseen.sum()} row(s) of such classes "
                "count as errors."
            )
        return self._rows(sheet, truth, names, sheet.ids(self.groups)[0] if self.groups else None)

    def _rows(
        self,
        sheet: Sheet,
        truth: NDArray[np.intp],
        names: tuple[str, ...],
        owners: NDArray[np.intp] | None,
    ) -> TableRows:
        ids = np.arange(len(sheet), dtype=np.int32)
        matrix = encode(sheet, self.columns)
        groups = ids if owners is None else owners.astype(np.int32)
        return TableRows(
            matrix, truth, names, self.classes.are_two, ids, groups, owners is not None
        )

    def _response(self, sheet: Sheet, predicted: NDArray[np.intp]) -> pd.DataFrame:
        frame = sheet.frame.copy()
        names = self.classes.names
        is_declared = sheet.suffix == ".arff"  # where a class is never a number
        classes = np.array(names) if is_declared else class_values(names)
        frame[self.classes.label] = classes[predicted]
        return sheet.like(frame)
