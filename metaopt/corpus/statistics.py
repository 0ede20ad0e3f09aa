"""Count the documents, mentions and mention pairs of a corpus."""

from collections.abc import Sequence
from math import comb

from metaopt.corpus.document import Document


def count(documents: Sequence[Document]) -> dict[str, int]:
    """`pairs` counts all pairs of gold mentions in a document, `positives` those in one chain."""
    sizes = [[len(chain) for chain in document.chains] for document in documents]
    return {
        "documents": len(documents),
        "sentences": sum(len(document.sentence_starts) for document in documents),
        "words": sum(len(document.words) for document in documents),
        "mentions": sum(map(sum, sizes)),
        "chains": sum(map(len, sizes)),
        "singletons": sum(chains.count(1) for chains in sizes),
        "pairs": sum(comb(sum(chains), 2) for chains in sizes),
        "positives": sum(comb(size, 2) for chains in sizes for size in chains),
    }
