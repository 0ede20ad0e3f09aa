"""Reading and writing a corpus, whatever its format."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from metaopt.corpus import formats
from metaopt.corpus.document import Document
from metaopt.corpus.formats import FORMATS
from metaopt.corpus.formats.reading import Notes, Reading, quoted
from metaopt.corpus.paths import Paths, find_files
from metaopt.corpus.storage import read_text, write_text
from metaopt.errors import UserError, unknown_name

_WRITABLE = [name for name, form in FORMATS.items() if form.writer]
_KNOWN = "CoNLL-U, CoNLL-2012 (with `#begin document`), jsonlines, MUC SGML or ACE APF"
_BYTES_WORTH_A_BAR = 8 << 20  # below this, importing the bar costs more than it tells


def read_corpus(paths: Paths, *, skip_broken: bool = False) -> list[Document]:
    """The documents in a file, folder or glob, or in a list of those.

    The format of each file is told from its content. With `skip_broken`, a broken mention is
    left out with a warning instead of being an error.
    """
    files = find_files(paths)
    notes = Notes()
    documents: list[Document] = []
    for path in _with_progress(list(files)):
        documents += _read_file(Reading(path, skip_broken, notes), named=files[path])
    if not documents:
        raise UserError(f"{os.path.commonpath(map(os.path.abspath, files))}: holds no {_KNOWN}.")
    _require_distinct(documents)
    notes.tell()
    return documents


def _with_progress(files: list[Path]) -> Iterable[Path]:
    if sum(path.stat().st_size for path in files if path.is_file()) < _BYTES_WORTH_A_BAR:
        return files
    from metaopt.progress import track

    return track(files, "Reading", unit="file")


def _read_file(reading: Reading, named: bool) -> Iterator[Document]:
    path = reading.path
    # In a folder, a file that neither looks nor is named like a corpus is a stray one.
    required = named or formats.by_suffix(path.name) is not None
    try:
        text = read_text(path)
        format = formats.detect(text)
        if format is None:
            raise _unrecognised(text, reading)
    except UserError:
        if required or formats.detect(_start_of(path)):
            raise
        reading.notes.add("files that hold no corpus were left out", str(path))
        return
    yield from formats.reader(format)(text, reading)


def _start_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file.read(1 << 16).replace(b"\0", b"").decode(errors="replace")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from error


def _unrecognised(text: str, reading: Reading) -> UserError:
    content = text.lstrip()
    if not content:
        return reading.error(1, "the file is empty. Check the step that wrote it.")
    line = text.count("\n", 0, len(text) - len(content)) + 1
    first = content[:100].partition("\n")[0]
    return reading.error(line, f"{quoted(first)} is not the start of {_KNOWN}.")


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
    documents: Iterable[Document], path: str | os.PathLike[str], format: str | None = None
) -> None:
    """Write one file, all or nothing.

    The format ("conllu", "conll" or "jsonlines") defaults to that of the suffix, and then to the
    documents' own. A document written in its own format keeps all that is not coreference.
    """
    documents, path = list(documents), Path(os.path.expanduser(path))  # noqa: PTH111
    format = format or formats.by_suffix(path.name) or _format_of(documents)
    if format in FORMATS and format not in _WRITABLE:
        suffixes = ", ".join(FORMATS[name].suffixes[0] for name in _WRITABLE)
        raise UserError(f"{path}: {format.upper()} files are only read. Write one of: {suffixes}.")
    if format not in FORMATS:
        raise unknown_name("format", format, _WRITABLE)
    _require_distinct(documents)
    write_text(path, "".join(f"{line}\n" for line in formats.writer(format)(documents)))


def suffix_of(documents: Iterable[Document]) -> str:
    """The suffix of the documents' own format or, if that cannot be written, of one that can."""
    return FORMATS[_format_of(documents)].suffixes[0]


def _format_of(documents: Iterable[Document]) -> str:
    found = {document.source.format if document.source else "conllu" for document in documents}
    if not found or "conllu" in found:
        return "conllu"
    return "conll" if found == {"conll"} else "jsonlines"
