"""Reading and writing a corpus, whatever its format."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from metaopt._utils.files import read_text, write_text
from metaopt.corpus import formats
from metaopt.corpus.document import Document
from metaopt.corpus.formats import FORMATS
from metaopt.corpus.formats.reading import Notes, Reading, quoted
from metaopt.corpus.paths import Paths, find_files
from metaopt.errors import UserError, unknown_name

_WRITABLE = [name for name, form in FORMATS.items() if form.writable]
_BYTES_WORTH_A_BAR = 8 << 20  # below this, importing the bar costs more than it tells


def read_corpus(paths: Paths, *, skip_broken: bool = False) -> list[Document]:
    """The documents in a file, folder or glob, or in a list of those.

    The format of each file is told from its content. With `skip_broken`, a broken mention is
    left out with a warning instead of being an error.
    """
    notes = Notes()
    documents: list[Document] = []
    for path in _with_progress(find_files(paths)):
        text, reading = read_text(path), Reading(path, skip_broken, notes)
        format = formats.detect(text)
        if format is None:
            raise _unrecognised(text, reading)
        documents += formats.reader(format)(text, reading)
    _require_distinct(documents)
    notes.tell()
    return documents


def _with_progress(files: list[Path]) -> Iterable[Path]:
    if sum(path.stat().st_size for path in files if path.is_file()) < _BYTES_WORTH_A_BAR:
        return files
    from metaopt._utils.progress import track

    return track(files, "Reading", unit="file")


def _unrecognised(text: str, reading: Reading) -> UserError:
    content = text.lstrip()
    if not content:
        return reading.error(1, "the file is empty. Check the step that wrote it.")
    line = text.count("\n", 0, len(text) - len(content)) + 1
    first = content[:100].partition("\n")[0]
    return reading.error(line, f"{quoted(first)} is not the start of {formats.KNOWN}.")


def _require_distinct(documents: Sequence[Document]) -> None:
    seen: dict[tuple[str, int], Document] = {}
    for document in documents:
        key = document.id, document.part
        if key in seen:
            raise UserError(
                f"{document.place()}: the document id {document.name!r} is used twice, first at "
                f"{seen[key].place()}. Give each its own id or part, or leave one out."
            )
        seen[key] = document


def write_corpus(
    documents: Iterable[Document] | Document,
    path: str | os.PathLike[str],
    format: str | None = None,
) -> None:
    """Write one file, all or nothing.

    The format ("conllu", "conll" or "jsonlines") defaults to that of the suffix, and then to the
    documents' own. A document written in its own format keeps all that is not coreference.
    """
    documents, path = checked_documents(documents), Path(os.path.expanduser(path))  # noqa: PTH111
    format = format_for(documents, path, format)
    _require_distinct(documents)
    write_text(path, "".join(f"{line}\n" for line in formats.writer(format)(documents)))


def format_for(documents: Iterable[Document], path: Path, format: str | None = None) -> str:
    format = format or formats.by_suffix(path.name) or _format_of(documents)
    if format not in FORMATS:
        raise unknown_name("format", format, _WRITABLE)
    if format not in _WRITABLE:
        suffixes = ", ".join(FORMATS[name].suffixes[0] for name in _WRITABLE)
        raise UserError(f"{path}: {format.upper()} files are only read. Write one of: {suffixes}.")
    return format


def checked_documents(given: Iterable[Document] | Document) -> list[Document]:
    """Documents from a user's code, which no reader has checked."""
    documents = [given] if isinstance(given, Document) else list(given)
    for document in documents:
        if not isinstance(document, Document):
            raise UserError(
                f"got a {type(document).__name__} where a Document belongs. Give documents, as "
                "metaopt.read_corpus returns them."
            )
        words = len(document.words)
        for mention in itertools.chain(*document.chains):
            has_nodes = mention.start < mention.end or mention.empty
            if not (has_nodes and 0 <= mention.start <= mention.end <= words):
                raise UserError(
                    f"document {document.name}: a mention from word {mention.start} up to "
                    f"{mention.end} is not a span of its {words} words. Count from 0, and end a "
                    "mention after its last word."
                )
    return documents


def suffix_of(documents: Iterable[Document]) -> str:
    """The suffix of the documents' own format or, if that cannot be written, of one that can."""
    return FORMATS[_format_of(documents)].suffixes[0]


def _format_of(documents: Iterable[Document]) -> str:
    found = {document.source.format if document.source else "conllu" for document in documents}
    if not found or "conllu" in found:
        return "conllu"
    return "conll" if found == {"conll"} else "jsonlines"
