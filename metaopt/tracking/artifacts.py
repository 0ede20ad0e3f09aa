"""The files that go with a search's run."""

from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt.errors import notify
from metaopt.model import Model
from metaopt.report.files import Files
from metaopt.tracking.pyfunc import write_model


def write_artifacts(files: Files, model: Model, folder: Path) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)
    try:
        write_model(model, folder / "model")
    except Exception as error:  # a foreign part that cannot be stored must not cost the search
        notify(f"MLflow gets the search without its model, which cannot be saved: {error}")
