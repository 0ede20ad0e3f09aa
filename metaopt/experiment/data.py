"""Build the tasks and test data that an experiment's [data] and outer folds describe."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt.coreference.leakage_checks import copy_groups
from metaopt.coreference.task import Coreference, named_encoder
from metaopt.corpus import read_corpus
from metaopt.errors import UserError
from metaopt.experiment.loading import FOLD, Experiment, find_files, located, sheet_of
from metaopt.experiment.schema import FILE_KEYS, ROLES, TABULAR_KEYS, DataSection
from metaopt.tasks import OwnPairs, Table, Task
from metaopt.tasks.folds import outer_fold
from metaopt.tasks.sheets import Sheet

Files = dict[str, list[Path]]  # by their key under [data]
Fold = tuple[int, int]  # the outer fold to split off the training data, and the number of folds


@dataclass(frozen=True)
class DataSplit:
    """The task and the test data of one data set, or of one of its outer folds."""

    task: Task
    test: Any
    dataset: str | None
    fold: int | None
    np_types: str

    @cached_property
    def specialists(self) -> dict[str | None, Task]:
        """One task for each type of noun phrase, if the experiment separates them."""
        if self.np_types == "together" or not isinstance(self.task, Coreference):
            return {}
        return {self.named(name): task for name, task in self.task.specialists().items()}

    @property
    def tasks(self) -> dict[str | None, Task]:
        """All tasks to search on, by the data set name under which they are reported."""
        if not self.specialists:
            return {self.dataset: self.task}
        whole: dict[str | None, Task] = {self.named("all"): self.task}
        return whole | self.specialists if self.np_types == "both" else self.specialists

    def named(self, part: str) -> str:
        return part if self.dataset is None else f"{self.dataset} {part}"


@dataclass(frozen=True)
class Source:
    """The files of a `DataSplit`. It is loaded only when it is needed, since it may be large."""

    experiment: Experiment
    files: Files
    outer: Fold | None
    dataset: str | None
    fold: int | None

    @property
    def title(self) -> str:
        return f"{self.dataset or 'data'}{'' if self.fold is None else f' fold {self.fold}'}"

    def load(self) -> DataSplit:
        data = self.experiment.file.data
        if data.task == "table":
            task, test = _table(
                self.experiment, self.files, self.outer, data.label_of(self.dataset)
            )
        else:
            build = _own_pairs if data.task == "pairs" else _coreference
            task, test = build(self.experiment, self.files, self.outer)
        return DataSplit(task, test, self.dataset, self.fold, data.np_types)

    def digest(self, of_file: Callable[[Path], str]) -> str:
        """A digest of the files and the encoder. A pipe can be read only by `load`."""
        with located(self.experiment.path, "data.encoder"):
            encoders = [named_encoder(name)] if (name := _encoder(self.experiment)) else []
        return digest(
            *encoders,
            *(
                (role, path.name, of_file(path) if path.is_file() else uuid.uuid4().hex)
                for role, paths in self.files.items()
                for path in paths
            ),
        )


def sources(experiment: Experiment) -> list[Source]:
    """Find the files of every data set and outer fold."""
    data, count = experiment.file.data, experiment.file.validation.outer_folds
    folds = [None] if count is None else list(range(count))
    datasets = [None] if data.datasets is None else list(data.datasets)
    files = {
        (dataset, fold): {
            key: find_files(experiment.path, data, key, dataset, fold) for key in FILE_KEYS
        }
        for dataset, fold in product(datasets, folds)
    }
    first, last = files[datasets[0], folds[0]], files[datasets[0], folds[-1]]
    if count and first["test"] and first["test"] == last["test"]:
        raise UserError(
            f"{experiment.path}, at validation.outer_folds: the outer folds take the place of a "
            f"test set. Remove data.test, or name each fold's files with {FOLD}."
        )
    found = []
    for (dataset, fold), paths in files.items():
        outer = (fold, count) if count and fold is not None and first == last else None
        found.append(Source(experiment, paths, outer, dataset, fold))
    return found


def _coreference(experiment: Experiment, files: Files, outer: Fold | None) -> tuple[Task, Any]:
    data, metric = experiment.file.data, experiment.file.metric
    train, dev, test = (
        read_corpus(files[role], skip_broken=data.skip_broken, encoding=data.encoding or "utf-8")
        if files[role]
        else []
        for role in ROLES
    )
    if outer:
        with located(experiment.path, "validation.outer_folds"):
            is_test = outer_fold(copy_groups(train).astype(np.intp), *outer, "distinct document")
        train, test = list(compress(train, ~is_test)), list(compress(train, is_test))
    with located(experiment.path, "data"):
        task = Coreference(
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
            encoder=_encoder(experiment),
        )
    return task, test or None


def _encoder(experiment: Experiment) -> str | None:
    """Like other paths, a folder or a file is looked for beside the experiment file."""
    name = experiment.file.data.encoder
    return str(path) if name and (path := experiment.path.parent / name).exists() else name


def _table(
    experiment: Experiment, files: Files, outer: Fold | None, label: str | None
) -> tuple[Task, Any]:
    data = experiment.file.data
    with located(experiment.path, "data"):
        train = experiment.read_ahead.pop(tuple(files["train"]), None) or sheet_of(
            files["train"], data
        )
        options = _options(data, "order", "positive", "weights", "time", "target")
        task = Table(train, label, dev=_read(files["dev"], data), **options)
        task = task.for_metric(experiment.metric)
        return task.outer_fold(*outer) if outer else (task, _read(files["test"], data))


def _own_pairs(experiment: Experiment, files: Files, outer: Fold | None) -> tuple[Task, Any]:
    data, singletons = experiment.file.data, experiment.file.metric.singletons

    def read(role: str) -> Any:
        if not files[role]:
            return None
        return _read(files[role], data), _read(files[f"{role}_clusters"], data)

    with located(experiment.path, "data"):
        train, dev, test = map(read, ROLES)
        if outer:
            train, test = _split_by_document(train, data.groups or None, outer)
        options = _options(data, "ids", "item", "cluster", "ordered")
        return OwnPairs(*train, dev=dev, singletons=singletons, **options), test


def _split_by_document(
    sheets: tuple[Sheet, Sheet], groups: str | None, outer: Fold
) -> tuple[Any, Any]:
    """Split (pairs, clusters) into a training and a test part of the same form."""
    if groups is None or groups not in sheets[1].columns:
        raise UserError(
            "outer folds would drop the pairs that cross them, and inflate the test score. Give "
            "test pairs, or name as groups a column of documents that both tables have."
        )
    codes, names = sheets[1].ids(groups)
    tested = {names[code] for code in np.unique(codes[outer_fold(codes, *outer, "group")])}
    train, test = [], []
    for sheet in sheets:
        codes, names = sheet.ids(groups)
        is_test = np.array([name in tested for name in names])[codes]
        train.append(sheet.subset(~is_test))
        test.append(sheet.subset(is_test))
    return tuple(train), tuple(test)


def _read(paths: list[Path], data: DataSection) -> Sheet | None:
    return sheet_of(paths, data) if paths else None


def _options(data: DataSection, *further: str) -> dict[str, Any]:
    keys = {*TABULAR_KEYS, "features", "encoding", *further}
    return data.model_dump(include=keys, exclude_none=True)
