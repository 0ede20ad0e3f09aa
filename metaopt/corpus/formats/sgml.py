"""Split the SGML of MUC and ACE into tags, words and sentences.

Tokenisation ignores the mention tags. A key and a response therefore have the same words, and word
boundaries do not leak the gold mentions to a learner. A sentence never ends inside a mention.
"""

import html
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from metaopt.corpus.document import Chain, Document, Source
from metaopt.corpus.formats.reading import ReadContext, layer

_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*+)([^<>]*+)>|<[!?][^<>]*+>")
_ATTRIBUTE = re.compile(r"""\b(\w++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
_INLINE = frozenset(("COREF", "ENAMEX", "TIMEX", "NUMEX", "TIMEX2"))
_IDS = ("DOCNO", "DOCID")
_SPEAKERS, _TURNS = ("SPEAKER", "POSTER"), ("TURN", "/TURN", "POST", "/POST", "/TEXT")
# The typesetting codes of newswire, as in MUC-7: a dash, changes of font, and alignment.
_CODES = {"&MD;": "—"} | dict.fromkeys(("&LR;", "&UR;", "&QC;", "&QL;", "&QR;", "&HT;", "&TL;"), "")
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Messrs|Dr|Prof|Gen|Gov|Sen|Rep|Col|Lt|Sgt|Capt|Adm|Rev|St|Mt|Jr|Sr|Co|Cos|Corp|Inc|"
    "Ltd|Bros|Jan|Feb|Aug|Sept|Oct|Nov|Dec|Calif|Fla|Conn|vs|Cmdr|Cdr|Maj|Brig|Cpl|Pvt|Ft|Ave|Blvd"
)
_WORD = re.compile(
    rf"""&\#?\w{{1,8}};                             # a character entity
    | (?:[A-Za-z]\.){{2,}} | [A-Z]\. | (?:{_ABBREVIATIONS}|{_ABBREVIATIONS.upper()})\.
    | \d++(?:[.,:]\d++)++
    | (?i:\w+?(?=n['’]t\b) | n['’]t\b | (?<=[\w.])['’](?:s|re|ve|ll|d|m)\b)
    | [\w\u0300-\u036f]+ | `` | '' | --+ | \.\.+ | \S""",
    re.VERBOSE,
)
_BLANK_LINE = re.compile(r"\n[ \t]*\n")


class Tag(NamedTuple):
    name: str  # in upper case, with a leading / if it closes
    attributes: str
    offset: int  # in the text without tags
    line: int

    def values(self) -> dict[str, str]:
        found = _ATTRIBUTE.findall(self.attributes)
        return {name.upper(): "".join(value) for name, *value in found}


@dataclass
class Text:
    """An SGML document, split into its text, tags and words."""

    text: str = ""  # without the tags
    id: str = ""
    tags: list[Tag] = field(default_factory=list)
    offsets: list[tuple[int, int]] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    paragraph_starts: list[int] = field(default_factory=list)
    speakers: dict[int, str] = field(default_factory=dict)  # by the first word of the sentence

    def words_at(self, start: int, end: int) -> tuple[int, int] | None:
        """Return the span of the words that overlap a span of characters."""
        first = bisect_right(self.offsets, start, key=lambda offset: offset[1])
        last = bisect_left(self.offsets, end, key=lambda offset: offset[0])
        return (first, last) if first < last and start < end else None

    def extent(
        self, start: int, end: int, line: int, context: ReadContext
    ) -> tuple[int, int] | None:
        """Like `words_at`, but report a mention that has no word or splits one."""
        words = self.words_at(start, end)
        if words is None:
            context.report_broken(line, "the mention holds no word")
        elif self.offsets[words[0]][0] < start or end < self.offsets[words[1] - 1][1]:
            message = "mentions that hold part of a word were widened to the whole word"
            context.warnings.add(message, context.place(line))
        return words

    def document(self, id: str, chains: tuple[Chain, ...], source: Source) -> Document:
        words = (self.text[start:end] for start, end in self.offsets)
        inside = {word for chain in chains for m in chain for word in range(m.start + 1, m.end)}
        starts = tuple(start for start in self.speakers if start not in inside)
        return Document(
            id=id,
            words=tuple(html.unescape(_CODES.get(word, word)).strip() or word for word in words),
            sentence_starts=starts,
            chains=chains,
            speakers=layer(self.speakers[start] for start in starts),
            paragraph_starts=tuple(start for start in self.paragraph_starts if start not in inside),
            text=self.text,
            offsets=tuple(self.offsets),
            source=source,
        )


def parse(marked_up: str, first_line: int = 1) -> Text:
    result = Text()
    pieces: list[str] = []
    line_starts: list[int] = []  # the offsets at which a line of the file begins
    length = position = 0
    for match in [*_TAG.finditer(marked_up), None]:
        piece = marked_up[position : match.start() if match else None]
        pieces.append(piece)
        line_starts += [length + newline.end() for newline in re.finditer("\n", piece)]
        length += len(piece)
        if match:
            name = (match[1] + match[2]).upper() if match[2] else "!"
            result.tags.append(Tag(name, match[3] or "", length, first_line + len(line_starts)))
            line_starts += [length] * match[0].count("\n")
            position = match.end()
    result.text = "".join(pieces)
    _find_words(result)
    result.word_lines = [first_line + bisect_right(line_starts, at) for at, _ in result.offsets]
    return result


def _find_words(result: Text) -> None:
    blocks = [tag for tag in result.tags if tag.name.lstrip("/") not in _INLINE]
    blocks = [Tag("", "", 0, 0), *blocks]
    ends = [*(tag.offset for tag in blocks[1:]), len(result.text)]
    ids = {}
    new_paragraph, speaker = True, ""
    for tag, end in zip(blocks, ends, strict=True):
        new_paragraph = new_paragraph or tag.name not in ("S", "/S")
        if tag.name in _IDS:
            ids[tag.name] = " ".join(result.text[tag.offset : end].split())
            continue
        if tag.name in _SPEAKERS or tag.name in _TURNS:
            name = result.text[tag.offset : end] if tag.name in _SPEAKERS else ""
            speaker = " ".join(html.unescape(name).split())
        previous, ended = None, False
        for word in _WORD.finditer(result.text, tag.offset, end):
            if _CODES.get(word[0]) == "":
                continue
            space = result.text[previous : word.start()] if previous else ""
            if tag.name != "S" and _BLANK_LINE.search(space):
                new_paragraph = True
            if new_paragraph:
                result.paragraph_starts.append(len(result.offsets))
            if new_paragraph or previous is None or (tag.name != "S" and ended and space):
                result.speakers[len(result.offsets)] = speaker
            # A closing quote or bracket stays with the sentence that it follows.
            ended = word[0] in (".", "?", "!") or (ended and not space and not word[0].isalnum())
            previous, new_paragraph = word.end(), False
            result.offsets.append(word.span())
    result.id = next((ids[name] for name in _IDS if ids.get(name)), "")
