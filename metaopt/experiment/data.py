"""From an experiment's [data] to tasks, each with its test data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from metaopt.coreference.task import Coreference
from metaopt.corpus import locate
from metaopt.errors import UserError
from metaopt.experiment import corpora, sheets
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.schema import FILE_KEYS
from metaopt.tasks import Task
from metaopt.tasks.sheets import find_sheets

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
    make = corpora.task if data.task == "coreference" else sheets.task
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
            return [file for spec in specs for file in find_sheets(spec, base)]
        return [file for spec in specs for file in locate(spec, base, folder)]
