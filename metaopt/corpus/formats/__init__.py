"""The file formats, and how to tell them apart by content."""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

from metaopt.corpus.document import Document
from metaopt.corpus.formats.reading import Reading

Reader = Callable[[str, Reading], Iterator[Document]]
Writer = Callable[[Sequence[Document]], Iterator[str]]


class Format(NamedTuple):
    """Modules are named, not imported, so that a run loads only the formats that it meets."""

    signature: str  # a pattern that the start of such a file matches
    suffixes: tuple[str, ...]
    reader: str
    writer: str | None = None


# In the order in which they are tried.
FORMATS = {
    "conll": Format(
        r"(?im)^[ \t]*#[ \t]*begin[ \t]+document\b", (".conll", "_conll"), "conll2012", "conll2012"
    ),
    "conllu": Format(
        r"(?m)^(?:#[ \t]*(?:newdoc|sent_id|global\.Entity)\b|1(?:\t[^\t\n]*){9}$|1(?: +\S+){5} +[\d_]+(?: +\S+){3}$)",
        (".conllu",),
        "conllu",
        "conllu_writer",
    ),
}
_START = 1 << 16


def detect(text: str) -> str | None:
    start = text[:_START]
    return next((name for name, form in FORMATS.items() if re.search(form.signature, start)), None)


def by_suffix(file_name: str) -> str | None:
    file_name = file_name.lower().removesuffix(".gz")
    return next((name for name, form in FORMATS.items() if file_name.endswith(form.suffixes)), None)


def reader(format: str) -> Reader:
    read: Reader = import_module(f"{__name__}.{FORMATS[format].reader}").read
    return read


def writer(format: str) -> Writer:
    write: Writer = import_module(f"{__name__}.{FORMATS[format].writer}").write
    return write
