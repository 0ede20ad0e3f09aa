"""The `Table` task: predict a class or a number for each row of a table."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, notify, warn_of_leak
from metaopt.learners import Learner
from metaopt.learners.frames import UserData, named_columns
from metaopt.metrics import Metric
from metaopt.space import Space, Values
from metaopt.tasks import decoding, folds, leakage_checks, sampling
from metaopt.tasks.columns import ColumnOptions, Encoder, Survey
from metaopt.tasks.memory import MemoryEstimate
from metaopt.tasks.sheets import Sheet, Source, read_sheet
from metaopt.tasks.sheets.sheet import Distinct
from metaopt.tasks.splitters import (
    GivenFolds,
    Splitter,
    is_positional,
    split_indices,
    splitter_name,
    units_within,
)
from metaopt.tasks.table.arrays import Inputs, is_array, is_unnamed, joined, own_values
from metaopt.tasks.table.division import Division, Option, identifies_only
from metaopt.tasks.table.fold import Fold, output_names
from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.rows import TableRows
from metaopt.tasks.table.targets import (
    BYTES_PER_SCORE,
    MANY_CLASSES,
    Classes,
    Kind,
    Numbers,
    find_label,
    kind_for,
    likely_kind,
    stated_kind,
)
from metaopt.tasks.task import Prepared, Task, Units, keeps_warnings


@dataclass(frozen=True)
class _Given:
    """The user's arguments, from which the task is built again for another target or fold."""

    sheet: Sheet
    n_rows: int  # before any were left out
    is_array: bool
    dev: Any
    kind: Kind | None
    positive: object
    order: Sequence[Any] | None
    groups: Option
    time: Option
    columns: ColumnOptions


