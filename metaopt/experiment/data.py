"""From an experiment's [data] to tasks, each with its test data."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaopt.corpus import Document, locate, read_corpus
from metaopt.errors import UserError
from metaopt.experiment import sheets
from metaopt.experiment.loading import Experiment, located
from metaopt.tasks import Coreference, Task
from metaopt.tasks.sheets import find_sheets

_PLACEHOLDER = "{fold}"
_ROLES = ("train", "dev", "test")
_FILE_KEYS = (*_ROLES, *(f"{role}_clusters" for role in _ROLES))


@dataclass(frozen=True)
class Round:
    """What one set of searches works on. With outer folds, each is a round."""

    task: Task
    test: Any
    fold: int | None


def rounds(experiment: Experiment) -> Iterator[Round]:
    """One at a time, since a task holds its table. Every path is checked first."""
    count = experiment.file.validation.outer_folds
    folds = [None] if count is None else list(range(count))
    files = [{key: _files(experiment, key, fold) for key in _FILE_KEYS} for fold in folds]
    are_given = files[0] != files[-1]
    if count and files[0]["test"] and files[0]["test"] == files[-1]["test"]:
        raise UserError(
            f"{experiment.path}, at validation.outer_folds: the outer folds take the place of a "
            f"test set. Remove data.test, or name each fold's files with {_PLACEHOLDER}."
        )
    skip_broken = experiment.file.data.skip_broken
    for fold, paths in zip(folds, files, strict=True):
        if experiment.file.data.task != "coreference":
            cut = (fold, count) if count and fold is not None and not are_given else None
            yield Round(*_sheet_task(experiment, paths, cut), fold)
            continue
        train, dev, test = (
            read_corpus(paths[role], skip_broken=skip_broken) if paths[role] else []
            for role in _ROLES
        )
        if count and fold is not None and not are_given:
            with located(experiment.path, "validation.outer_folds"):
                train, test = _outer_fold(train, fold, count)
        with located(experiment.path, "data"):
            task = _task(experiment, train, dev)
        yield Round(task, test or None, fold)


def _files(experiment: Experiment, role: str, fold: int | None) -> list[Path]:
    data, base = experiment.file.data, experiment.path.parent
    # Where the named folder is absent, as on another machine, fetched corpora serve.
    corpora = base / Path(data.corpora).expanduser() if data.corpora else None
    corpora = corpora if corpora and corpora.is_dir() else None
    specs: list[str] = getattr(data, role) or []
    with located(experiment.path, f"data.{role}"):
        if fold is None and any(_PLACEHOLDER in spec for spec in specs):
            raise UserError(f"{_PLACEHOLDER} needs outer_folds under [validation].")
        specs = [spec.replace(_PLACEHOLDER, str(fold)) for spec in specs]
        if data.task != "coreference":
            return [file for spec in specs for file in find_sheets(spec, base)]
        return [file for spec in specs for file in locate(spec, base, corpora)]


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
