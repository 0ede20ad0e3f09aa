"""From an experiment's [data] to tasks, each with its test data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from metaopt.corpus import Document, locate, read_corpus
from metaopt.errors import UserError
from metaopt.experiment import sheets
from metaopt.experiment.loading import Experiment, located
from metaopt.tasks import Coreference, Task
from metaopt.tasks.sheets import find_sheets

_FOLD, _DATASET = "{fold}", "{dataset}"
_ROLES = ("train", "dev", "test")
_FILE_KEYS = (*_ROLES, *(f"{role}_clusters" for role in _ROLES))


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
        (dataset, fold): {key: _files(experiment, key, dataset, fold) for key in _FILE_KEYS}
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
        yield Round(*make(experiment, paths, cut), dataset, fold, data.np_types)


def _files(experiment: Experiment, role: str, dataset: str | None, fold: int | None) -> list[Path]:
    data, base = experiment.file.data, experiment.path.parent
    # Where the named folder is absent, as on another machine, fetched corpora serve.
    corpora = base / Path(data.corpora).expanduser() if data.corpora else None
    corpora = corpora if corpora and corpora.is_dir() else None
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
            return [file for spec in specs for file in find_sheets(spec, base)]
        return [file for spec in specs for file in locate(spec, base, corpora)]


def _coreference(experiment: Experiment, files: sheets.Files, cut: sheets.Cut) -> tuple[Task, Any]:
    skip_broken = experiment.file.data.skip_broken
    train, dev, test = (
        read_corpus(files[role], skip_broken=skip_broken) if files[role] else [] for role in _ROLES
    )
    if cut:
        with located(experiment.path, "validation.outer_folds"):
            train, test = _outer_fold(train, *cut)
    with located(experiment.path, "data"):
        return _task(experiment, train, dev), test or None


def _sheet_task(experiment: Experiment, files: sheets.Files, cut: sheets.Cut) -> tuple[Task, Any]:
    file = experiment.file
    with located(experiment.path, "data"):
        if file.data.task == "table":
            return sheets.table(file.data, files, cut)
        return sheets.own_pairs(file.data, file.metric.singletons, files, cut)


def _outer_fold(
    documents: list[Document], fold: int, count: int
) -> tuple[list[Document], list[Document]]:
    if len(documents) < count:
        raise UserError(f"{count} outer folds need as many documents, not {len(documents)}.")
    test = documents[fold::count]
    return [document for document in documents if document not in test], test


def _task(experiment: Experiment, train: list[Document], dev: list[Document]) -> Task:
    data, metric = experiment.file.data, experiment.file.metric
    return Coreference(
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
