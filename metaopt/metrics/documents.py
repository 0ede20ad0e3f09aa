"""Pair each key document with its response, and check that the two have the same words."""

import re
from collections.abc import Iterable, Sequence

from metaopt.corpus import alignment
from metaopt.corpus.document import Document
from metaopt.errors import UserError, notify

_PUNCTUATION = re.compile(r"-[LR][RSC]B-|\W")
_MAX_CHANGED = 0.2  # of a document's words; the CoNLL scorer's own test files change 15%
_FIX = "A response must keep the key's words, split in the same way."


def responses_in_order(keys: Sequence[Document], responses: Sequence[Document]) -> list[Document]:
    """Return the response to each key document, found by id and part."""
    if not keys:
        raise UserError("the key has no documents, so there is nothing to score.")
    by_key, by_response = _by_name(keys, "key"), _by_name(responses, "response")
    if (paired := alignment.paired(keys, responses)) is None:
        raise UserError(
            "key and response hold different documents. "
            f"Only in the key: {_listing([d for n, d in by_key.items() if n not in by_response])}. "
            "Only in the response: "
            f"{_listing([d for n, d in by_response.items() if n not in by_key])}. "
            "Give both sides the same ids and part numbers."
        )
    ordered, widened = zip(*map(alignment.on_words_of, keys, paired), strict=True)
    if any(widened):
        notify(f"{sum(widened)} response mention(s) split a word of the key, and were widened.")
    _check_words(zip(keys, ordered, strict=True))
    alignment.warn_of_shifted_offsets(keys, ordered)
    return list(ordered)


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


def _check_words(pairs: Iterable[tuple[Document, Document]]) -> None:
    """Refuse differences in words that could misplace a mention, and warn about all others."""
    differing = [(key, response) for key, response in pairs if key.words != response.words]
    changed = [_changed_words(key, response) for key, response in differing]
    if not differing:
        return
    (key, response), words = max(zip(differing, changed, strict=True), key=lambda d: len(d[1]))
    how = "only in spelling"
    if any(changed):
        how = f"{sum(map(len, changed))} in more than spelling, but none in a key mention"
    notify(
        f"{_difference(key, response, (words or _unequal(key, response))[0])}. Words differ in "
        f"{len(differing)} document(s), {how}, so they are scored by position."
    )


def _changed_words(key: Document, response: Document) -> list[int]:
    """List the words that differ beyond spelling. Raise if they are many or in a key mention."""
    unequal = _unequal(key, response)
    changed = [word for word in unequal if not _alike(key.words[word], response.words[word])]
    if len(key.words) != len(response.words):
        first = min(changed or unequal or [len(key.words), len(response.words)])
        raise UserError(
            f"{_difference(key, response, first)}, and {len(response.words)} words in all for the "
            f"key's {len(key.words)}. {_FIX}"
        )
    mentioned = {word for chain in key.chains for mention in chain for word in mention.words}
    if len(changed) > _MAX_CHANGED * len(key.words) or not mentioned.isdisjoint(changed):
        raise UserError(
            f"{_difference(key, response, changed[0])}. In all, {len(changed)} of the document's "
            f"{len(key.words)} words differ. {_FIX}"
        )
    return changed


def _unequal(key: Document, response: Document) -> list[int]:
    pairs = enumerate(zip(key.words, response.words, strict=False))
    return [word for word, (expected, given) in pairs if expected != given]


def _alike(expected: str, given: str) -> bool:
    """Ignore case, punctuation and Treebank escapes. A word of underscores matches any word."""
    spellings = {_PUNCTUATION.sub("", word).casefold() for word in (expected, given)}
    return len(spellings) == 1 or not expected.strip("_") or not given.strip("_")


def _difference(key: Document, response: Document, word: int) -> str:
    expected, given = (
        f"the word {side.words[word]!r}" if word < len(side.words) else "no more words"
        for side in (key, response)
    )
    before = " ".join(response.words[max(word - 4, 0) : word])  # a line may hold a whole document
    return (
        f"{response.place(word)}: the response has {given} where the key has {expected} "
        f"({key.place(word)}){f', after {before!r}' if before else ''}"
    )
