"""What a corpus's key marks, and whether it can give an honest score."""

from metaopt.corpus import Document
from metaopt.errors import UserError, notify

_STRAY_SINGLETONS = 0.05  # up to this share of its chains, a corpus does not mean to mark them


def marks_singletons(documents: list[Document]) -> bool:
    sizes = [len(chain) for document in documents for chain in document.chains]
    return sizes.count(1) > _STRAY_SINGLETONS * len(sizes)


def require_chains(documents: list[Document], role: str) -> None:
    if not any(len(chain) > 1 for document in documents for chain in document.chains):
        raise UserError(
            f"{documents[0].place()}: no {role} document marks any coreference, so every score "
            "would be 0. Use files with Entity= attributes or a coreference column."
        )


def warn_of_repeats(documents: list[Document], earlier: list[Document], role: str) -> None:
    """A text that a model has seen flatters its score, whatever the document is called."""
    seen = {document.words: document for document in earlier}
    repeats = []
    for document in documents:
        if document.words in seen:
            repeats.append((document, seen[document.words]))
        seen.setdefault(document.words, document)
    if repeats:
        document, first = repeats[0]
        notify(
            f"{len(repeats)} of {len(documents)} {role} documents repeat a text that the search "
            f"also uses, so scores on them will flatter the model. The first is {document.name} "
            f"({document.place()}), the same as {first.name} ({first.place()}). Remove one."
        )
