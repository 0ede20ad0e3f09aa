"""Options and checks that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from metaopt.errors import UserError

NO_MENTIONS = (
    "the input marks no mentions where metaopt reads them: in CoNLL-2012's last column, CoNLL-U's "
    "Entity= or coref_chains=, \"clusters\" in jsonlines, MUC's <COREF> or ACE's <entity>."
)

AsJson = Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")]
Encoding = Annotated[str, Option(help="The encoding of the input files, such as cp1252.")]
SkipBroken = Annotated[
    bool, Option("--skip-broken", help="Leave out broken mentions, with a warning.")
]


def refuse_to_overwrite(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(map(output.samefile, inputs)):
        raise UserError(f"{output}: is part of the input, and would be lost. Choose another name.")
