"""The table of file formats, and their detection by content or suffix.

To add a format, write a module with `read(text, context)`, which yields documents, and optionally
`write(documents)`, which yields lines. Then add it to `FORMATS` and `FORMAT_NAMES`.
docs/extending.md lists the other places that name the formats.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from metaopt._utils.files import COMPRESSION_SUFFIXES, without_compression_suffix
from metaopt.corpus.document import Document
from metaopt.corpus.formats.reading import ReadContext

Reader = Callable[[str, ReadContext], Iterator[Document]]
Writer = Callable[[Sequence[Document]], Iterator[str]]


class Format(NamedTuple):
    signature: str  # a pattern that the start of such a file matches
    suffixes: tuple[str, ...]
    module: str  # imported only when a file of this format is read or written
    writable: bool = False


_CONLLU_ROW = r"1(?:\t[^\t\n]*){8,9}$|1(?: +\S+){5} +[\d_]+(?: +\S+){3} *$"

# Signatures are tried in this order.
FORMATS = {
    "jsonlines": Format(
        r'(?s)\A[\s\[]*\{.*?"(?:doc_key|sentences|clusters|coref_chains)"\s*:',
        (".jsonlines", ".jsonl", ".ndjson"),
        module="jsonlines",
        writable=True,
    ),
    "conll": Format(
        r"(?im)^[ \t]*#[ \t]*begin[ \t]+document\b",
        (".conll", "_conll"),
        module="conll2012",
        writable=True,
    ),
    "conllu": Format(
        rf"(?m)^(?:#[ \t]*(?:newdoc|sent_id|global\.Entity)\b|{_CONLLU_ROW})",
        (".conllu",),
        module="conllu",
        writable=True,
    ),
    "ace": Format(r"<source_file[\s>]", (".apf.xml", ".tmx.rdc.xml", ".apf"), module="ace"),
    "muc": Format(r"(?i)<COREF\s|<DOC[\s>]", (".sgml", ".sgm"), module="muc"),
}
FORMAT_NAMES = "CoNLL-U, CoNLL-2012 (with `#begin document`), jsonlines, MUC SGML or ACE APF"
SIGNATURE_LENGTH = 1 << 16


def detect(text: str) -> str | None:
    start = text[:SIGNATURE_LENGTH]
    return next((name for name, form in FORMATS.items() if re.search(form.signature, start)), None)


def ace_texts(path: Path) -> list[Path]:
    """List where an APF file's text may be: `a.sgm` for `a.apf.xml` and `a.sgm.tmx.rdc.xml`."""
    known = "|".join(
        map(re.escape, (".sgm", ".tmx", ".rdc", ".apf", ".xml", *COMPRESSION_SUFFIXES))
    )
    stem = re.sub(f"(?i)({known})+$", "", path.name)
    suffixes = (".sgm", ".SGM", *(f".sgm{suffix}" for suffix in COMPRESSION_SUFFIXES))
    return [path.with_name(stem + suffix) for suffix in suffixes]


def by_suffix(file_name: str) -> str | None:
    file_name = without_compression_suffix(file_name.lower())
    return next((name for name, form in FORMATS.items() if file_name.endswith(form.suffixes)), None)


def reader(format: str) -> Reader:
    read: Reader = import_module(f"{__name__}.{FORMATS[format].module}").read
    return read


def writer(format: str) -> Writer:
    write: Writer = import_module(f"{__name__}.{FORMATS[format].module}").write
    return write
