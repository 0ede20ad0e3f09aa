"""The command line. Commands import their dependencies when they run, so that `score` is quick."""

import atexit
import gc
import io
import sys
import warnings
from functools import cache
from typing import Any

import typer

from metaopt.cli.compare import compare
from metaopt.cli.convert import convert
from metaopt.cli.corpus import corpus
from metaopt.cli.demo import demo
from metaopt.cli.fit import fit
from metaopt.cli.listing import list_parts
from metaopt.cli.model import model
from metaopt.cli.resolve import resolve
from metaopt.cli.run import report, run
from metaopt.cli.score import score
from metaopt.cli.ui import ui
from metaopt.errors import Notice, UserError

app = typer.Typer(
    help="Train a learner for the metric it will be judged by.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(fit)
app.command("predict", help="Apply a model to new data. It is resolve under another name.")(resolve)
app.command()(run)
app.command()(score)
app.command()(compare)
app.command()(resolve)
app.command()(report)
app.command()(ui)
app.command("list")(list_parts)
app.command()(convert)
app.add_typer(corpus, name="corpus")
app.add_typer(model, name="model")


def main() -> None:
    gc.set_threshold(100_000)  # by default, collecting takes a third of the time of the imports
    atexit.register(gc.freeze)  # skips the collection at exit, which takes a second after MLflow
    # Escape what the output's encoding lacks, as standard error does.
    writes_anything = (sys.stdout.encoding, sys.stdout.errors) == ("utf-8", "surrogateescape")
    if isinstance(sys.stdout, io.TextIOWrapper) and not writes_anything:
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.simplefilter("default", Notice)
    warnings.showwarning = _show_warning
    try:
        app(prog_name="metaopt")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _print_once(f"warning: {message}")


@cache
def _print_once(line: str) -> None:
    """Python's own record of shown warnings is reset whenever a library changes the filters."""
    print(line, file=sys.stderr)
