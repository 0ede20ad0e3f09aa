"""Read the output of fastcoref: a `text`, and `clusters` of offsets into it with exclusive ends.

The offsets count characters if the text is a string, and words if it is a list.
"""

import json
import re
from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from metaopt.corpus.document import Document, Mention
from metaopt.corpus.formats.reading import ReadContext, is_list_of, quoted

STRINGS = "clusters_strings"
_WORD = re.compile(r"[\w\u0300-\u036f]+|\S")  # with combining accents


def fill(
    empty: Document,
    record: dict[str, Any],
    clusters: list[list[Any]],
    line: int,
    context: ReadContext,
) -> Document:
    """Return the document `empty` with the words and chains of a record."""
    text, strings = record["text"], record.get(STRINGS, [])
    # fastcoref writes null for a span of special tokens, and leaves it out of the strings.
    clusters = [[span for span in cluster if span is not None] for cluster in clusters]
    if not (is_list_of(list, strings) and [*map(len, strings)] == [*map(len, clusters)]):
        strings = [[None] * len(cluster) for cluster in clusters]
    spans = [
        [s for s, string in zip(*pair, strict=True) if _fits(s, string, text, line, context)]
        for pair in zip(clusters, strings, strict=True)
    ]
    if isinstance(text, str):
        offsets = _offsets(text, set(chain(*chain(*spans))))
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        spans = [[(bisect_right(ends, a), bisect_left(starts, b)) for a, b in c] for c in spans]
        empty = replace(empty, text=text, offsets=tuple(offsets))
        text = [text[start:end] for start, end in offsets]
    chains = context.chains([(Mention(*span), line) for span in cluster] for cluster in spans)
    return replace(empty, words=tuple(text), sentence_starts=(0,) if text else (), chains=chains)


def _fits(span: Any, string: Any, text: str | list[str], line: int, context: ReadContext) -> bool:
    """Check a span against its string. Without a string, it must not split a word."""
    if not (is_list_of(int, span) and len(span) == 2 and 0 <= span[0] < span[1] <= len(text)):
        cause = f'is not [start, end] in "text", with an exclusive end of at most {len(text)}'
    elif not "".join(found := text[span[0] : span[1]]).strip():
        cause = "holds no word"
    elif string is not None and _letters(string) != _letters(found):
        cause = f'is {quoted(str(found))}, where "{STRINGS}" has {quoted(str(string))}'
    elif string is None and isinstance(text, str) and any(_is_in_word(text, at) for at in span):
        cause = 'splits a word of "text", whose characters it must count, with an exclusive end'
    else:
        return True
    context.report_broken(line, f"the mention {quoted(json.dumps(span))} {cause}")
    return False


def _letters(value: Any) -> str:
    return "".join("".join(map(str, value if isinstance(value, list) else [value])).split())


def _is_in_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum()


def _offsets(text: str, boundaries: set[int]) -> list[tuple[int, int]]:
    """Split at every mention too. Scoring then joins the pieces to the words of the key."""
    pieces = pairwise(sorted({0, *boundaries, len(text)}))
    return [word.span() for start, end in pieces for word in _WORD.finditer(text, start, end)]
