"""From an experiment's [data] to a task of coreference, and its test documents."""

from metaopt.coreference.task import Coreference
from metaopt.corpus import Document, read_corpus
from metaopt.errors import UserError
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.schema import ROLES
from metaopt.experiment.sheets import Cut, Files
from metaopt.tasks import Task


def task(experiment: Experiment, files: Files, cut: Cut) -> tuple[Task, list[Document] | None]:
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
