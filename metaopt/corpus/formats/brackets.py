"""Parse and format the brackets that mark mentions in the CoNLL formats: `(1`, `1)` and `(1)`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from metaopt.corpus.document import Document, Mention, is_plain_span
from metaopt.corpus.formats.reading import MAX_NESTING, ReadContext, quoted
from metaopt.errors import UserError


class Span(NamedTuple):
    """A pair of brackets, with the positions of its opening and closing rows."""

    first: int
    last: int
    label: str
    attributes: str = ""  # what follows the label in the opening bracket
    line: int = 0


class Brackets:
    """Pairs the brackets of a document. Within one label, the last to open closes first."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._open: dict[str, list[tuple[int, str, int]]] = {}
        self._depth = 0
        self._spans: list[Span] = []

    @property
    def labels(self) -> list[str]:
        """The labels, in order of first appearance."""
        return list(self._open)

    def is_open(self, label: str) -> bool:
        return bool(self._open.get(_ascii_digits(label)))

    def open(self, label: str, position: int, line: int, attributes: str = "") -> None:
        self._open.setdefault(_ascii_digits(label), []).append((position, attributes, line))
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._context.nesting_error(line)

    def close(self, label: str, position: int, line: int) -> None:
        if stack := self._open.get(label := _ascii_digits(label)):
            first, attributes, opened = stack.pop()
            self._depth -= 1
            self._spans.append(Span(first, position, label, attributes, opened))
        else:
            self._context.report_broken(
                line, f"a mention of chain {quoted(label)} closes but never opened"
            )

    def spans(self) -> list[Span]:
        """Return the closed spans in order of closing, and report those that are still open."""
        unclosed = [(line, label) for label, stack in self._open.items() for _, _, line in stack]
        for line, label in sorted(unclosed):
            self._context.report_broken(
                line, f"a mention of chain {quoted(label)} opens but never closes"
            )
        return self._spans


def _ascii_digits(label: str) -> str:
    """Full-width digits, as East Asian keyboards type them, name the same chain as ASCII ones."""
    return label if label.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), label)


def format_brackets(spans: Iterable[Span]) -> dict[int, list[str]]:
    """Map each position to its brackets, ordered so that they nest."""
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
    """Find the first half-open span that starts inside another and ends after it."""
    ends: list[int] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        while ends and ends[-1] <= start:
            ends.pop()
        if ends and ends[-1] < end:
            return start, end
        ends.append(end)
    return None


def unwritable_error(document: Document, mention: Mention, cause: str, fix: str) -> UserError:
    words = quoted(" ".join(document.words[word] for word in mention.words))
    what = f"the mention {words}" if mention.words else "a zero mention"
    return UserError(
        f"cannot write document {document.name}: {what} ({document.place(mention.start)}) "
        f"{cause}. {fix}."
    )


def require_plain_spans(document: Document, format: str) -> None:
    for chain in document.chains:
        for mention in chain:
            if not is_plain_span(mention):
                kind = "is discontinuous" if mention.gaps else "holds an empty node"
                cause = f"{kind}, which {format} cannot express"
                raise unwritable_error(document, mention, cause, "Write a .conllu file")
