"""Express coreference chains as character offsets into a document's text."""

from collections.abc import Iterable
from typing import Any

from metaopt.corpus import Document, Mention
from metaopt.corpus.document import Offsets, text_and_offsets

FORMAT = 1


def to_json(documents: Document | Iterable[Document]) -> dict[str, Any]:
    """Convert documents and their chains to the JSON that `metaopt resolve` writes.

    Parameters
    ----------
    documents : Document or iterable of Document
        Documents with chains, such as the result of `Model.resolve`.

    Returns
    -------
    dict
        The keys are ``format`` and ``documents``. Each document has an ``id``, a ``part``, its
        ``text`` and its ``chains``. A chain is a list of mentions, each with its ``text`` and the
        character offsets ``start`` and ``end`` (exclusive). A discontinuous mention also has
        ``gaps``, the offsets of the words that it omits.

    Examples
    --------
    >>> from metaopt import Document, Mention, to_json
    >>> chain = (Mention(0, 1), Mention(2, 3))
    >>> document = Document("example", ("Ann", "hurt", "herself"), (0,), (chain,))
    >>> to_json(document)["documents"][0]["chains"]
    [[{'start': 0, 'end': 3, 'text': 'Ann'}, {'start': 9, 'end': 16, 'text': 'herself'}]]
    """
    listed = [documents] if isinstance(documents, Document) else documents
    return {"format": FORMAT, "documents": [_document(document) for document in listed]}


def character_span(mention: Mention, offsets: Offsets) -> tuple[int, int]:
    """Return a mention's character offsets. A zero mention is at the end of the previous word."""
    end = offsets[mention.end - 1][1] if mention.end else 0
    return offsets[mention.start][0] if mention.start < mention.end else end, end


def _document(document: Document) -> dict[str, Any]:
    text, offsets = text_and_offsets(document)

    def described(mention: Mention) -> dict[str, Any]:
        start, end = character_span(mention, offsets)
        gaps = {"gaps": [list(offsets[word]) for word in mention.gaps]} if mention.gaps else {}
        return {"start": start, "end": end, "text": text[start:end], **gaps}

    chains = [[described(mention) for mention in chain] for chain in document.chains]
    return {"id": document.id, "part": document.part, "text": text, "chains": chains}
