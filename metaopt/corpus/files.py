"""Read and write a corpus in any supported format."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from metaopt._utils.files import read_text, write_text
from metaopt.corpus import formats
from metaopt.corpus.document import Document
from metaopt.corpus.formats import FORMATS
from metaopt.corpus.formats.reading import ReadContext, Warnings, quoted
from metaopt.corpus.named import locate
from metaopt.errors import UserError, unknown_name

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_WRITABLE = [name for name, form in FORMATS.items() if form.writable]
_JSON = re.compile(r'[\s\[]*\{\s*"')  # its known keys may come after a long text
_MIN_BYTES_FOR_PROGRESS = 8 << 20  # smaller corpora are not worth importing tqdm for


def read_corpus(
    paths: Paths, *, skip_broken: bool = False, encoding: str = "utf-8"
) -> list[Document]:
    """Read documents from CoNLL-U, CoNLL-2012, jsonlines, MUC or ACE files.

    Each file's format is detected from its content. Files may be compressed with gzip, xz or bzip2.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders, glob patterns, or names of corpora such as "gum/dev". Folders are read
        recursively, in sorted order.
    skip_broken : bool, default False
        Skip malformed mentions with a warning instead of raising `UserError`.
    encoding : str, default "utf-8"
        The encoding of files that have no byte-order mark, such as "cp1252".

    Returns
    -------
    list of Document

    Examples
    --------
    >>> from metaopt.corpus import SAMPLE_FOLDER
    >>> len(read_corpus(SAMPLE_FOLDER / "test"))
    6
    """
    texts = ((path, read_text(path, encoding)) for path in _with_progress(_find_files(paths)))
    return parse_corpus(texts, skip_broken, encoding)


def parse_corpus(
    texts: Iterable[tuple[Path, str]], skip_broken: bool, encoding: str
) -> list[Document]:
    warnings = Warnings()
    documents: list[Document] = []
    for path, text in texts:
        context = ReadContext(path, skip_broken, warnings, encoding=encoding)
        format = "jsonlines" if _JSON.match(text) else formats.detect(text)
        if format is None:
            raise _unrecognised(text, context)
        documents += formats.reader(format)(text, context)
    _require_distinct(documents)
    warnings.emit()
    return documents


def _find_files(paths: Paths) -> list[Path]:
    """List each corpus file once, in the order of `paths`, and sorted within each entry."""
    entries = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files: dict[str, Path] = {}
    for entry in entries or [""]:
        for file in locate(os.fspath(entry), Path()):
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _with_progress(files: list[Path]) -> Iterable[Path]:
    if sum(path.stat().st_size for path in files if path.is_file()) < _MIN_BYTES_FOR_PROGRESS:
        return files
    from metaopt._utils.progress import track

    return track(files, "Reading", unit="file")


def _unrecognised(text: str, context: ReadContext) -> UserError:
    content = text.lstrip()
    if not content:
        return context.error(1, "the file is empty. Check the step that wrote it.")
    line = text.count("\n", 0, len(text) - len(content)) + 1
    first = content[:100].partition("\n")[0]
    return context.error(line, f"{quoted(first)} is not the start of {formats.FORMAT_NAMES}.")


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
    """Write documents to one file, atomically.

    A document that is written in the format it was read from keeps its other annotation.

    Parameters
    ----------
    documents : Document or iterable of Document
        The documents to write.
    path : path
        The file. A name that ends in `.gz`, `.xz` or `.bz2` is compressed.
    format : {"conllu", "conll", "jsonlines"}, optional
        By default, the format that the suffix names, or else the one the documents were read from.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_corpus(Document("note", ("Hello",), (0,)), f"{folder}/note.conllu.gz")
    ...     read_corpus(folder)
    [<Document note: 1 words, 0 chains>]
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
    """Validate documents that may have been built in code, and return them as a list."""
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
    """Return the suffix of the documents' format, or of a substitute if it is read-only."""
    return FORMATS[_format_of(documents)].suffixes[0]


def _format_of(documents: Iterable[Document]) -> str:
    found = {document.source.format if document.source else "conllu" for document in documents}
    if not found or "conllu" in found:
        return "conllu"
    return "conll" if found == {"conll"} else "jsonlines"
