"""`metaopt resolve`: apply a saved model to a corpus, plain text, a table or pairs."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from metaopt._utils.files import without_compression_suffix, write_text
from metaopt._utils.formatting import percent
from metaopt.cli.options import Encoding, Overwrite, SkipBroken, keeping, refuse_to_overwrite
from metaopt.errors import UserError

if TYPE_CHECKING:
    from metaopt.corpus import Document

_OTHER_FORMATS = {".json": "json", ".html": "html", ".htm": "html", ".txt": "text", ".md": "text"}
_STANDARD_INPUT = "-"


def resolve(
    model: Annotated[Path, Argument(help="A model.metaopt file, or a named model such as en.")],
    input: Annotated[
        str,
        Argument(help="A corpus, text, table or pairs: a file, folder or glob. - reads a pipe."),
    ] = _STANDARD_INPUT,
    out: Annotated[
        Path | None,
        Option(
            help="A .conllu, .conll, .jsonlines, .json or .html file, or a .txt file for the "
            "text with its pronouns replaced. For tables and pairs, a .csv, .tsv, .arff or "
            ".parquet file. Without it, the chains are printed."
        ),
    ] = None,
    trust: Annotated[
        bool, Option("--trust", help="Allow the model to run the code that it contains or imports.")
    ] = False,
    key: Annotated[
        str | None, Option(help="The gold standard: print the score, and mark errors in HTML.")
    ] = None,
    annotate: Annotated[
        str | None, Option(metavar="PIPELINE", help="Parse the input with this spaCy pipeline.")
    ] = None,
    skip_broken: SkipBroken = False,
    encoding: Encoding = "utf-8",
    probabilities: Annotated[
        bool, Option("--probabilities", help="Write the probability of each class or pair.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Find the chains in a corpus or text, the classes of a table, or the clusters of pairs."""
    from metaopt.resolvers.loading import load_model

    if input == _STANDARD_INPUT and sys.stdin.isatty():
        raise UserError("there is no input. Name a file, or pipe a text into the command.")
    loaded = load_model(model, trust=trust)
    with keeping(out, overwrite):
        if loaded.reader.kind == "coreference":
            if probabilities:
                raise UserError(f"{model}: is a coreference model. Leave out --probabilities.")
            _resolve_documents(loaded, model, input, out, key, annotate, skip_broken, encoding)
            return
        from metaopt.cli.resolve_rows import resolve_rows

        if out is None:
            raise UserError(f"{model}: is a model of a table or of pairs. Add --out FILE.csv.")
        if input == _STANDARD_INPUT:
            raise UserError(f"{model}: is a model of a table or of pairs. Name their file.")
        refuse_to_overwrite(out, [model])
        resolve_rows(loaded, input, out, key, annotate, encoding, probabilities)


def _resolve_documents(
    loaded: Any,
    model: Path,
    input: str,
    out: Path | None,
    key: str | None,
    annotate: str | None,
    skip_broken: bool,
    encoding: str,
) -> None:
    from metaopt.coreference.annotation.pipelines import import_spacy_lightly
    from metaopt.corpus import locate, read_corpus

    format = _format_of(out) if out else None
    data, files = _read_input(input, skip_broken, encoding)
    key_files = [] if key is None else locate(key, Path())
    keys = read_corpus(key_files, skip_broken=skip_broken, encoding=encoding) if key_files else None
    if out:
        refuse_to_overwrite(out, [model, *files, *key_files])
    if keys and isinstance(data, dict):
        raise UserError(
            f"{input}: plain text has other tokens than the key. Give the key as the input too, "
            "with --annotate PIPELINE to replace its syntax."
        )

    settings, caption = loaded.reader.settings, ""
    import_spacy_lightly(annotate or settings.pipeline)
    responses = loaded.resolve(data, annotate=annotate)
    if keys:
        from metaopt.metrics import score

        scores = score(keys, responses, ["conll"], settings.matching)
        caption = f"CoNLL F1 {percent(scores['conll']['f1'])} with {settings.mentions} mentions, "
        caption += scores["signature"]
    if out is None:
        _print_chains(responses)
    elif format == "text":
        write_text(out, "\n".join(each.resolved_text.rstrip("\n") + "\n" for each in responses))
    elif format == "json":
        from metaopt.report.resolved.offsets import to_json

        write_text(out, json.dumps(to_json(responses), ensure_ascii=False) + "\n")
    elif format == "html":
        from metaopt.report.resolved.page import to_html

        write_text(out, to_html(responses, keys, settings.matching, caption))
    else:
        _write_corpus(responses, keys, out, format)
    if caption:
        print(caption)


def _write_corpus(
    responses: "list[Document]", keys: "list[Document] | None", out: Path, format: str | None
) -> None:
    from metaopt.corpus import write_corpus
    from metaopt.metrics.documents import responses_in_order

    if keys and _formats(keys) == {format} != _formats(responses):  # scorers need its headers
        pairs = zip(keys, responses_in_order(keys, responses), strict=True)
        responses = [gold.with_chains(response.chains) for gold, response in pairs]
    write_corpus(responses, out, format)


def _print_chains(documents: "list[Document]") -> None:
    """Print a line for each chain, under the document's name if there are several."""
    for document in documents:
        if len(documents) > 1:
            print(f"# {document.name}")
        for number, chain in enumerate(document.chain_texts, 1):
            print(f"{number}. " + " | ".join(" ".join(text.split()) for text in chain))
        if not document.chains:
            print("No chains were found.")


def _formats(documents: "list[Document]") -> set[str]:
    return {document.source.format for document in documents if document.source}


def _format_of(out: Path) -> str:
    from metaopt.corpus import formats

    suffix = Path(without_compression_suffix(out.name.lower())).suffix
    format = formats.by_suffix(out.name)
    if format and formats.FORMATS[format].writable:
        return format
    if suffix not in _OTHER_FORMATS:
        raise UserError(
            f"{out}: the suffix chooses the format. End the name in .conllu, .conll, .jsonlines, "
            ".json, .html or .txt."
        )
    return _OTHER_FORMATS[suffix]


def _read_input(
    spec: str, skip_broken: bool, encoding: str
) -> "tuple[list[Document] | dict[str, str], list[Path]]":
    """Read a corpus if any file holds one, or else texts by id. Also return the files."""
    from metaopt.corpus import locate, read_corpus
    from metaopt.corpus.paths import matches
    from metaopt.corpus.texts import holds_corpus, read_standard_input, read_texts

    if spec == _STANDARD_INPUT:
        return read_standard_input(skip_broken, encoding), []
    files = matches(spec, Path()) if spec else []
    if files and not any(map(holds_corpus, files)):
        return read_texts(files, encoding), files
    files = locate(spec, Path())
    return read_corpus(files, skip_broken=skip_broken, encoding=encoding), files
