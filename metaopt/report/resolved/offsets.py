"""Chains as character offsets into a text."""

from collections.abc import Iterable, Sequence
from typing import Any

from metaopt.corpus import Document, Mention

FORMAT = 1

Offsets = Sequence[tuple[int, int]]


def to_json(documents: Document | Iterable[Document]) -> dict[str, Any]:
    """What `metaopt resolve` writes to a .json file, as plain dicts and lists."""
    listed = [documents] if isinstance(documents, Document) else documents
    return {"format": FORMAT, "documents": [_document(document) for document in listed]}


def laid_out(document: Document) -> tuple[str, Offsets]:
    """The document's own text, or else a line for each sentence; and the words' places in it."""
    if document.text is not None and document.offsets is not None:
        return document.text, document.offsets
    breaks = dict.fromkeys(document.sentence_starts, "\n")
    breaks |= dict.fromkeys(document.paragraph_starts, "\n\n") | {0: ""}
    pieces, offsets, end = [], [], 0
    for number, word in enumerate(document.words):
        pieces.append(breaks.get(number, " ") + word)
        end += len(pieces[-1])
        offsets.append((end - len(word), end))
    return "".join(pieces), offsets


def characters(mention: Mention, offsets: Offsets) -> tuple[int, int]:
    """A zero mention stands at the end of the word before it."""
    end = offsets[mention.end - 1][1] if mention.end else 0
    return offsets[mention.start][0] if mention.start < mention.end else end, end


def _document(document: Document) -> dict[str, Any]:
    text, offsets = laid_out(document)

    def described(mention: Mention) -> dict[str, Any]:
        start, end = characters(mention, offsets)
        gaps = {"gaps": [list(offsets[word]) for word in mention.gaps]} if mention.gaps else {}
        return {"start": start, "end": end, "text": text[start:end], **gaps}

    chains = [[described(mention) for mention in chain] for chain in document.chains]
    return {"id": document.id, "part": document.part, "text": text, "chains": chains}
