"""`metaopt run` and `metaopt report`: run an experiment and report on it."""

import json
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from metaopt.cli.options import AsJson, prints_to_stderr

Out = Annotated[Path | None, Option(help="The output folder. Default: results/NAME.")]
Jobs = Annotated[int | None, Option(min=1, help="The number of cores to use. Default: all.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set a key of the experiment file; may be repeated."),
]


def run(
    experiment: Annotated[Path, Argument(help="A TOML file.")],
    out: Out = None,
    jobs: Jobs = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
) -> None:
    """Search every learner with every strategy and seed. Run it again to resume."""
    run_file(experiment, assignments or [], out, as_json, jobs=jobs, scheduler=scheduler)


def run_file(
    path: Path, assignments: list[str], out: Path | None, as_json: bool, **how: Any
) -> None:
    with resumable(), prints_to_stderr():
        from metaopt.experiment import load_experiment, run_experiment
        from metaopt.report.closing import closing_table

        results = run_experiment(load_experiment(path, assignments), out, **how)
    print(json.dumps(results, indent=2, default=str) if as_json else closing_table(results))
    folder = Path(results["report"]).parent
    print(f"Models, responses and trials are in {folder}", file=sys.stderr)
    print(f"The report is {results['report']}", file=sys.stderr)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The output folder of a run.")],
    dataset: Annotated[
        str | None, Option(help="Report on this one of several data sets, with all its figures.")
    ] = None,
) -> None:
    """Rebuild an experiment's HTML report, with its tables and figures, and print its path."""
    from metaopt.report.study.page import write_report
    from metaopt.results.files import follow_move

    page = write_report(folder, dataset)
    follow_move(folder)
    print(page)


@contextmanager
def resumable() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, and print the command that resumes the run."""
    received = signal.SIGINT

    def interrupt(*_: object) -> None:
        nonlocal received
        received = signal.SIGTERM
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        command = shlex.join(["metaopt", *sys.argv[1:]])
        print(f"Stopped. Finished trials are kept. To resume, run: {command}", file=sys.stderr)
        raise Exit(128 + received) from None
