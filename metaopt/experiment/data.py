"""From an experiment's [data] to a task of tables or of own pairs, and its test data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.coreference.task import Coreference
from metaopt.corpus import Document, locate, read_corpus
from metaopt.corpus.named import table_base
from metaopt.errors import UserError
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.schema import FILE_KEYS, ROLES, Data
from metaopt.tasks import OwnPairs, Table, Task
from metaopt.tasks.folds import outer_fold
from metaopt.tasks.sheets import Sheet, find_sheets, read_sheet
from metaopt.tasks.table.reader import Classes, find_label, labelled

Files = dict[str, list[Path]]  # by their key under [data]
Cut = tuple[int, int] | None  # which outer fold to take from the training data, and of how many


def _sheet_task(experiment: Experiment, files: Files, cut: Cut) -> tuple[Task, Any]:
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
        given, test = _pairs_fold(given, data.groups, *cut)
    options = _options(data, "ids", "item", "cluster", "ordered")
    return OwnPairs(*given, dev=dev, singletons=singletons, **options), test


def _reader(files: Files, decimal: str | None) -> Callable[[str], Any]:
    return lambda key: read_sheet(files[key], decimal) if files[key] else None


def _options(data: Data, *further: str) -> dict[str, Any]:
    keys = {"groups", "features", "ignore", "nominal", "decimal", *further}
    return data.model_dump(include=keys, exclude_none=True)


def _pairs_fold(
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


def _coreference(
    experiment: Experiment, files: Files, cut: Cut
) -> tuple[Task, list[Document] | None]:
    data, metric = experiment.file.data, experiment.file.metric
    train, dev, test = (
        read_corpus(files[role], skip_broken=data.skip_broken) if files[role] else []
        for role in ROLES
    )
    if cut:
        with located(experiment.path, "validation.outer_folds"):
            train, test = _outer_fold(train, *cut)
    with located(experiment.path, "data"):
        made = Coreference(
            train,
            data.mentions,
            dev=dev or None,
            match=metric.match,
            singletons=metric.singletons,
            zeros=metric.zeros,
            window=None if data.window == "all" else data.window,
            language=data.language,
            annotate=data.annotate,
            features=data.features,
            extra_features=data.extra_features,
        )
    return made, test or None


def _outer_fold(
    documents: list[Document], fold: int, count: int
) -> tuple[list[Document], list[Document]]:
    if len(documents) < count:
        raise UserError(f"{count} outer folds need as many documents, not {len(documents)}.")
    test = documents[fold::count]
    return [document for document in documents if document not in test], test


_FOLD, _DATASET = "{fold}", "{dataset}"


@dataclass(frozen=True)
class Round:
    """What one set of searches works on. Each data set, and each outer fold of it, is a round."""

    task: Task
    test: Any
    dataset: str | None
    fold: int | None
    np_types: str

    @cached_property
    def specialists(self) -> dict[str | None, Task]:
        if self.np_types == "together" or not isinstance(self.task, Coreference):
            return {}
        return {self.named(name): task for name, task in self.task.specialists().items()}

    @property
    def tasks(self) -> dict[str | None, Task]:
        """By the name of their data set."""
        if not self.specialists:
            return {self.dataset: self.task}
        whole: dict[str | None, Task] = {self.named("all"): self.task}
        return whole | self.specialists if self.np_types == "both" else self.specialists

    def named(self, part: str) -> str:
        return part if self.dataset is None else f"{self.dataset} {part}"


def rounds(experiment: Experiment) -> Iterator[Round]:
    """One at a time, since a task holds its table. Every path is checked first."""
    data, count = experiment.file.data, experiment.file.validation.outer_folds
    folds = [None] if count is None else list(range(count))
    datasets = [None] if data.datasets is None else list(data.datasets)
    files = {
        (dataset, fold): {key: _files(experiment, key, dataset, fold) for key in FILE_KEYS}
        for dataset, fold in product(datasets, folds)
    }
    first, last = files[datasets[0], folds[0]], files[datasets[0], folds[-1]]
    if count and first["test"] and first["test"] == last["test"]:
        raise UserError(
            f"{experiment.path}, at validation.outer_folds: the outer folds take the place of a "
            f"test set. Remove data.test, or name each fold's files with {_FOLD}."
        )
    make = _coreference if data.task == "coreference" else _sheet_task
    for (dataset, fold), paths in files.items():
        cut = (fold, count) if count and fold is not None and first == last else None
        task, test = make(experiment, paths, cut)
        yield Round(task, test, dataset, fold, data.np_types)


def _files(experiment: Experiment, role: str, dataset: str | None, fold: int | None) -> list[Path]:
    data, base = experiment.file.data, experiment.path.parent
    # Where the named folder is absent, as on another machine, fetched corpora serve.
    folder = base / Path(data.corpora).expanduser() if data.corpora else None
    folder = folder if folder and folder.is_dir() else None
    specs: list[str] = getattr(data, role) or []
    with located(experiment.path, f"data.{role}"):
        if fold is None and any(_FOLD in spec for spec in specs):
            raise UserError(f"{_FOLD} needs outer_folds under [validation].")
        has_dataset = any(_DATASET in spec for spec in specs)
        if dataset is None and has_dataset:
            raise UserError(f'{_DATASET} needs datasets = ["...", "..."] under [data].')
        if role == "train" and len(data.datasets or ()) > 1 and not has_dataset:
            raise UserError(f"all datasets would be these files. Put {_DATASET} in the path.")
        specs = [spec.replace(_FOLD, str(fold)).replace(_DATASET, str(dataset)) for spec in specs]
        if data.task != "coreference":
            found = (find_sheets(spec, table_base(spec, base, folder)) for spec in specs)
            return [file for files in found for file in files]
        return [file for spec in specs for file in locate(spec, base, folder)]
