"""Turn a table into rows for a learner, and predictions back into a table."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.decisions import by_class, class_values
from metaopt.space import Values
from metaopt.tasks.cells import Cells
from metaopt.tasks.features import encode
from metaopt.tasks.sheets import Sheet, read_sheet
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

    def read(self, source: Any) -> Sheet:
        return super().read(self.inputs.as_source(source, self.target.label, self.groups))

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """Return the table with the predictions in its label column."""
        sheet = self.read(data)
        rows = self._unlabelled(sheet)
        return self._response(sheet, rows.predicted(score(rows), values))

    def respond_with_probabilities(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> pd.DataFrame:
        """Also add a column for each class."""
        if isinstance(self.target, Numbers):
            raise UserError("a model of numbers gives no probabilities.")
        sheet = self.read(data)
        scores = score(rows := self._unlabelled(sheet))
        frame = self._response(sheet, rows.predicted(scores, values))
        for place in self.target.sorting:
            frame[f"probability_{self.target.names[place]}"] = by_class(scores)[:, place]
        return frame

    def predict(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[NDArray[Any], Scores | None]:
        source = self.inputs.as_source(data, self.target.label, self.groups)
        is_frame = isinstance(source, pd.DataFrame)  # whose rows the caller counts on
        sheet = read_sheet(source, self.decimal, self.encoding, self.missing, every_row=is_frame)
        scores = score(rows := self._unlabelled(sheet))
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
        averaged = f"positive:{target.names[1]}" if target.is_binary else "average:macro"
        return self._scores(comparison, ["accuracy", "fbeta"], further, averaged)

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "TableReader":
        fields = cls._load_fields(archive)
        inputs = fields.pop("inputs", {})
        stored = fields.pop("target", None)
        stored = stored or fields.pop("classes") | {"own_values": inputs.get("labels", [])}
        stored = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        target = Classes(**stored) if stored["names"] else Numbers(stored["label"])
        return cls(**fields, target=target, inputs=Inputs(tuple(inputs.get("columns", ()))))

    def read_labelled(self, data: Any) -> Sheet:
        return self.target.labelled(self.read(data))

    def rows(self, sheet: Sheet) -> TableRows:
        """Encode a sheet in which every row has a label."""
        groups = sheet.ids(self.groups)[0] if self.groups else None
        truth, target = self.target.encode(sheet)
        return self._rows(sheet, truth, target, groups, self._weights(sheet))

    def _unlabelled(self, sheet: Sheet) -> TableRows:
        return self._rows(sheet, np.zeros(len(sheet), np.intp), self.target, None, None)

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
        self,
        sheet: Sheet,
        truth: NDArray[Any],
        target: Target,
        group_codes: NDArray[np.intp] | None,
        weights: Floats | None,
    ) -> TableRows:
        ids = np.arange(len(sheet), dtype=np.int32)
        matrix = encode(sheet, self.columns)
        groups = ids if group_codes is None else group_codes.astype(np.int32)
        is_binary, is_grouped = len(self.target.names) == 2, group_codes is not None
        cells = Cells(sheet, self.columns)
        return TableRows(matrix, truth, target, is_binary, ids, groups, is_grouped, cells, weights)

    def _response(self, sheet: Sheet, predicted: NDArray[Any]) -> pd.DataFrame:
        frame = sheet.frame.copy()
        if names := self.target.names:
            is_declared = sheet.suffix == ".arff"  # ARFF classes are nominal, never numbers
            predicted = (np.array(names) if is_declared else class_values(names))[predicted]
        frame[self.target.label] = predicted
        return sheet.tag_format(frame)
