"""Find the plain text that a reader sees: without Markdown's marks, and with composed accents."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]+")
# What follows the text of a link or an image: an address, which may have brackets, or a reference.
_ADDRESS = re.compile(r"[*_~`\s]*\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])?")
_MARKUP = (
    "heading_open", "fence", "table_open", "blockquote_open", "em_open", "strong_open", "s_open",
    "link_open", "image",
)  # fmt: skip


class Plain(NamedTuple):
    """`starts` and `ends` have the offsets of each character of `text` in the original."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]


class _Piece(NamedTuple):
    """A part of the original that a reader sees as `text`."""

    start: int
    end: int
    text: str


def plain_text(original: str) -> Plain:
    """A text without markup and with composed accents stays as it is."""
    parts, starts, ends, done = [], array("q"), array("q"), 0
    original = original.replace("\0", " ")  # the parser would change it
    for piece in _visible(original):
        space = re.sub(r"\S+", "", original[done : piece.start])
        for start, end, text in (_Piece(done, piece.start, space), *_composed(piece)):
            parts.append(text)
            is_exact = len(text) == end - start
            starts.extend(range(start, end) if is_exact else [start] * len(text))
            ends.extend(range(start + 1, end + 1) if is_exact else [end] * len(text))
        done = piece.end
    return Plain("".join(parts), starts, ends)


def _composed(piece: _Piece) -> Iterator[_Piece]:
    """Divide a piece into letters with their accents, where those can be composed."""
    if unicodedata.is_normalized("NFC", piece.text):
        yield piece
        return
    start, letter = piece.start, ""
    for place, character in enumerate(piece.text, piece.start):
        joined = unicodedata.normalize("NFC", letter + character)
        if letter and len(joined) > len(letter) and not unicodedata.combining(character):
            yield _Piece(start, place, letter)
            start, joined = place, unicodedata.normalize("NFC", character)
        letter = joined
    yield _Piece(start, piece.end, letter)


@cache
def _parser() -> MarkdownIt:
    """In plain text, indentation marks no code. Escapes stay apart, so that they can be found."""
    parser = MarkdownIt().enable(["table", "strikethrough"])
    return parser.disable(["code", "html_block", "text_join"])


def _visible(original: str) -> Iterator[_Piece]:
    """Yield the words in order. The parser gives only their lines, so each is searched for."""
    tokens, lines = _parser().parse(original), [0, *(m.end() for m in _LINE_END.finditer(original))]
    if not any(map(_is_markup, tokens)):  # its numbers and dashes are then words, as in a dialogue
        items = {
            lines[each.map[0]] for each in tokens if each.type == "list_item_open" and each.map
        }
        for line in _LINE.finditer(original):
            if line.start() in items:
                yield _Piece(line.start(), line.start(), "\n\n")
            yield _Piece(*line.span(), line[0])
        return
    done = 0
    for token in tokens:
        if token.type == "inline" and token.map:
            first = token.content.partition("\n")[0].partition("|")[0]
            yield _Piece(done, done, "\n\n")
            done = max(done, original.find(first, max(done, lines[token.map[0]])))
            for piece in _words(token, original, done):
                yield piece
                done = piece.end


def _words(block: Token, original: str, done: int) -> Iterator[_Piece]:
    for token in block.children or ():
        if token.type in ("link_close", "image") and token.info != "auto":
            address = _ADDRESS.search(original, done)
            done = address.end() if address else done
            continue
        for source, seen in _spellings(token):
            if (start := original.find(source, done)) >= 0:
                done = start + len(source)
                yield _Piece(start, done, seen)


def _spellings(token: Token) -> list[tuple[str, str]]:
    """Return how each part of a token is written, and how it is seen."""
    if token.type == "text_special":  # an escape or an entity
        return [(token.markup, token.content)]
    if token.type == "html_inline":
        return [(token.content.split()[0], " " if token.content.startswith("<br") else "")]
    return [(word, word) for word in token.content.split()]


def _is_markup(token: Token) -> bool:
    """Plain text, too, has numbered items, dashes, and ``quotation marks''."""
    parts = [token, *(token.children or ())]
    return any(each.type in _MARKUP or each.markup in ("*", "+", "`") for each in parts)
