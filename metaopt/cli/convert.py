"""`metaopt convert`: write a corpus in another format."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from metaopt.cli.options import (
    NO_MENTIONS,
    Encoding,
    Overwrite,
    SkipBroken,
    keeping,
    refuse_to_overwrite,
)
from metaopt.errors import notify

if TYPE_CHECKING:
    from metaopt.corpus import Document


def convert(
    input: Annotated[str, Argument(help="A file, folder, glob or corpus name, in any format.")],
    output: Annotated[
        Path,
        Argument(help="A .conllu, .conll or .jsonlines file. Add .gz, .xz or .bz2 to compress it."),
    ],
    format: Annotated[
        str | None, Option(help="conllu, conll or jsonlines. Default: that of the suffix.")
    ] = None,
    skip_broken: SkipBroken = False,
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
) -> None:
    """Write a corpus as one file in another format."""
    from metaopt.corpus import locate, read_corpus, write_corpus
    from metaopt.corpus.files import format_for
    from metaopt.corpus.formats import by_suffix

    files = locate(input, Path())
    documents = read_corpus(files, skip_broken=skip_broken, encoding=encoding)
    refuse_to_overwrite(output, files)
    is_chosen = format or by_suffix(output.name)
    format = format_for(documents, output, format)
    with keeping(output, overwrite):
        write_corpus(documents, output, format)
    if not any(document.chains for document in documents):
        notify(NO_MENTIONS)
    if not is_chosen:
        notify(f"the suffix of {output} names no format, so it is one {format} file. See --format.")
    if losses := dict.fromkeys(_losses(documents, format)):
        notify(f"{output} lacks the input's {', '.join(losses)}.")


def _losses(documents: "Sequence[Document]", format: str) -> Iterator[str]:
    """Yield the annotation that the format cannot hold, if it affects scores or features."""
    for document in documents:
        syntax, mentions = document.syntax, document.mentions
        from_conllu = document.source is not None and document.source.format == "conllu"
        lost = {
            "dependency trees": format != "conllu" and syntax.heads,
            "mention heads": format != "conllu" and any(m.head is not None for m in mentions),
            "minimum spans": any(mention.minimum for mention in mentions),
            "parse bits": format != "conll" and syntax.parse_bits,
            "named entities": format != "conll" and syntax.names,
            "tags": format == "jsonlines" and (syntax.upos or syntax.xpos),
            "entity types and bridging, if any": from_conllu and mentions,
        }
        yield from (name for name, is_lost in lost.items() if is_lost)
