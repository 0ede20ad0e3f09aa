"""A small model-written and model-labelled corpus, for the demo and the tests."""

from metaopt.corpus.document import Document
from metaopt.corpus.files import read_corpus
from metaopt.corpus.named import SAMPLE_FOLDER


def sample_corpus() -> tuple[list[Document], list[Document]]:
    """Load the built-in sample corpus.

    It is model-written and model-labelled, so it suits demonstrations but not evaluation.

    Returns
    -------
    train, test : list of Document

    Examples
    --------
    >>> train, test = sample_corpus()
    >>> len(train), len(test)
    (18, 6)
    """
    return read_corpus(SAMPLE_FOLDER / "train"), read_corpus(SAMPLE_FOLDER / "test")
