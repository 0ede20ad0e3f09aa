"""Plain text files, told apart from corpus files."""

import os
import re
from pathlib import Path

from metaopt._utils.files import peek, read_text, without_compression_suffix
from metaopt.corpus import formats
from metaopt.corpus.formats.reading import listing
from metaopt.errors import UserError, notify

_SUFFIXES = ("", ".txt", ".text", ".md")  # of the files in a folder that are texts
_MARKUP = re.compile(r'[\s\[]*\{\s*"|\s*<(\?xml|!doctype|html)|\{\\rtf|%PDF', re.IGNORECASE)
_ROW = re.compile(r"(\t[^\t]*){4}|\S\s+(_|-|\|?(\([\w-]*\d\)?|\d+\))[\d()|]*)$")
_COMMENT = re.compile(r"#\s*(text\s*=|end\s+document)")


def holds_corpus(path: Path) -> bool:
    """Whether its name or content shows a corpus format. A pipe cannot be looked at, and counts."""
    if formats.by_suffix(path.name) or not path.is_file():
        return True
    return formats.detect(peek(path, formats.SIGNATURE_LENGTH)) is not None


def read_texts(files: list[Path]) -> dict[str, str]:
    """Each text under its id. Of several files, those that hold no text are left out."""
    several = len(files) > 1
    named = [file for file in files if _unpacked(file).suffix.lower() in _SUFFIXES or not several]
    texts = {file: text for file in named if (text := _read_prose(file)).strip()}
    if not texts:
        raise UserError(
            f"{listing(list(map(str, files)))}: there is no text to resolve. Give a corpus, or "
            "files of plain text that end in .txt."
        )
    if strays := [str(file) for file in files if file not in texts]:
        notify(f"files that are empty or not named as text were left out: {listing(strays)}")
    return dict(zip(_ids(list(texts)), texts.values(), strict=True))


def _read_prose(path: Path) -> str:
    """A corpus file that has lost its opening must not pass for prose."""
    text = read_text(path)
    lines = [line.strip() for line in text[: formats.SIGNATURE_LENGTH].split("\n")]
    rows = [n for n, line in enumerate(lines, 1) if _ROW.search(line) or _COMMENT.match(line)]
    in_columns = len(rows) > 1 and 2 * len(rows) > sum(map(bool, lines))
    if in_columns or _MARKUP.match(text):
        raise UserError(
            f"{path}, line {rows[0] if in_columns else 1}: holds "
            f"{'columns' if in_columns else 'markup'}, so it is not plain text, and it is not "
            f"{formats.KNOWN}. Mend the corpus file, or save the text alone."
        )
    return text


def _ids(files: list[Path]) -> list[str]:
    """The files' stems or, where those clash, their paths from the folder that they share."""
    stems = [_unpacked(file).stem for file in files]
    if len(set(stems)) == len(stems):
        return stems
    folder = os.path.commonpath([file.absolute() for file in files])
    return [file.absolute().relative_to(folder).as_posix() for file in files]


def _unpacked(path: Path) -> Path:
    return Path(without_compression_suffix(path.name))
