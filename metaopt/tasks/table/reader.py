"""Turn a table into classes and rows for a learner, and predictions back into a table."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.formatting import canonical_text
from metaopt._utils.memory import require_memory
from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners import Column, Fitted
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.decisions import by_class, class_values
from metaopt.space import Outcome, Values
from metaopt.tasks import decoding
from metaopt.tasks.cells import Cells
from metaopt.tasks.features import Matrix, encode, select
from metaopt.tasks.folds import COUNT_BLOCKS, random_blocks
from metaopt.tasks.sheets import Sheet, read_sheet
from metaopt.tasks.sheets.sheet import recode
from metaopt.tasks.table.arrays import Inputs
from metaopt.tasks.tabular_reader import TabularReader
from metaopt.tasks.task import Applied, Mask, Rows, Scores

_LABEL_NAMES = ("class", "label", "target", "y")
_AMBIGUOUS_LABEL_NAMES = ("class", "y")  # may be features: a ticket class, a coordinate
_POSITIVE_NAMES = ("1", "true", "yes", "y", "positive", "pos", "+")
_NEGATIVE_NAMES = ("0", "-1", "false", "no", "n", "negative", "neg", "-")
_MANY_CLASSES = 20
MAX_CLASSES = 10_000
BYTES_PER_SCORE = 40  # a search holds a few copies of each row's score for each class


@dataclass(frozen=True)
class Classes:
    """The label column and its classes.

    With two classes, the second is the positive one. More are ordered by decreasing frequency.
    """

    label: str
    names: tuple[str, ...]
    merges: bool = False  # one-vs-rest: the first class covers all but the second

    @classmethod
    def of(cls, sheet: Sheet, label: str, positive: object = None) -> "Classes":
        codes, names = sheet.factorize(label)
        sizes = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        _check_classes(sheet, label, len(sizes), is_merged=positive is not None)
        names = sorted(names, key=lambda name: (-sizes[name], name))
        if positive is None:
            first, second = (name.lower() for name in names[:2])
            is_usual = first in _POSITIVE_NAMES and second in _NEGATIVE_NAMES
            return cls(label, tuple(names[::-1] if is_usual and len(names) == 2 else names))
        if (chosen := canonical_text(positive)) not in names:
            raise UserError(f"{sheet.source}: {unknown_name('positive class', chosen, names)}")
        others = [name for name in names if name != chosen]
        rest = others[0] if len(others) == 1 else f"not {chosen}"
        return cls(label, (rest, chosen), merges=len(others) > 1)

    @property
    def is_binary(self) -> bool:
        return len(self.names) == 2

    def encode(self, sheet: Sheet) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Return each row's class index, and the class names extended by any unseen ones."""
        codes, found = sheet.factorize(self.label, self.names)
        if self.merges:
            if self.names[1] not in found:
                notify(
                    f"{sheet.source}: no row has the class {self.names[1]!r}, so all count as "
                    f"{self.names[0]!r}. Check that it is spelled as in training."
                )
            return recode(codes, found, list(self.names), 0), self.names
        if not set(found) & set(self.names):
            raise UserError(
                f"{sheet.source}: {self.label!r} holds none of the training classes "
                f"({', '.join(self.names[:_MANY_CLASSES])}). Spell the classes the same in both."
            )
        names = list(dict.fromkeys([*self.names, *found]))
        return recode(codes, found, names), tuple(names)


