"""`metaopt corpus`: show corpus statistics, or download a public corpus."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from metaopt.cli.options import NO_MENTIONS, AsJson, Encoding, SkipBroken
from metaopt.errors import notify, unknown_name

Mirror = Annotated[str | None, Option(help="The URL of a mirror of raw.githubusercontent.com.")]

corpus = Typer(help="Show corpus statistics, or download a public corpus.", no_args_is_help=True)


@corpus.command()
def stats(
    paths: Annotated[list[str], Argument(help="Files, folders, globs or corpus names.")],
    skip_broken: SkipBroken = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Count documents, mentions, chains, and all pairs of gold mentions."""
    from metaopt.coreference.table import table_bytes
    from metaopt.corpus import locate, read_corpus
    from metaopt.corpus.statistics import count

    files = [file for path in paths for file in locate(path, Path())]
    counts = count(read_corpus(files, skip_broken=skip_broken, encoding=encoding))
    if not counts["mentions"]:
        notify(NO_MENTIONS)
    share = counts["positives"] / counts["pairs"] if counts["pairs"] else 0.0
    memory = table_bytes(counts["pairs"])
    if as_json:
        print(json.dumps({**counts, "positive_share": share, "table_bytes": memory}))
        return
    rows = {name: f"{value:,}" for name, value in counts.items()}
    rows |= {"positive share": f"{share:.1%}", "table memory": f"{memory / 1e6:,.1f} MB"}
    for name, value in rows.items():
        print(f"{name.capitalize():<15}{value:>14}")


@corpus.command()
def fetch(
    name: Annotated[str, Argument(help="gum, ontogum, litbank or openboek.")],
    to: Annotated[
        Path | None,
        Option(help="The folder of corpora. Default: $METAOPT_CORPORA, else your cache folder."),
    ] = None,
    mirror: Mirror = None,
) -> None:
    """Download a public corpus, and print its folder."""
    from metaopt._utils.folders import corpora_folder

    folder = to.expanduser() if to else corpora_folder()
    fetch_with_credit(name, folder, mirror)
    print(folder / name)


def fetch_with_credit(name: str, folder: Path, mirror: str | None) -> None:
    from metaopt.corpus import fetch
    from metaopt.corpus.named import CORPORA

    if name not in CORPORA:
        raise unknown_name("corpus", name, CORPORA)
    about = CORPORA[name]
    print(
        f"{about.credit}, from github.com/{about.repository} at {about.commit[:12]}\n"
        f"Licence: {about.licence}.",
        file=sys.stderr,
    )
    if not fetch.fetch(name, folder, mirror or fetch.HOST):
        print("The corpus is already there, and every file is intact.", file=sys.stderr)
