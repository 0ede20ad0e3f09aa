"""Finding each key document's response, and refusing one that is about another text."""

from collections.abc import Sequence

from metaopt.corpus.document import Document
from metaopt.errors import UserError


def responses_in_order(keys: Sequence[Document], responses: Sequence[Document]) -> list[Document]:
    """The response to each key document, found by id and part."""
    if not keys:
        raise UserError("the key has no documents, so there is nothing to score.")
    by_key, by_response = _by_name(keys, "key"), _by_name(responses, "response")
    if by_key.keys() != by_response.keys():
        raise UserError(
            "key and response hold different documents. "
            f"Only in the key: {_listing([d for n, d in by_key.items() if n not in by_response])}. "
            "Only in the response: "
            f"{_listing([d for n, d in by_response.items() if n not in by_key])}. "
            "Give both sides the same ids and part numbers."
        )
    for name, key in by_key.items():
        _check_words(key, by_response[name])
    return [by_response[name] for name in by_key]


def _by_name(documents: Sequence[Document], side: str) -> dict[tuple[str, int], Document]:
    found: dict[tuple[str, int], Document] = {}
    for document in documents:
        if (first := found.get((document.id, document.part))) is not None:
            raise UserError(
                f"{document.place(0)}: the {side} has the document {document.name!r} twice; "
                f"the first is at {first.place(0)}. Rename or remove one."
            )
        found[document.id, document.part] = document
    return found


def _listing(documents: Sequence[Document], most: int = 5) -> str:
    names = [f"{d.id!r} part {d.part} ({d.place(0)})" for d in documents[:most]]
    more = f" and {len(documents) - most} more" if len(documents) > most else ""
    return ", ".join(names) + more or "none"


def _check_words(key: Document, response: Document) -> None:
    if key.words == response.words:
        return
    mend = "A response must keep the key's words and their splitting."
    for word, (wanted, given) in enumerate(zip(key.words, response.words, strict=False)):
        if wanted != given:
            raise UserError(
                f"{response.place(word)}: the response has the word {given!r} where the key has "
                f"{wanted!r} ({key.place(word)}). {mend}"
            )
    raise UserError(
        f"{response.place(max(len(response.words) - 1, 0))}: the response has "
        f"{len(response.words)} words where the key has {len(key.words)} ({key.place(0)}). {mend}"
    )
