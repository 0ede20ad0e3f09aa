"""Documents, and the files that hold them."""

from metaopt.corpus.document import Chain, Document, EmptyNode, Mention, Syntax
from metaopt.corpus.files import read_corpus, suffix_of, write_corpus

__all__ = [
    "Chain",
    "Document",
    "EmptyNode",
    "Mention",
    "Syntax",
    "read_corpus",
    "suffix_of",
    "write_corpus",
]
