"""The files that go with a search's run."""

from pathlib import Path

from metaopt.report.search_files import write_search_files
from metaopt.search import Result


def write_artifacts(result: Result, folder: Path) -> None:
    write_search_files(result, folder)