class Table(Task, Prepared):
    """A task on arrays, a data frame, or on CSV, ARFF or Parquet files.

    Parameters
    ----------
    train : DataFrame, array, path, or list of paths
        The training rows. A path may be a folder or a glob; its files make one table.
    label : str or array, optional
        The column to predict, or each row's label, as in `Table(X, y)`. By default, the column
        called class, label, target or y, or else the last attribute of an ARFF file.
    dev : DataFrame, (X, y), path, or list of paths, optional
        The rows to validate on. Without them, a search uses cross-validation.
    target : {"classes", "numbers"}, optional
        What the label holds. By default it follows from the metric, or else from the values.
    order : list, optional
        The classes from lowest to highest. By default, the order of an ordered categorical.
    positive : str or number, optional
        The positive class for Fβ. All other classes are merged into one.
    weights : str or array, optional
        A column, or a value for each row, that says how much it counts in training and scoring.
    groups : str, array or False, optional
        A column, or a value for each row. Rows with the same value stay in the same fold. By
        default, those that would give one another away do.
    time : str or False, optional
        The column that orders the rows; folds then look only forward. By default, a date by which
        the rows are sorted.
    features : list of str, optional
        The columns to learn from. By default, all other columns that are no identifiers.
    ignore : list of str
        Columns to leave out.
    nominal, text : list of str
        Columns to read as categories, or as free text.
    dates : list of str, or mapping
        Columns to read as dates. A mapping gives each one's format, such as "%d/%m/%Y".
    decimal : {".", ","}, optional
        The decimal mark, for a file in which it is ambiguous.
    encoding : str, optional
        The encoding of CSV and ARFF files, such as "cp1252". By default, UTF-8.
    missing : list of str, optional
        The texts that stand for a missing value, besides an empty cell. By default, ?, NA, NULL
        and the like.

    Attributes
    ----------
    columns_report : dict of str to str
        What became of each column.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"size": [3, 1, 4, 1], "kind": ["a", "b", "a", "b"]})
    >>> Table(frame, label="kind")
    <Table: 4 training rows, 1 feature, 2 classes>
    """

    nbytes = 0  # without texts, nothing needs fitting, and `prepare` returns the task itself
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
        positive: str | float | None = None,
        weights: str | ArrayLike | None = None,
        groups: str | ArrayLike | Literal[False] | None = None,
        time: str | Literal[False] | None = None,
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        text: Sequence[str] = (),
        dates: Sequence[str] | Mapping[str, str] = (),
        decimal: str | None = None,
        encoding: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        are_apart = is_array(groups), is_array(weights)
        source, label, groups, weights = joined(train, label, groups, weights)
        sheet = read_sheet(source, decimal, encoding, missing)
        label = find_label(sheet, label)
        group, weight, clock = (n and sheet.column(n).name for n in (groups, weights, time))
        added = [label, *compress((group, weight), are_apart)]
        inputs = Inputs(tuple(name for name in sheet.columns if name not in added))
        self.reader = TableReader(
            Encoder(()),
            None,
            decimal,
            Numbers(label),
            inputs,
            weight or None,
            encoding=encoding,
            missing=missing,
        )
        size = len(source if isinstance(source, pd.DataFrame) else sheet)
        kind = stated_kind(target, positive, order)
        columns = ColumnOptions(features, ignore, nominal, text, dates)
        self._given = _Given(
            sheet, size, is_unnamed(train), dev, kind, positive, order, group, clock, columns
        )
        self._build(kind or likely_kind(sheet, label))

    def __repr__(self) -> str:
        names = self.reader.target.names
        holds = f"{len(names)} classes" if names else "numbers"
        features = counted(len(self.reader.input_types), "feature")
        return f"<Table: {self.n_rows:,} training rows, {features}, {holds}>"

    @property
    def columns_report(self) -> dict[str, str]:
        return dict(self.reader.columns_report)

    def for_metric(self, metric: Metric) -> Self:
        if self._given.kind or (kind := kind_for(metric) or self.target) == self.target:
            return self
        task = copy.copy(self)
        keeps_warnings(Table._build)(task, kind)
        if len(names := task.reader.target.names) > MANY_CLASSES:
            notify(
                f"{metric.name} scores classes, so the numbers in {task.reader.target.label!r} are "
                f"{len(names)} classes. For a quantity, choose 'rmse'; to confirm, set target = "
                '"classes".'
            )
        return task

    def for_learner(self, learner: Learner) -> Self:
        if (survey := self._survey.with_ids(named_columns(learner.estimator))) is self._survey:
            return self
        task = copy.copy(self)
        task._survey = survey
        task._encode(self._sheet)
        return task

    def in_folds(self, count: int) -> tuple[Self, GivenFolds | None]:
        if self._division.times is None:
            return self, None
        scored = folds.forward_folds(self._units, count)
        sides = tuple((tuple(range(each.start)), tuple(each)) for each in scored)
        return self, GivenFolds("time", sides)

    def divided_by(self, splitter: Splitter) -> tuple[Self, GivenFolds]:
        label, groups = self.reader.target.label, self.reader.groups
        sheet, name = self._sheet, splitter_name(splitter)
        if is_positional(splitter) and len(sheet) < self._given.n_rows:
            raise UserError(
                f"{sheet.source}: some rows were left out, so the positions in {name} would mean "
                "other rows. Remove those rows yourself, and then make the folds."
            )
        X, y = sheet.without(label).frame, own_values(sheet, label)
        splits = split_indices(splitter, X, y, own_values(sheet, groups) if groups else None, "row")
        task, together = copy.copy(self), self._division.together
        task._use_units(units_within(splits, self._units))
        task._is_divided, task.division = True, ""
        if any(np.isin(together[b], together[a]).any() for a, b in splits):
            related = (
                f"whose {groups!r} it also trains on" if groups else "that it trains on copies of"
            )
            warning = (
                f"{name} scores rows {related}, so scores may be too high. Give folds as a number, "
                "or use a splitter of groups, such as GroupKFold."
            )
            warn_of_leak(warning)
            task.warnings += (warning,)
        return task, GivenFolds.of(name, splits, task._units)

    def outer_fold(self, fold: int, count: int) -> tuple[Self, Sheet]:
        """Return the task of one outer fold, and its test rows. They are divided as folds are."""
        division, sheet = self._division, self._sheet
        if division.times is None:
            classes = self.reader.target.names
            strata = (
                sheet.factorize(self.reader.target.label, classes)[0] if classes else self._strata
            )
            is_test = folds.outer_fold(division.together, fold, count, self.unit_name, strata)
            is_training = ~is_test
        else:
            period = folds.periods(division.times, len(sheet))
            if len(scored := folds.forward_folds(period, count)) < count:
                raise UserError(
                    f"{count} outer folds need more than {count} values of {division.time!r}."
                )
            is_test, is_training = np.isin(period, scored[fold]), period < scored[fold].start
        task, target = copy.copy(self), self.reader.target
        given = replace(self._given, sheet=sheet.subset(is_training), kind=target.kind)
        task._given = replace(given, positive=target.positive)  # the same in every fold
        keeps_warnings(Table._build)(task, target.kind, division.of_rows(is_training))
        task.warnings = tuple(dict.fromkeys(self.warnings + task.warnings))
        if len(task.reader.target.names) <= 2 < len(target.names):
            raise UserError(
                f"outer fold {fold} leaves no more than two of the classes to learn. Remove the "
                'rarest class, or name one with positive = "...".'
            )
        return task, sheet.subset(is_test)

    def check_metric(self, metric: Metric) -> None:
        metric.check(self._seen[0].perfect())

    def check_unseen(self, test: Any) -> None:
        self._read_held_out(test, "test")

    def fingerprints(self, most: int | None = None) -> list[int]:
        return leakage_checks.fingerprints_of(self._sheet.frame, most)

    def user_data(self, frame: Callable[[], pd.DataFrame]) -> UserData:
        target = self.reader.target
        own = target.values if isinstance(target, Classes) and not target.merges else None
        return UserData(frame, list(self._survey.fields), self._given.is_array, own)

    def switched_on(self, values: Values) -> tuple[int, ...]:
        return self.reader.encoder.switched_on(values)

    def prepare(self, train: Units, seed: int) -> Prepared:
        if not self.reader.encoder.texts:
            return self
        return Fold(self.reader, self._plain, train, is_forward=self._division.times is not None)

    def rows(self, units: Units, values: Values) -> TableRows:
        if units == self.dev:
            return self._seen[-1]
        return self._seen[0].subset(np.isin(self._units, units))

    def describe(self) -> dict[str, str]:
        target, seen = self.reader.target, self._seen
        parts = [(rows.target.names, rows.truth, rows.groups) for rows in seen]
        weights = [rows.weights for rows in seen if rows.weights is not None]
        matrices, sheets = [r.matrix for r in seen], [r.cells.sheet for r in seen]
        return {
            "task": "table",
            "data": digest(*(each for part in parts for each in part), *weights),
            "features": self.reader.encoder.digest(matrices, sheets),
            "rows": str(self.n_rows),
            "label": target.label,
            "classes": str(len(target.names)),
            "positive": str(target.positive),
            **({"order": ", ".join(target.order)} if target.order else {}),
            **({"units": digest(self._units)} if self._is_divided else {}),
        }

    @property
    def _sheet(self) -> Sheet:
        """The training rows that have a label."""
        return self._seen[0].cells.sheet

    def _build(self, kind: Kind, division: Division | None = None) -> None:
        """Find the target, the columns and, unless it is given, the division."""
        given, label = self._given, self.reader.target.label
        target = (
            Numbers(label)
            if kind == "numbers"
            else Classes.of(given.sheet, label, given.positive, given.order)
        )
        sheet = target.labelled(given.sheet)
        truth = target.encode(sheet)[0]
        named = {given.groups: "the groups", self.reader.weights: "the weights", label: "the label"}
        survey = Survey.of(sheet, {k: v for k, v in named.items() if k}, given.columns)
        keys = {name: field.keys(sheet) for name, field in survey.fields.items()}
        self._division = division or Division.of(
            sheet, survey, keys, truth, given.groups, given.time
        )
        groups, together = self._division.groups, self._division.together
        is_chosen = groups in survey.fields and given.columns.features is None
        if groups and is_chosen and identifies_only(survey.fields[groups], sheet, keys[groups]):
            survey = survey.without(groups, "the groups")
        self._survey, self._strata = survey, folds.strata_of(truth)
        leakage_checks.warn_of_telling_columns(sheet.source, survey.used, keys, self._strata)
        self.reader = replace(self.reader, target=target, groups=groups)
        self.target, self.usual_metric = kind, "rmse" if kind == "numbers" else "accuracy"
        self.unit_name = "group" if groups else "row"
        self.division = self._division.reason if given.dev is None else ""
        self.n_rows, self.class_shares, self.memory = len(truth), (), MemoryEstimate()
        self.positive_share = float(np.mean(truth > 0)) if target.names else 0.5
        if len(target.names) > 2:
            self.class_shares = tuple((np.bincount(truth) / len(truth)).tolist())
            self.memory = MemoryEstimate(each_job=len(sheet) * len(target.names) * BYTES_PER_SCORE)
        if self._division.times is not None:
            self._use_units(folds.periods(self._division.times))
            self.strata = None
        elif groups and together.max() < folds.MAX_GROUPS:
            self._use_units(together)
        else:
            strata = folds.majority_classes(together, self._strata)
            self._use_units(folds.stratified_blocks(strata)[together])
        self._encode(sheet)

    def _use_units(self, units: folds.RowUnits) -> None:
        self._units, self.strata = units, folds.majority_classes(units, self._strata)
        self.training = tuple(range(units.max() + 1))
        self.dev = () if self._given.dev is None else (len(self.training),)

    def _encode(self, sheet: Sheet) -> None:
        target, times = self.reader.target, self._division.times
        encoder = Encoder.of(sheet, self._survey.used, output_names(target))
        report = self._survey.report(sheet.columns)
        report[target.label] += f", {len(target.names)} classes" if target.names else ", numbers"
        if lacking := len(self._given.sheet) - len(sheet):
            report[target.label] += f", lacking in {counted(lacking, 'row')}"
        self.reader = replace(self.reader, encoder=encoder, columns_report=report)
        self.columns, dimensions = encoder.columns, encoder.dimensions
        if len(target.names) == 2:
            dimensions |= sampling.dimensions() | {decoding.THRESHOLD: decoding.THRESHOLDS}
        self.space = Space(dimensions)

        rows = self.reader.rows(sheet)
        groups = self._division.together if times is None else folds.periods(times)
        rows.groups, rows.is_grouped = groups.astype(np.int32), rows.is_grouped or times is not None
        if self.reader.weights and rows.weights is not None:
            self.weight_unit = float(rows.weights.mean())
            rows.weights = rows.weights / self.weight_unit
        self._seen = [rows]
        if self._given.dev is not None:
            rows = self._read_held_out(self._given.dev, "dev")
            self._given = replace(self._given, dev=rows.cells.sheet)
            self._seen.append(replace(rows, groups=rows.groups + len(self._units)))
        self._texts = [[r.cells.sheet.distinct(t.name) for t in encoder.texts] for r in self._seen]
        for each in (self._given.sheet, *(rows.cells.sheet for rows in self._seen)):
            each.forget()

    def _plain(self, units: Units) -> tuple[TableRows, list[Distinct]]:
        rows = self.rows(units, Values({}))
        return rows, [each.of_rows(rows.ids) for each in self._texts[units == self.dev]]

    def _read_held_out(self, data: Any, role: str) -> TableRows:
        sheet, groups = self.reader.read_labelled(data), self.reader.groups
        rows = self.reader.rows(sheet)
        new, training, *dev = (each.hashes() for each in (rows, *self._seen))
        if any(np.array_equal(np.sort(new), np.sort(each)) for each in (training, *dev)):
            raise leakage_checks.same_data(sheet.source, role)
        if not groups:  # copies are no sign that rows repeat by chance
            training = training[np.unique(self._division.together, return_index=True)[1]]
        leakage_checks.check_repeats(sheet.source, role, new, np.concatenate([training, *dev]))
        if groups in sheet.columns and self._division.times is None:
            sheets = [r.cells.sheet for r in self._seen if groups in r.cells.sheet.columns]
            known = {name for each in sheets for name in each.distinct(groups).texts}
            leakage_checks.warn_of_shared_groups(
                sheet.source, role, sheet.distinct(groups).texts, known
            )
        self._sheet.forget()
        return rows
