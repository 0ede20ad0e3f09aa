"""Classification of a table's rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.space import Space, Values
from metaopt.tasks import decoding, leakage_checks, sampling
from metaopt.tasks.features import choose_columns, switches
from metaopt.tasks.folds import commonest_classes, stratified_blocks
from metaopt.tasks.leakage_checks import warn_of_hidden_groups
from metaopt.tasks.sheets import Sheet, Source, read_sheet
from metaopt.tasks.table.reader import Classes, TableReader, TableRows, find_label, labelled
from metaopt.tasks.task import Prepared, Task, Units


class Table(Task, Prepared):
    """Learn the column `label` of a data frame, or of a CSV, ARFF or Parquet file.

    A search validates on `dev` where it is given, and on stratified folds otherwise. Rows with
    one value in the column `groups` stay in one fold. `positive` names the class that Fβ is
    about, and sets it against all others. `features` lists the columns to learn from, `ignore`
    those to leave out, and `nominal` those whose numbers are mere names. `decimal` is the decimal
    mark, for a file that leaves it in doubt.
    """

    usual_metric = "accuracy"
    nbytes = 0  # nothing is fitted, so the task is its own preparation
    reader: TableReader

    def __init__(
        self,
        train: Source,
        label: str | None = None,
        *,
        dev: Source | None = None,
        positive: str | float | None = None,
        groups: str | None = None,
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        decimal: str | None = None,
    ) -> None:
        sheet = read_sheet(train, decimal)
        label = find_label(sheet, label)
        if groups is not None:
            sheet.column(groups)
        sheet = labelled(sheet, label)
        classes = Classes.of(sheet, label, positive)
        self.columns = choose_columns(sheet, (label, groups), features, ignore, nominal)
        self.reader = TableReader(self.columns, groups, decimal, classes)
        self.unit_name = "group" if groups else "row"

        rows = self.reader.rows(sheet)
        leakage_checks.warn_of_giveaways(sheet.source, self.columns, rows.matrix, rows.truth)
        if groups is None and dev is None:
            warn_of_hidden_groups(sheet.source, self.columns, rows.matrix, rows.truth)
        self._rows = rows
        self._units = (
            stratified_blocks(rows.truth) if groups is None else rows.groups.astype(np.intp)
        )
        self.strata = commonest_classes(self._units, rows.truth)
        self.training, self.dev = tuple(range(len(self.strata))), ()
        self.positive_share = float(np.mean(rows.truth > 0))
        self.space = self._space()

        self._seen = [self._rows]
        self._seen_groups = set(sheet.ids(groups)[1] if groups else ())
        if dev is not None:
            sheet, rows = self._unseen(dev, "dev")
            self.dev = (len(self.training),)
            self._seen.append(replace(rows, groups=rows.groups + len(self._units)))
            self._seen_groups |= set(sheet.ids(groups)[1] if groups else ())

    def __repr__(self) -> str:
        return (
            f"<Table: {len(self._rows.ids):,} training rows, "
            f"{counted(len(self.columns), 'feature')}, {len(self._rows.classes)} classes>"
        )

    def prepare(self, train: Units, seed: int) -> Prepared:
        return self

    def rows(self, units: Units, values: Values) -> TableRows:
        if units == self.dev:
            return self._seen[-1]
        return self._rows.only(np.isin(self._units, units))

    def describe(self) -> dict[str, str]:
        classes = self.reader.classes
        parts = [(r.classes, r.truth, r.groups) for r in self._seen]
        return {
            "task": "table",
            "data": digest(*(each for part in parts for each in part)),
            "features": digest(self.columns, *(rows.matrix for rows in self._seen)),
            "rows": str(len(self._rows.ids)),
            "label": classes.label,
            "classes": str(len(classes.names)),
            "positive": classes.names[1] if classes.are_two else "None",
        }

    def check_unseen(self, test: Any) -> None:
        self._unseen(test, "test")

    def _unseen(self, data: Source, role: str) -> tuple[Sheet, TableRows]:
        sheet = labelled(read_sheet(data, self.reader.decimal), self.reader.classes.label)
        rows = self.reader.rows(sheet)
        new, *known = (leakage_checks.fingerprints(r.matrix, r.truth) for r in (rows, *self._seen))
        leakage_checks.warn_of_repeats(sheet.source, role, new, np.concatenate(known))
        if self.reader.groups:
            leakage_checks.warn_of_shared_groups(
                sheet.source, role, sheet.ids(self.reader.groups)[1], self._seen_groups
            )
        return sheet, rows

    def _space(self) -> Space:
        dimensions = switches(self.columns)
        if self.reader.classes.are_two:
            dimensions |= sampling.dimensions()
            dimensions["decoding.threshold"] = decoding.DIMENSIONS["decoding.threshold"]
        return Space(dimensions)
