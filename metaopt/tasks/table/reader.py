"""What a table's model keeps of its task, and its way through new rows."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.decisions import class_values
from metaopt.space import Values
from metaopt.tasks.features import encode
from metaopt.tasks.sheet_reader import SheetReader
from metaopt.tasks.sheets import Sheet, read_sheet
from metaopt.tasks.table.classes import Classes, labelled
from metaopt.tasks.table.rows import TableRows
from metaopt.tasks.task import Applied, Rows, Scores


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
