"""The `Table` task: classify the rows of a table."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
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
from metaopt.tasks.folds import majority_classes, strata_of, stratified_blocks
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
from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.rows import TableRows
from metaopt.tasks.table.targets import (
    BYTES_PER_SCORE,
    Kind,
    find_label,
    kind_for,
    likely_kind,
    stated_kind,
    target_of,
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
    target : {"classes", "numbers"}, optional
        What the label holds. By default it follows from the metric, or else from the values.
    order : list, optional
        The classes from lowest to highest. By default, the order of an ordered categorical.
    weights : str or array, optional
        A column, or a value for each row, that says how much it counts in training and scoring.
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
        target: str | None = None,
        order: Sequence[Any] | None = None,
        weights: str | ArrayLike | None = None,
        positive: str | float | None = None,
        groups: str | ArrayLike | None = None,
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        decimal: str | None = None,
        encoding: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        apart = is_array(groups), is_array(weights)
        source, label, groups, weights = joined(train, label, groups, weights)
        whole = read_sheet(source, decimal, encoding, missing)
        self._rows_given = len(source if isinstance(source, pd.DataFrame) else whole)
        label = find_label(whole, label)
        groups, weights = (name and whole.column(name).name for name in (groups, weights))
        added = [label, *compress((groups, weights), apart)]
        inputs = Inputs(tuple(name for name in whole.columns if name not in added))
        self._stated = stated_kind(target, positive, order)
        reading: dict[str, Any] = {"encoding": encoding, "missing": missing}
        self._given = whole, label, groups, weights, positive, order, features, ignore, nominal
        self._more = decimal, inputs, reading, dev
        self._build(self._stated or likely_kind(whole, label))

    def _build(self, kind: Kind) -> None:
        sheet, label, groups, weights, positive, order, features, ignore, nominal = self._given
        decimal, inputs, reading, dev = self._more
        target = target_of(sheet, label, kind, positive, order)
        sheet, reserved = target.labelled(sheet), (label, groups, weights)
        self.target, self.usual_metric = kind, "rmse" if kind == "numbers" else "accuracy"
        self.columns = choose_columns(sheet, reserved, features, ignore, nominal)
        self._ids = left_out(sheet, self.columns, reserved, features, ignore)
        self.reader = TableReader(self.columns, groups, decimal, target, inputs, weights, **reading)
        self.unit_name = "group" if groups else "row"

        rows = self.reader.rows(sheet)
        self._strata = strata = strata_of(rows.truth)
        if weights and rows.weights is not None:
            self.weight_unit = float(rows.weights.mean())
            rows.weights = rows.weights / self.weight_unit
        leakage_checks.warn_of_label_leaks(sheet.source, self.columns, rows.matrix, strata)
        leakage_checks.warn_of_telling_ids(sheet.source, self.columns, rows.matrix, strata)
        if groups is None and dev is None:
            warn_of_hidden_groups(sheet.source, self.columns, rows.matrix, strata)
        self._rows = rows
        self._units = stratified_blocks(strata) if groups is None else rows.groups.astype(np.intp)
        self.strata = majority_classes(self._units, strata)
        self.training, self.dev = tuple(range(len(self.strata))), ()
        self.positive_share = float(np.mean(strata > 0)) if target.names else 0.5
        self.n_rows, self.class_shares, self.memory = len(rows.truth), (), MemoryEstimate()
        self.space = self._space()
        if len(target.names) > 2:
            self.class_shares = tuple((np.bincount(rows.truth) / len(rows.truth)).tolist())
            self.memory = MemoryEstimate(each_job=len(sheet) * len(target.names) * BYTES_PER_SCORE)

        self._seen = [self._rows]
        self._seen_groups = set(sheet.ids(groups)[1] if groups else ())
        if dev is not None:
            sheet, rows = self._read_held_out(dev, "dev")
            self.dev = (len(self.training),)
            self._seen.append(replace(rows, groups=rows.groups + len(self._units)))
            self._seen_groups |= set(sheet.ids(groups)[1] if groups else ())

    def __repr__(self) -> str:
        names = self.reader.target.names
        holds = f"{len(names)} classes" if names else "numbers"
        return (
            f"<Table: {len(self._rows.ids):,} training rows, "
            f"{counted(len(self.columns), 'feature')}, {holds}>"
        )

    def for_metric(self, metric: Metric) -> Self:
        if self._stated or (kind := kind_for(metric) or self.target) == self.target:
            return self
        task = copy.copy(self)
        with recorded_leaks() as leaks:
            task._build(kind)
        task.warnings = tuple(leaks)
        return task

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
            leakage_checks.warn_of_telling_ids(sheet.source, columns, rows.matrix, self._strata)
        task.warnings += tuple(leaks)
        return task

    def divided_by(self, splitter: Splitter) -> tuple[Self, GivenFolds]:
        rows, label, groups = self._rows, self.reader.target.label, self.reader.groups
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
        task.strata = majority_classes(task._units, self._strata)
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
        target = self.reader.target
        parts = [(r.target.names, r.truth, r.groups) for r in self._seen]
        weights = [r.weights for r in self._seen if r.weights is not None]
        order = getattr(target, "order", ())
        return {
            "task": "table",
            "data": digest(*(each for part in parts for each in part), *weights),
            "features": features_digest(self.columns, (rows.matrix for rows in self._seen)),
            "rows": str(len(self._rows.ids)),
            "label": target.label,
            "classes": str(len(target.names)),
            "positive": target.names[1] if len(target.names) == 2 else "None",
            **({"order": ", ".join(order)} if order else {}),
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
        if len(self.reader.target.names) == 2:
            dimensions |= sampling.dimensions()
            dimensions["decoding.threshold"] = decoding.THRESHOLDS
        return Space(dimensions)
