"""The names of documents, as headers and keys spell them."""

import re
from collections.abc import Sequence
from pathlib import Path

from metaopt._utils.files import without_compression_suffix
from metaopt.corpus.document import Document

BEGIN = re.compile(r"#\s*begin\s+document\b", re.IGNORECASE)
_PART = re.compile(r"\bpart\s+(\d{1,9})$")
_HEADER = re.compile(r"#.*|\(.*\);|.*[;)]\s*part\s+\d+")
_KEY_WITH_PART = re.compile(r"(.+)_(0|[1-9][0-9]{0,8})")


def read_header(line: str) -> tuple[str, int]:
    """Return the id and the part in `#begin document (port); part 000`."""
    name = BEGIN.sub("", line.strip(), count=1).strip()
    part = _PART.search(name)
    name = (name[: part.start()] if part else name).strip().rstrip("; \t")
    if name.startswith("(") and name.endswith(")"):
        name = name[1:-1]
    return name, int(part[1]) if part else 0


def read_key(key: str) -> tuple[str, int]:
    """Return the id and the part in `port_0`, or in a key that is a whole header."""
    if match := _KEY_WITH_PART.fullmatch(key):
        return match[1], int(match[2])
    return read_header(key) if _HEADER.fullmatch(key.strip()) else (key, 0)


def stem_of(path: Path) -> str:
    """Return the id for a document that has none."""
    return Path(without_compression_suffix(path.name)).stem


def may_stay_nameless(documents: Sequence[Document]) -> set[Document]:
    """Return those that had no id and were given none, unless they join other files' documents."""
    if len({document.source and document.source.path for document in documents}) > 1:
        return set()
    return {
        document
        for document in documents
        if document.source
        and not document.source.named
        and re.fullmatch(rf"{re.escape(stem_of(document.source.path))}(-\d+)?", document.id)
    }
