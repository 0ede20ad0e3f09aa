"""Finding each key document's response."""

from collections.abc import Sequence

from metaopt.corpus.document import Document
from metaopt.errors import UserError
from metaopt.metrics.words import check_words


def responses_in_order(keys: Sequence[Document], responses: Sequence[Document]) -> list[Document]:
    """The response to each key document, found by id and part."""
    if not keys:
        raise UserError("the key has no documents, so there is nothing to score.")
    by_key, by_response = _by_name(keys, "key"), _by_name(responses, "response")
    lone = [*keys, *responses] if len(keys) == len(responses) == 1 else []
    if any(document.source and not document.source.named for document in lone):
        by_response = dict.fromkeys(by_key, responses[0])  # its id is only its file's name
    if by_key.keys() != by_response.keys():
        raise UserError(
            "key and response hold different documents. "
            f"Only in the key: {_listing([d for n, d in by_key.items() if n not in by_response])}. "
            "Only in the response: "
            f"{_listing([d for n, d in by_response.items() if n not in by_key])}. "
            "Give both sides the same ids and part numbers."
        )
    check_words((key, by_response[name]) for name, key in by_key.items())
    return [by_response[name] for name in by_key]


def _by_name(documents: Sequence[Document], side: str) -> dict[tuple[str, int], Document]:
    found: dict[tuple[str, int], Document] = {}
    for document in documents:
        if (first := found.get((document.id, document.part))) is not None:
            raise UserError(
                f"{document.place()}: the {side} has the document {document.name!r} twice; "
                f"the first is at {first.place()}. Rename or remove one."
            )
        found[document.id, document.part] = document
    return found


def _listing(documents: Sequence[Document], most: int = 5) -> str:
    names = [f"{d.id!r} part {d.part} ({d.place()})" for d in documents[:most]]
    more = f" and {len(documents) - most} more" if len(documents) > most else ""
    return ", ".join(names) + more or "none"
