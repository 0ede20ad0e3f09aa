"""The document model, and reading and writing corpus files."""

from metaopt.corpus.document import Chain, Document, EmptyNode, Mention, Syntax
from metaopt.corpus.files import read_corpus, suffix_of, write_corpus
from metaopt.corpus.named import SAMPLE_FOLDER, locate
from metaopt.corpus.sample import sample_corpus

__all__ = [
    "SAMPLE_FOLDER",
    "Chain",
    "Document",
    "EmptyNode",
    "Mention",
    "Syntax",
    "locate",
    "read_corpus",
    "sample_corpus",
    "suffix_of",
    "write_corpus",
]
