"""Mentions as the brackets of the CoNLL formats: `(1`, `1)` and `(1)`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from metaopt.corpus.document import Document, Mention
from metaopt.corpus.formats.reading import MAX_NESTING, Reading, quoted
from metaopt.errors import UserError


class Span(NamedTuple):
    """What a pair of brackets holds, by the positions of the rows that carry them."""

    first: int
    last: int
    label: str
    attributes: str = ""  # what follows the label in the opening bracket
    line: int = 0


class Brackets:
    """Pairs the brackets of one document. Of those with one label, the last opened closes first."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._open: dict[str, list[tuple[int, str, int]]] = {}
        self._depth = 0
        self._spans: list[Span] = []

    @property
    def labels(self) -> list[str]:
        """In the order in which they first opened."""
        return list(self._open)

    def open(self, label: str, position: int, line: int, attributes: str = "") -> None:
        self._open.setdefault(_plain(label), []).append((position, attributes, line))
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._reading.too_deep(line)

    def close(self, label: str, position: int, line: int) -> None:
        if stack := self._open.get(label := _plain(label)):
            first, attributes, opened = stack.pop()
            self._depth -= 1
            self._spans.append(Span(first, position, label, attributes, opened))
        else:
            self._reading.broken(
                line, f"a mention of chain {quoted(label)} closes but never opened"
            )

    def spans(self) -> list[Span]:
        """All that closed, in the order of their closing."""
        left = [(line, label) for label, stack in self._open.items() for _, _, line in stack]
        for line, label in sorted(left):
            self._reading.broken(line, f"a mention of chain {quoted(label)} opens but never closes")
        return self._spans


def _plain(label: str) -> str:
    """An East Asian keyboard types full-width digits, which name the same chain."""
    return label if label.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), label)


def spell(spans: Iterable[Span]) -> dict[int, list[str]]:
    """The brackets at each position, in the order that nests them."""
    opening, single, closing = (defaultdict[int, list[str]](list) for _ in range(3))
    for first, last, label, attributes, _ in sorted(spans, key=lambda s: (s.first, -s.last)):
        if first == last:
            single[first].append(f"({label}{attributes})")
        else:
            opening[first].append(f"({label}{attributes}")
            closing[last].insert(0, f"{label})")
    # Without separators, `(1` before `2)` would read as `(12)`.
    return {
        at: closing[at] + opening[at] + single[at] if opening[at] else single[at] + closing[at]
        for at in {*opening, *single, *closing}
    }


def first_crossing(spans: Iterable[tuple[int, int]]) -> tuple[int, int] | None:
    """The first half-open span that starts inside another and ends beyond it."""
    ends: list[int] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        while ends and ends[-1] <= start:
            ends.pop()
        if ends and ends[-1] < end:
            return start, end
        ends.append(end)
    return None


def inexpressible(document: Document, mention: Mention, cause: str, mend: str) -> UserError:
    words = quoted(" ".join(document.words[word] for word in mention.words))
    what = f"the mention {words}" if mention.words else "a zero mention"
    return UserError(
        f"cannot write document {document.name}: {what} ({document.place(mention.start)}) "
        f"{cause}. {mend}."
    )


def require_plain_spans(document: Document, format: str) -> None:
    for chain in document.chains:
        for mention in chain:
            if mention.gaps or mention.empty:
                kind = "is discontinuous" if mention.gaps else "holds an empty node"
                cause = f"{kind}, which {format} cannot express"
                raise inexpressible(document, mention, cause, "Write a .conllu file")
