"""The feature columns of a user's table as they came, for pipelines that encode them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.learners import Column
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import TEXT


@dataclass(frozen=True, eq=False)
class Cells:
    sheet: Sheet
    columns: tuple[Column, ...]

    def frame(self, columns: Iterable[Column], rows: NDArray[Any]) -> pd.DataFrame:
        return self._typed[[column.name for column in columns]].take(rows)

    @cached_property
    def _typed(self) -> pd.DataFrame:
        typed = {column.name: self._typed_column(column) for column in self.columns}
        return pd.DataFrame(typed, index=self.sheet.frame.index)

    def _typed_column(self, column: Column) -> Any:
        """A text file has no types, so its columns get those that pandas would give them."""
        cells = self.sheet.column(column.name)
        if cells.dtype != TEXT or self.sheet.index_unit == "row":
            return cells
        if not column.nominal:
            numbers = self.sheet.numbers(column.name)[0]
            is_whole = cells.str.fullmatch(r"\s*[-+]?\d{1,15}\s*").all()
            return numbers.astype(np.int64) if is_whole and not np.isnan(numbers).any() else numbers
        codes, names = self.sheet.factorize(column.name, column.values or ())
        is_boolean = set(column.values or ()) <= {"true", "false"}
        values = [name == "true" for name in names] if is_boolean else names
        return np.array([*values, np.nan], object)[codes].tolist()