@dataclass(eq=False, repr=False)
class TableRows(Rows):
    """Rows of a table. Each has one score if there are two classes, and otherwise one per class."""

    matrix: Matrix
    truth: NDArray[np.intp]  # indices into `classes`
    classes: tuple[str, ...]
    has_positive: bool  # training had two classes
    ids: NDArray[np.int32]
    groups: NDArray[np.int32]  # not the stratified blocks, which would leak the class
    is_grouped: bool  # the user named groups; otherwise each row is its own group
    cells: Cells  # the whole table, which `ids` index
    weights: Scores | None = None

    def __post_init__(self) -> None:
        self.labels = self.truth == 1 if self.has_positive else self.truth

    def subset(self, rows: Mask) -> "TableRows":
        arrays = {name: getattr(self, name) for name in ("matrix", "truth", "ids", "groups")}
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, weights=weights, **{name: each[rows] for name, each in arrays.items()})

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self.matrix, columns, only)

    def frame(self, columns: Mapping[int, Column], only: Mask | None = None) -> pd.DataFrame:
        return self.cells.frame(columns.values(), self.ids if only is None else self.ids[only])

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        if self.has_positive:
            return super().scored_by(fitted, columns, unseen=unseen)
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.probabilities(self.input_for(fitted, columns), groups)

    def predicted(self, scores: Scores, values: Values) -> NDArray[np.intp]:
        """Return each row's predicted class. A tie goes to the more frequent class."""
        return decoding.classes(scores, values)

    def perfect(self) -> Comparison:
        """Compare a prediction without errors, on which a metric can be tried."""
        scores = np.eye(len(self.classes))[self.truth]
        return self.compare(scores[:, 1] if self.has_positive else scores, Values({}))

    def compare(self, scores: Scores, values: Values) -> Comparison:
        probabilities = by_class(scores)
        unseen = np.zeros((len(scores), len(self.classes) - probabilities.shape[1]))
        decisions = Decisions(
            self.truth,
            self.predicted(scores, values),
            self._count_blocks,
            int(self._count_blocks.max()) + 1,
            np.hstack([probabilities, unseen]),
            self.classes,
            self.has_positive,
        )
        return Comparison.from_decisions(decisions)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        positive = scores if self.has_positive else 1 - scores[:, 0]
        return Outcome.of_classes(self.truth, self.predicted(scores, values), positive)

    @cached_property
    def _count_blocks(self) -> NDArray[np.integer[Any]]:
        """Each row's group or random block. Significance tests treat these as independent."""
        if self.is_grouped:
            return np.unique(self.groups, return_inverse=True)[1]
        return random_blocks(len(self.truth), COUNT_BLOCKS)


