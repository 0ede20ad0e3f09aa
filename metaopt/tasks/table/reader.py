"""Turn a table into rows for a learner, and predictions back into a table."""

import zipfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.decisions import by_class
from metaopt.space import Values
from metaopt.tasks.columns import Cells
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.table.arrays import Inputs
from metaopt.tasks.table.rows import TableRows
from metaopt.tasks.table.targets import Classes, Numbers, Target
from metaopt.tasks.tabular_reader import TabularReader
from metaopt.tasks.task import Applied, Rows, Scores


@dataclass(frozen=True)
class TableReader(TabularReader):
    """Applies a `Table`'s columns and target to new rows. It is saved with the model."""

    kind = "table"

    target: Target
    inputs: Inputs = field(default_factory=Inputs)
    weights: str | None = None

    def read(self, source: Any, expected: Collection[str] | None = None) -> Sheet:
        return super().read(self.inputs.as_source(source, self.target.label, self.groups), expected)

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """Return the table with the predictions in its label column."""
        rows = self._unlabelled(data)
        return self._response(rows.cells.sheet, rows.predicted(score(rows), values))

    def respond_with_probabilities(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> pd.DataFrame:
        """Also add a column for each class."""
        if isinstance(self.target, Numbers):
            raise UserError("a model of numbers gives no probabilities.")
        scores = score(rows := self._unlabelled(data))
        frame = self._response(rows.cells.sheet, rows.predicted(scores, values))
        for place in self.target.sorting:
            frame[f"probability_{self.target.names[place]}"] = by_class(scores)[:, place]
        return frame

    def predict(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[NDArray[Any], Scores | None]:
        scores = score(rows := self._unlabelled(data))
        if isinstance(target := self.target, Numbers):
            return scores, None
        return target.values[rows.predicted(scores, values)], by_class(scores)[:, target.sorting]

    @property
    def class_names(self) -> Sequence[str] | None:
        return self.target.names or None

    @property
    def sorted_classes(self) -> NDArray[Any]:
        if isinstance(self.target, Numbers):
            raise AttributeError("a model of numbers has no classes_")
        return np.asarray(self.target.values[self.target.sorting])

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        sheet = self.read_labelled(data)
        rows = self.rows(sheet)
        scores = score(rows)
        response = self._response(sheet, rows.predicted(scores, values))
        return Applied(response, rows.compare(scores, values))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        if isinstance(target := self.target, Numbers):
            return self._scores(comparison, ["rmse", "mae", "r2"], further, "target:numbers")
        averaged = "average:macro" if target.positive is None else f"positive:{target.positive}"
        return self._scores(comparison, ["accuracy", "fbeta"], further, averaged)

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "TableReader":
        fields = cls._load_fields(archive)
        stored: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields.pop("target").items()
        }
        target = Classes(**stored) if stored["names"] else Numbers(stored["label"])
        inputs = Inputs(tuple(fields.pop("inputs")["columns"]))
        return cls(**fields, target=target, inputs=inputs)

    def read_labelled(self, data: Any) -> Sheet:
        return self.target.labelled(self.read(data))

    def rows(self, sheet: Sheet) -> TableRows:
        """Encode a sheet in which every row has a label."""
        truth, target = self.target.encode(sheet)
        rows = self._rows(sheet, truth, target, self._weights(sheet))
        if self.groups in sheet.columns:
            rows.groups, rows.is_grouped = sheet.groups(self.groups).astype(np.int32), True
        return rows

    def _unlabelled(self, data: Any) -> TableRows:
        sheet = self.read(data, self.input_types)
        return self._rows(sheet, np.zeros(len(sheet), np.intp), self.target, None)

    def _weights(self, sheet: Sheet) -> Floats | None:
        """New rows without the column count equally."""
        if self.weights not in sheet.columns:
            return sheet.weights
        weights = sheet.numbers(self.weights)[0]
        if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any() or not weights.any():
            raise UserError(
                f"{sheet.location(wrong.argmax())}: each weight in {self.weights!r} must be a "
                "number of 0 or more, and some must be above 0."
            )
        return weights

    def _rows(
        self, sheet: Sheet, truth: NDArray[Any], target: Target, weights: Floats | None
    ) -> TableRows:
        ids = np.arange(len(sheet), dtype=np.int32)
        matrix, cells = self.encoder.encode(sheet), Cells(sheet, self.encoder)
        n_classes = len(self.target.names)
        return TableRows(matrix, truth, target, n_classes, ids, ids, False, cells, weights)

    def _response(self, sheet: Sheet, predicted: NDArray[Any]) -> pd.DataFrame:
        frame = sheet.frame.copy()
        if isinstance(target := self.target, Classes):
            is_declared = sheet.suffix == ".arff"  # ARFF classes are nominal, never numbers
            predicted = (np.array(target.names) if is_declared else target.values)[predicted]
        frame[self.target.label] = predicted
        return sheet.tag_format(frame)
