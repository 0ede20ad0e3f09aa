"""From an experiment's [data] to a task of tables or of own pairs, and its test data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.schema import ROLES, Data
from metaopt.tasks import OwnPairs, Table, Task
from metaopt.tasks.sheets import Sheet, read_sheet
from metaopt.tasks.table.classes import Classes, find_label, labelled
from metaopt.tasks.table.folds import outer_fold

Files = dict[str, list[Path]]  # by their key under [data]
Cut = tuple[int, int] | None  # which outer fold to take from the training data, and of how many


def task(experiment: Experiment, files: Files, cut: Cut) -> tuple[Task, Any]:
    file = experiment.file
    with located(experiment.path, "data"):
        if file.data.task == "table":
            return _table(file.data, files, cut)
        return _own_pairs(file.data, file.metric.singletons, files, cut)


def _table(data: Data, files: Files, cut: Cut) -> tuple[Task, Any]:
    read = _reader(files, data.decimal)
    train, positive = read_sheet(files["train"], data.decimal), data.positive
    test = read("test")
    if cut:
        label = find_label(train, data.label)
        whole = labelled(train, label)
        classes = Classes.of(whole, label, positive)
        positive = classes.names[1] if classes.are_two else None  # the same in every fold
        train, test = outer_fold(whole, label, data.groups, *cut)
        if not classes.are_two and len(train.names(label)[1]) <= 2:
            raise UserError(
                f"outer fold {cut[0]} holds all rows of a class, which leaves no more than two to "
                'learn. Remove the rarest class, or name one with positive = "...".'
            )
    return Table(train, data.label, dev=read("dev"), positive=positive, **_options(data)), test


def _own_pairs(data: Data, singletons: str, files: Files, cut: Cut) -> tuple[Task, Any]:
    read = _reader(files, data.decimal)
    train, dev, test = (
        (read(role), read(f"{role}_clusters")) if files[role] else None for role in ROLES
    )
    given: Any = train
    if cut:
        given, test = _outer_fold(given, data.groups, *cut)
    options = _options(data, "ids", "item", "cluster", "ordered")
    return OwnPairs(*given, dev=dev, singletons=singletons, **options), test


def _reader(files: Files, decimal: str | None) -> Callable[[str], Any]:
    return lambda key: read_sheet(files[key], decimal) if files[key] else None


def _options(data: Data, *further: str) -> dict[str, Any]:
    keys = {"groups", "features", "ignore", "nominal", "decimal", *further}
    return data.model_dump(include=keys, exclude_none=True)


def _outer_fold(
    sheets: tuple[Sheet, Sheet], groups: str | None, fold: int, count: int
) -> tuple[Any, Any]:
    if groups is None or groups not in sheets[1].columns:
        raise UserError(
            "outer folds would drop the pairs that cross them, and flatter the test score. Give "
            "test pairs, or name as groups a column of documents that both tables have."
        )
    codes, names = sheets[1].ids(groups)
    if len(names) < count:
        raise UserError(f"{count} outer folds need as many groups, not {len(names)}.")
    tested = {names[code] for code in list(dict.fromkeys(codes.tolist()))[fold::count]}
    train, test = [], []
    for sheet in sheets:
        codes, names = sheet.ids(groups)
        held_out = np.array([name in tested for name in names])[codes]
        train.append(sheet.only(~held_out))
        test.append(sheet.only(held_out))
    return tuple(train), tuple(test)
