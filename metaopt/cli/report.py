"""`metaopt report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The output folder of a run.")],
) -> None:
    """Rebuild an experiment's HTML report, with its tables and figures, and print its path."""
    from metaopt.report.study.page import write_report

    print(write_report(folder))