@dataclass(frozen=True)
class TableReader(TabularReader):
    """Applies a `Table`'s columns and classes to new rows. It is saved with the model."""

    kind = "table"

    classes: Classes
    inputs: Inputs = field(default_factory=Inputs)

    def read(self, source: Any) -> Sheet:
        return super().read(self.inputs.as_source(source, self.classes.label, self.groups))

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """Return the table with the predicted classes in its label column."""
        sheet = self.read(data)
        rows = self._unlabelled(sheet)
        return self._response(sheet, rows.predicted(score(rows), values))

    def respond_with_probabilities(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> pd.DataFrame:
        """Also add a column for each class."""
        sheet = self.read(data)
        scores = score(rows := self._unlabelled(sheet))
        frame = self._response(sheet, rows.predicted(scores, values))
        for place in self.class_order:
            frame[f"probability_{self.classes.names[place]}"] = by_class(scores)[:, place]
        return frame

    def predict(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[NDArray[Any], Scores]:
        """Return each row's class, and its probabilities in `class_order`."""
        source = self.inputs.as_source(data, self.classes.label, self.groups)
        is_frame = isinstance(source, pd.DataFrame)  # whose rows the caller counts on
        sheet = read_sheet(source, self.decimal, self.encoding, self.missing, every_row=is_frame)
        scores = score(rows := self._unlabelled(sheet))
        return self.labels[rows.predicted(scores, values)], by_class(scores)[:, self.class_order]

    @property
    def labels(self) -> NDArray[Any]:
        """Each class as the training data had it."""
        given = self.inputs.labels
        return np.array(given) if given else class_values(self.classes.names)

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes.names

    @property
    def sorted_classes(self) -> NDArray[Any]:
        return np.asarray(self.labels[self.class_order])

    @property
    def class_order(self) -> NDArray[np.intp]:
        """The classes sorted as in scikit-learn, or else the rest before the positive class."""
        return np.arange(2) if self.classes.merges else np.argsort(self.labels, kind="stable")

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        sheet = self.read_labelled(data)
        rows = self.rows(sheet)
        scores = score(rows)
        response = self._response(sheet, rows.predicted(scores, values))
        return Applied(response, rows.compare(scores, values))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        averaged = (
            f"positive:{self.classes.names[1]}" if self.classes.is_binary else "average:macro"
        )
        return self._scores(comparison, ["accuracy", "fbeta"], further, averaged)

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "TableReader":
        fields = cls._load_fields(archive)
        classes = fields.pop("classes")
        fields["inputs"] = Inputs(**{k: tuple(v) for k, v in fields.get("inputs", {}).items()})
        return cls(**fields, classes=Classes(**classes | {"names": tuple(classes["names"])}))

    def read_labelled(self, data: Any) -> Sheet:
        return drop_unlabelled(self.read(data), self.classes.label, self.classes.names)

    def rows(self, sheet: Sheet) -> TableRows:
        """Encode a sheet in which every row has a class."""
        truth, names = self.classes.encode(sheet)
        if (unseen := truth >= len(self.classes.names)).any():
            notify(
                f"{sheet.location(unseen.argmax())}: no training row has the class "
                f"{names[truth[unseen.argmax()]]!r}. The {unseen.sum()} row(s) of such classes "
                "count as errors."
            )
        return self._rows(sheet, truth, names, sheet.ids(self.groups)[0] if self.groups else None)

    def _unlabelled(self, sheet: Sheet) -> TableRows:
        return self._rows(sheet, np.zeros(len(sheet), np.intp), self.classes.names, None)

    def _rows(
        self,
        sheet: Sheet,
        truth: NDArray[np.intp],
        names: tuple[str, ...],
        group_codes: NDArray[np.intp] | None,
    ) -> TableRows:
        ids = np.arange(len(sheet), dtype=np.int32)
        matrix = encode(sheet, self.columns)
        groups = ids if group_codes is None else group_codes.astype(np.int32)
        is_binary, is_grouped = self.classes.is_binary, group_codes is not None
        return TableRows(
            matrix,
            truth,
            names,
            is_binary,
            ids,
            groups,
            is_grouped,
            Cells(sheet, self.columns),
            sheet.weights,
        )

    def _response(self, sheet: Sheet, predicted: NDArray[np.intp]) -> pd.DataFrame:
        frame = sheet.frame.copy()
        names = self.classes.names
        is_declared = sheet.suffix == ".arff"  # ARFF classes are nominal, never numbers
        classes = np.array(names) if is_declared else class_values(names)
        frame[self.classes.label] = classes[predicted]
        return sheet.tag_format(frame)


def find_label(sheet: Sheet, label: str | None) -> str:
    """Return the given label column, or one with a usual name, or the last of an ARFF file."""
    if label is not None:
        return str(sheet.column(str(label) if np.isscalar(label) else label).name)
    if len(usual := [name for name in sheet.columns if name.lower() in _LABEL_NAMES]) == 1:
        if usual[0].lower() in _AMBIGUOUS_LABEL_NAMES and usual[0] in sheet.columns[1:-1]:
            notify(
                f"{sheet.source}: {usual[0]!r} was taken for the column of the classes, though it "
                f'is neither the first nor the last. Set label = "{usual[0]}" to confirm.'
            )
        return usual[0]
    if sheet.suffix == ".arff":
        return sheet.columns[-1]
    raise UserError(
        f'{sheet.source}: name the column of the classes, as in label = "{sheet.columns[-1]}".'
    )


def drop_unlabelled(sheet: Sheet, label: str, classes: Sequence[str] = ()) -> Sheet:
    known = sheet.factorize(label, classes)[0] >= 0
    if not known.any():
        raise UserError(f"{sheet.source}: the column {label!r} is empty. Give each row its class.")
    if not known.all():
        notify(
            f"{sheet.location(known.argmin())}: {np.count_nonzero(~known)} row(s) without a class "
            f"in {label!r} are neither learned from nor scored."
            + sheet.advice_on_missing(label, ~known)
        )
    return sheet.subset(known)


def _check_classes(sheet: Sheet, label: str, count: int, *, is_merged: bool) -> None:
    found = f"{sheet.source}: the column {label!r} has {count:,} value(s) in {len(sheet):,} rows"
    if count < 2 or count > max(_MANY_CLASSES, len(sheet) / 2):
        raise UserError(
            f"{found}. Name a label that holds two classes or more, not an id or a continuous "
            "value."
        )
    fix = "Merge rare classes, or name a positive one."
    if count > MAX_CLASSES and not is_merged:
        raise UserError(f"{found}, and the limit is {MAX_CLASSES:,} classes. {fix}")
    if count > _MANY_CLASSES and not is_merged:
        require_memory(len(sheet) * count * BYTES_PER_SCORE, f"{found}, so a search", fix)
    sheet.warn_of_spellings(label)
