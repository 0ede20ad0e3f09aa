"""A small model-written and model-labelled corpus, for the demo and the tests."""

from pathlib import Path

from metaopt.corpus.document import Document
from metaopt.corpus.files import read_corpus

SAMPLE_FOLDER = Path(__file__).parent


def sample_corpus() -> tuple[list[Document], list[Document]]:
    """The built-in sample as (train, test). It shows the tool; no quality claim rests on it."""
    return read_corpus(SAMPLE_FOLDER / "train"), read_corpus(SAMPLE_FOLDER / "test")
