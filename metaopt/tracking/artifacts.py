"""The files that go with a search's run."""

from pathlib import Path

from metaopt.errors import notify
from metaopt.report.search_files import write_search_files
from metaopt.search import Result
from metaopt.tracking.pyfunc import write_model


def write_artifacts(result: Result, folder: Path) -> None:
    write_search_files(result, folder)
    try:
        write_model(result.model, folder / "model")
    except Exception as error:  # a foreign part that cannot be stored must not cost the search
        notify(f"MLflow gets the search without its model, which cannot be saved: {error}")
