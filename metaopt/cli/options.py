"""Options and checks that several commands share."""

import ctypes
import filecmp
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metaopt.errors import UserError, notify

NO_MENTIONS = (
    "the input marks no mentions where metaopt reads them: in CoNLL-2012's last column, CoNLL-U's "
    "Entity= or coref_chains=, \"clusters\" in jsonlines, MUC's <COREF> or ACE's <entity>."
)

Key = Annotated[str, Argument(help="The gold chains: a file, folder, glob or corpus name.")]
Match = Annotated[str, Option(help="How mentions match: exact, head or partial.")]
Singletons = Annotated[str, Option(help="keep or drop chains of one mention, on both sides.")]
Zeros = Annotated[str, Option(help="How zero mentions match: dependent or linear.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")]
Encoding = Annotated[str, Option(help="The encoding of the input files, such as cp1252.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an existing file, and keep no copy of it.")
]
SkipBroken = Annotated[
    bool, Option("--skip-broken", help="Leave out broken mentions, with a warning.")
]


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep standard output for the results, whether Python, C code or a subprocess prints."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
        os.dup2(results, 1)
        os.close(results)


def refuse_to_overwrite(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(map(output.samefile, inputs)):
        raise UserError(f"{output}: is part of the input, and would be lost. Choose another name.")


@contextmanager
def keeping(output: Path | None, overwrite: bool) -> Iterator[None]:
    """If the block changes an existing file, keep the former one as NAME.1.bak or NAME.2.bak."""
    if overwrite or output is None or not os.path.isfile(output):  # noqa: PTH113
        yield
        return
    names = (output.with_name(f"{output.name}.{number}.bak") for number in count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    try:
        shutil.copy2(output, copy)
    except OSError as error:
        raise UserError(
            f"{output}: exists, and no copy of it can be kept: {error.strerror}. Choose another "
            "name, or add --overwrite."
        ) from error
    try:
        yield
    finally:
        if output.is_file() and filecmp.cmp(output, copy, shallow=False):
            copy.unlink()
        else:
            notify(f"the former {output} is kept as {copy.name}. --overwrite keeps no copy.")
