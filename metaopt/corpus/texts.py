"""Read plain text files, and distinguish them from corpus files."""

import os
import re
import sys
from pathlib import Path

from metaopt._utils.files import peek, read_text, text_of, without_compression_suffix
from metaopt.corpus import formats
from metaopt.corpus.document import Document
from metaopt.corpus.files import parse_corpus
from metaopt.corpus.formats.names import stem_of
from metaopt.corpus.formats.reading import join_places
from metaopt.errors import UserError, notify

# In a folder, only these files are read as text.
_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown")
_MARKUP = re.compile(r'[\s\[]*\{\s*"|\s*<(\?xml|!doctype|html)|\{\\rtf|%PDF', re.IGNORECASE)
# Five cells between tabs, an empty coreference cell after a word or its number, or a comment.
_ROW = re.compile(
    r"(\t[^\t]*){4}|^(\S+|(\S+\s+){0,2}\d+\s.*)\s+[-_]$|^#\s*(text\s*=|end\s+document)"
)
_BRACKETS = re.compile(r"\s[\d()|]*(\([\w-]*\d|\d\))[\d()|]*$")  # a mention, or a year in prose


def holds_corpus(path: Path) -> bool:
    """Tell whether the name or content shows a corpus format. A pipe is assumed to hold one."""
    if formats.by_suffix(path.name) or not path.is_file():
        return True
    return formats.detect(peek(path, formats.SIGNATURE_LENGTH)) is not None


def read_texts(files: list[Path], encoding: str = "utf-8") -> dict[str, str]:
    """Map ids to texts. Among several files, those not named as text are skipped."""
    named = [file for file in files if len(files) == 1 or _is_named_as_text(file)]
    texts = {file: _plain(read_text(file, encoding), file) for file in named}
    if not texts:
        raise UserError(
            f"{join_places(list(map(str, files)))}: there is no text to resolve. Give a corpus, or "
            "files of plain text that end in .txt."
        )
    if skipped := [str(file) for file in files if file not in texts]:
        notify(f"files that are not named as text were left out: {join_places(skipped)}")
    return dict(zip(_ids(list(texts)), texts.values(), strict=True))


def read_standard_input(skip_broken: bool, encoding: str) -> list[Document] | dict[str, str]:
    """Return the documents of a corpus, or else the text by its id."""
    path = Path("standard input")
    text = text_of(sys.stdin.buffer.read(), path, encoding)
    if formats.detect(text):
        return parse_corpus([(path, text)], skip_broken, encoding)
    return {"text": _plain(text, path)}


def _plain(text: str, path: Path) -> str:
    """Refuse columns and markup, which may be a corpus file that lacks its header."""
    lines = [line.strip() for line in text[: formats.SIGNATURE_LENGTH].split("\n")]
    rows = [number for number, line in enumerate(lines, 1) if _ROW.search(line)]
    prose = [line for line in lines if line and not (_ROW.search(line) or _BRACKETS.search(line))]
    in_columns = len(rows) > len(prose) and sum(map(bool, lines)) > 1
    if in_columns or _MARKUP.match(text):
        raise UserError(
            f"{path}, line {rows[0] if in_columns else 1}: holds "
            f"{'columns' if in_columns else 'markup'}, so it is not plain text, and it is not "
            f"{formats.FORMAT_NAMES}. Fix the corpus file, or save the text alone."
        )
    return text


def _ids(files: list[Path]) -> list[str]:
    """Use the file stems, or the paths from the common folder if two stems are equal."""
    stems = [stem_of(file) for file in files]
    if len(set(stems)) == len(stems):
        return stems
    folder = os.path.commonpath([file.absolute() for file in files])
    return [file.absolute().relative_to(folder).as_posix() for file in files]


def _is_named_as_text(path: Path) -> bool:
    return Path(without_compression_suffix(path.name)).suffix.lower() in _SUFFIXES
