"""Fit a response that has no ids or no words of its own to the documents of a key."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate

from metaopt.corpus.document import Document, Mention
from metaopt.corpus.formats.names import read_key
from metaopt.errors import notify

_SHIFTS = {
    (0, -1): "the response's ends look exclusive",
    (0, 1): "the key's ends look exclusive",
    (-1, -1): "the response seems to count words from 1",
    (1, 1): "the key seems to count words from 1",
}


def paired(keys: Sequence[Document], responses: Sequence[Document]) -> list[Document] | None:
    """Order the responses as the keys: by name or, if a side has none, by text or by position."""
    if len(keys) != len(responses):
        return None
    is_nameless = all(map(_is_nameless, keys)) or all(map(_is_nameless, responses))
    ways: list[Callable[[Document], Hashable]] = [
        lambda document: (document.id, document.part),
        lambda document: (document.id, document.part) if document.part else read_key(document.id),
    ]
    # Names that come from line numbers may agree by chance, so the text goes first.
    for name_of in [_letters, *ways] if is_nameless else ways:
        found, names = {name_of(each): each for each in responses}, list(map(name_of, keys))
        if len(found) == len(keys) and found.keys() == set(names):
            return [found[name] for name in names]
    return list(responses) if is_nameless else None


def on_words_of(key: Document, response: Document) -> tuple[Document, int]:
    """Move a response to raw text onto the key's words. Also count the mentions that widened."""
    is_raw = _is_nameless(response) or (response.source and response.offsets)
    if not is_raw or key.words == response.words or _letters(key) != _letters(response):
        return response, 0
    own, bounds = _bounds(response), _bounds(key)

    def overlapped(word: int) -> range:
        return range(bisect_right(bounds, own[word]) - 1, bisect_left(bounds, own[word + 1]))

    def moved(mention: Mention) -> Mention:
        start = bisect_right(bounds, own[mention.start]) - 1
        words = {word for each in mention.words for word in overlapped(each)}
        end = max(words, default=start - 1) + 1
        return Mention(start, end, tuple(sorted(set(range(start, end)) - words)), mention.empty)

    edges = set(bounds)
    widened = sum(not {own[m.start], own[m.end]} <= edges for m in response.mentions)
    return key.with_chains(tuple(tuple(map(moved, chain)) for chain in response.chains)), widened


def warn_of_shifted_offsets(keys: Sequence[Document], responses: Sequence[Document]) -> None:
    """Warn if far more mentions would match under another convention for jsonlines offsets."""
    if not any(each.source and each.source.format == "jsonlines" for each in (*keys, *responses)):
        return
    gold, given = (
        {(d, m.start, m.end) for d, each in enumerate(side) for chain in each.chains for m in chain}
        for side in (keys, responses)
    )
    for (left, right), cause in _SHIFTS.items():
        shifted = sum((d, start + left, end + right) in gold for d, start, end in given)
        if shifted > max(2 * len(gold & given), min(len(gold), len(given)) / 4, 1):
            notify(
                f"{cause}: {len(gold & given)} of {len(given)} response mentions match the key, "
                f"and {shifted} would with offsets that differ by one. In jsonlines, [first, last] "
                "count from 0 and are inclusive."
            )


def _is_nameless(document: Document) -> bool:
    return document.source is not None and not document.source.named


def _letters(document: Document) -> str:
    return "".join("".join(document.words).split())


def _bounds(document: Document) -> list[int]:
    """Return where each word starts in `_letters`, and where the last one ends."""
    return [0, *accumulate(len("".join(word.split())) for word in document.words)]
