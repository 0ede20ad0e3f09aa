"""Put a model's folder among its run's files, and on MLflow's Models page."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from metaopt._utils.digests import file_digest
from metaopt.tracking.pyfunc import PACKAGES
from metaopt.tracking.records import KEY, MODEL, RunRecord
from metaopt.tracking.store import Store, if_supported, local_path

_MODEL_PARAMS = ("learner", "strategy", "metric", "seed")
_MODEL_TAGS = ("members", "optimistic", "result", "warnings")


def model_entry(store: Store, run: Any, record: RunRecord, is_wanted: bool) -> Any:
    """Find or create this result's entry on the Models page, if the store has that page.

    Those of the run's earlier results are deleted.
    """
    experiment, run_id, found = run.info.experiment_id, run.info.run_id, None
    tags = {KEY: record.key} | {k: v for k, v in record.tags.items() if k in _MODEL_TAGS}
    params = {key: value for key, value in record.params.items() if key in _MODEL_PARAMS}
    with if_supported():
        listed = store.client.search_logged_models([experiment], f"tags.`{KEY}` = '{record.key}'")
        for model in (each for each in listed if each.source_run_id == run_id):
            if found is None and model.tags.get("result") == tags.get("result"):
                found = model
            elif "result" in tags:  # a search that was stopped keeps its earlier model
                store.client.delete_logged_model(model.model_id)
        if is_wanted and found is None:
            name = re.sub(r"""[/:.%"']""", "_", record.name)[:250]  # which MLflow refuses
            found = store.client.create_logged_model(experiment, name, run_id, tags, params)
    return found


def log_model(store: Store, run: Any, entry: Any, folder: Path) -> None:
    """`runs:/RUN/model` finds no entry with a telling name, so the run holds the files too."""
    from mlflow.entities import LoggedModelOutput

    run_id = run.info.run_id
    store.client.log_artifacts(run_id, str(folder), MODEL)
    if entry is not None and entry.status != "READY":
        store.client.log_model_artifacts(entry.model_id, str(folder))
        outputs = run.outputs.model_outputs if run.outputs else []
        if all(output.model_id != entry.model_id for output in outputs):
            store.client.log_outputs(run_id, [LoggedModelOutput(entry.model_id, 0)])
        store.client.finalize_logged_model(entry.model_id, "READY")
    if store.is_local and entry and (files := local_path(run.info.artifact_uri)):
        with suppress(OSError):  # not every file system has hard links
            _keep_once(files / MODEL, local_path(entry.artifact_location) or files / MODEL)


def delete_model(store: Store, run: Any) -> None:
    """Delete the model among the run's files. Writing over it would change its links too."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    files = get_artifact_repository(run.info.artifact_uri, tracking_uri=store.uri)
    if any(each.path == MODEL for each in files.list_artifacts()):
        with if_supported():
            files.delete_artifacts(MODEL)


def is_registered(store: Store, run_id: str) -> bool:
    """Whether a version in the store's own registry refers to the run's files."""
    from mlflow.exceptions import MlflowException

    with suppress(MlflowException):  # it may have no registry, or one that copies the files
        return bool(store.client.search_model_versions(f"run_id = '{run_id}'", max_results=1))
    return False


def _keep_once(of_run: Path, of_entry: Path) -> None:
    """Replace copies by hard links: of the model, and of the packages that all models share."""

    def link(original: Path, copy: Path) -> None:
        os.link(original, new := copy.with_name(".link"))
        new.replace(copy)
        new.unlink(missing_ok=True)  # it stays if both were the same file already

    for file in of_run.glob(f"{PACKAGES}/*"):
        shared = of_run.parents[2] / PACKAGES / f"{file_digest(file)}-{file.name}"
        shared.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            os.link(file, shared)
        link(shared, file)
    for file in (*of_run.glob("model.*"), *of_run.glob(f"{PACKAGES}/*")):
        link(file, of_entry / file.relative_to(of_run))
