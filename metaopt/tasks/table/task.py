"""The `Table` task: classify the rows of a table."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, recorded_leaks, warn_of_leak
from metaopt.learners import Learner
from metaopt.metrics import Metric
from metaopt.space import Space, Values
from metaopt.tasks import decoding, leakage_checks, sampling
from metaopt.tasks.cells import Cells
from metaopt.tasks.features import (
    choose_columns,
    columns_for,
    encode,
    feature_dimensions,
    features_digest,
    left_out,
)
from metaopt.tasks.folds import majority_classes, stratified_blocks
from metaopt.tasks.leakage_checks import warn_of_hidden_groups
from metaopt.tasks.memory import MemoryEstimate
from metaopt.tasks.sheets import Sheet, Source, read_sheet
from metaopt.tasks.splitters import (
    GivenFolds,
    Splitter,
    is_positional,
    split_indices,
    splitter_name,
    units_within,
)
from metaopt.tasks.table.arrays import Inputs, is_array, joined, own_values
from metaopt.tasks.table.reader import (
    BYTES_PER_SCORE,
    Classes,
    TableReader,
    TableRows,
    drop_unlabelled,
    find_label,
)
from metaopt.tasks.task import Prepared, Task, Units, keeps_warnings


class Table(Task, Prepared):
    """A classification task on arrays, a data frame, or on CSV, ARFF or Parquet files.

    Parameters
    ----------
    train : DataFrame, array, path, or list of paths
        The training rows. A path may be a folder or a glob; its files make one table.
    label : str or array, optional
        The column to predict, or each row's class, as in `Table(X, y)`. By default, the column
        called class, label, target or y, or else the last attribute of an ARFF file.
    dev : DataFrame, (X, y), path, or list of paths, optional
        The rows to validate on. Without them, a search uses stratified cross-validation.
    positive : str or number, optional
        The positive class for Fβ. All other classes are merged into one.
    groups : str or array, optional
        A column, or a value for each row. Rows with the same value stay in the same fold.
    features : list of str, optional
        The columns to learn from. By default, all other columns that do not look like ids.
    ignore : list of str
        Columns to leave out.
    nominal : list of str
        Columns whose numbers are categories.
    decimal : {".", ","}, optional
        The decimal mark, for a file in which it is ambiguous.
    encoding : str, optional
        The encoding of CSV and ARFF files, such as "cp1252". By default, UTF-8.
    missing : list of str, optional
        The texts that stand for a missing value, besides an empty cell. By default, ?, NA, NULL
        and the like.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"size": [3, 1, 4, 1], "kind": ["a", "b", "a", "b"]})
    >>> Table(frame, label="kind")
    <Table: 4 training rows, 1 feature, 2 classes>
    """

    usual_metric = "accuracy"
    nbytes = 0  # nothing needs fitting, so `prepare` returns the task itself
    reader: TableReader
    _is_divided = False  # by a splitter

    @keeps_warnings
    def __init__(
        self,
        train: Source | ArrayLike,
        label: str | ArrayLike | None = None,
        *,
        dev: Source | tuple[Any, ...] | None = None,
        positive: str | float | None = None,
        groups: str | ArrayLike | None = None,
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        decimal: str | None = None,
        encoding: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        are_apart = is_array(groups)
        source, label, groups = joined(train, label, groups)
        sheet = read_sheet(source, decimal, encoding, missing)
        self._rows_given = len(source if isinstance(source, pd.DataFrame) else sheet)
        label = find_label(sheet, label)
        if groups is not None:
            sheet.column(groups)
        sheet = drop_unlabelled(sheet, label)
        classes = Classes.of(sheet, label, positive)
        self.columns = choose_columns(sheet, (label, groups), features, ignore, nominal)
        self._ids = left_out(sheet, self.columns, (label, groups), features, ignore)
        inputs = Inputs.of(sheet, label, classes.names, groups if are_apart else None)
        self.reader = TableReader(
            self.columns, groups, decimal, classes, inputs, encoding=encoding, missing=missing
        )
        self.unit_name = "group" if groups else "row"

        rows = self.reader.rows(sheet)
        leakage_checks.warn_of_label_leaks(sheet.source, self.columns, rows.matrix, rows.truth)
        leakage_checks.warn_of_telling_ids(sheet.source, self.columns, rows.matrix, rows.truth)
        if groups is None and dev is None:
            warn_of_hidden_groups(sheet.source, self.columns, rows.matrix, rows.truth)
        self._rows = rows
        self._units = (
            stratified_blocks(rows.truth) if groups is None else rows.groups.astype(np.intp)
        )
        self.strata = majority_classes(self._units, rows.truth)
        self.training, self.dev = tuple(range(len(self.strata))), ()
        self.positive_share = float(np.mean(rows.truth > 0))
        self.n_rows = len(rows.truth)
        if not classes.is_binary:
            self.class_shares = tuple((np.bincount(rows.truth) / len(rows.truth)).tolist())
        self.space = self._space()
        if not classes.is_binary:
            self.memory = MemoryEstimate(each_job=len(sheet) * len(classes.names) * BYTES_PER_SCORE)

        self._seen = [self._rows]
        self._seen_groups = set(sheet.ids(groups)[1] if groups else ())
        if dev is not None:
            sheet, rows = self._read_held_out(dev, "dev")
            self.dev = (len(self.training),)
            self._seen.append(replace(rows, groups=rows.groups + len(self._units)))
            self._seen_groups |= set(sheet.ids(groups)[1] if groups else ())

    def __repr__(self) -> str:
        return (
            f"<Table: {len(self._rows.ids):,} training rows, "
            f"{counted(len(self.columns), 'feature')}, {len(self._rows.classes)} classes>"
        )

    def for_learner(self, learner: Learner) -> Self:
        sheet = self._rows.cells.sheet
        if (columns := columns_for(learner, sheet, self.columns, self._ids)) == self.columns:
            return self
        task = copy.copy(self)
        task.columns, task.reader, task._ids = columns, replace(self.reader, columns=columns), []
        task._seen = [
            replace(r, matrix=encode(r.cells.sheet, columns), cells=Cells(r.cells.sheet, columns))
            for r in self._seen
        ]
        task._rows, task.space = task._seen[0], task._space()
        with recorded_leaks() as leaks:
            rows = task._rows
            leakage_checks.warn_of_telling_ids(sheet.source, columns, rows.matrix, rows.truth)
        task.warnings += tuple(leaks)
        return task

    def divided_by(self, splitter: Splitter) -> tuple[Self, GivenFolds]:
        rows, label, groups = self._rows, self.reader.classes.label, self.reader.groups
        sheet, name = rows.cells.sheet, splitter_name(splitter)
        if is_positional(splitter) and len(sheet) < self._rows_given:
            raise UserError(
                f"{sheet.source}: some rows were left out, so the positions in {name} would mean "
                "other rows. Remove those rows yourself, and then make the folds."
            )
        X, y = sheet.without(label).frame, own_values(sheet, label)
        splits = split_indices(splitter, X, y, own_values(sheet, groups) if groups else None, "row")
        task = copy.copy(self)
        task._units, task._is_divided = units_within(splits, self._units), True
        task.strata = majority_classes(task._units, rows.truth)
        task.training = tuple(range(len(task.strata)))
        if groups and any(np.isin(rows.groups[b], rows.groups[a]).any() for a, b in splits):
            with recorded_leaks() as leaks:
                warn_of_leak(
                    f"{name} scores rows whose {groups!r} it also trains on, so scores may be too "
                    "high for new groups. Use a splitter of groups, such as GroupKFold."
                )
            task.warnings += tuple(leaks)
        return task, GivenFolds.of(name, splits, task._units)

    def check_metric(self, metric: Metric) -> None:
        metric.check(self._rows.perfect())

    def prepare(self, train: Units, seed: int) -> Prepared:
        return self

    def rows(self, units: Units, values: Values) -> TableRows:
        if units == self.dev:
            return self._seen[-1]
        return self._rows.subset(np.isin(self._units, units))

    def describe(self) -> dict[str, str]:
        classes = self.reader.classes
        parts = [(r.classes, r.truth, r.groups) for r in self._seen]
        weights = [] if self._rows.weights is None else [self._rows.weights]
        return {
            "task": "table",
            "data": digest(*(each for part in parts for each in part), *weights),
            "features": features_digest(self.columns, (rows.matrix for rows in self._seen)),
            "rows": str(len(self._rows.ids)),
            "label": classes.label,
            "classes": str(len(classes.names)),
            "positive": classes.names[1] if classes.is_binary else "None",
            **({"units": digest(self._units)} if self._is_divided else {}),
        }

    def check_unseen(self, test: Any) -> None:
        self._read_held_out(test, "test")

    def _read_held_out(self, data: Any, role: str) -> tuple[Sheet, TableRows]:
        sheet = self.reader.read_labelled(data)
        rows = self.reader.rows(sheet)
        new, *known = (leakage_checks.row_hashes(r.matrix, r.truth) for r in (rows, *self._seen))
        leakage_checks.warn_of_repeats(sheet.source, role, new, np.concatenate(known))
        if self.reader.groups:
            leakage_checks.warn_of_shared_groups(
                sheet.source, role, sheet.ids(self.reader.groups)[1], self._seen_groups
            )
        return sheet, rows

    def _space(self) -> Space:
        dimensions = feature_dimensions(self.columns)
        if self.reader.classes.is_binary:
            dimensions |= sampling.dimensions()
            dimensions["decoding.threshold"] = decoding.THRESHOLDS
        return Space(dimensions)
