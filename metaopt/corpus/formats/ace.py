"""Reads ACE's APF: entities in XML, with offsets into an SGML file beside it."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from metaopt._utils.files import read_text
from metaopt.corpus.document import Document, Mention, Source
from metaopt.corpus.formats import ace_texts, sgml
from metaopt.corpus.formats.reading import MAX_NESTING, Reading, number, quoted

_DECLARATION = re.compile(r"<\?xml [^<>\n]*>")  # the text is decoded, and a blank line may lead


class _Tree(TreeBuilder):
    """An XML tree that knows the line of each element, and refuses entities."""

    def __init__(self, text: str, reading: Reading) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        self._reading, self._depth = reading, 0
        parser: Any = DefusedXMLParser(target=self)
        self._expat = parser.parser
        try:
            parser.feed(_DECLARATION.sub("", text, count=1))
            self.root: Element = parser.close()
        except ParseError as error:
            cause = str(error).rpartition(": line")[0]
            raise reading.error(error.position[0], f"is not well-formed XML: {cause}.") from error
        except DefusedXmlException as error:
            message = "declares an XML entity, and those are never expanded. Write its text out."
            raise reading.error(self._expat.CurrentLineNumber, message) from error

    def start(self, tag: Any, attrs: Any, /) -> Element:
        element = super().start(tag, attrs)
        self.lines[element] = line = self._expat.CurrentLineNumber
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._reading.error(line, f"elements nest past the limit of {MAX_NESTING}.")
        return element

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def read(text: str, reading: Reading) -> Iterator[Document]:
    tree = _Tree(text, reading)
    documents = tree.root.findall("document")
    if len(documents) != 1:
        raise reading.error(1, f"an APF file holds one <document>, and this has {len(documents)}.")
    id = documents[0].get("DOCID", "")
    body = sgml.parse(read_text(_text_file(tree.root.get("URI", ""), reading)))
    reading.document = id or body.id or reading.stem
    chains = reading.chains(
        [
            (mention, tree.lines[element])
            for element in entity.iterfind("entity_mention")
            if (mention := _mention(element, tree.lines[element], body, reading))
        ]
        for entity in documents[0].iterfind("entity")
    )
    source = Source(reading.path, "ace", tree.lines[documents[0]], named=bool(id or body.id))
    yield body.document(reading.document, chains, source)


def _text_file(uri: str, reading: Reading) -> Path:
    """Only the name in the URI counts: the file is looked for beside the APF, and nowhere else."""
    name = uri.replace("\\", "/").rpartition("/")[2][-200:]
    candidates = [*ace_texts(reading.path), reading.path.parent / name]
    found = next((path for path in candidates if path.is_file()), None)
    if found is None:
        raise reading.error(1, f"the text, {candidates[0].name}, must lie in the same folder.")
    return found


def _mention(element: Element, line: int, body: sgml.Text, reading: Reading) -> Mention | None:
    extent, head = element.find("extent/charseq"), element.find("head/charseq")
    extent = head if extent is None else extent
    if extent is None:
        reading.broken(line, "the mention has no <extent> with a <charseq>")
        return None
    outer = _characters(extent, line, body, reading)
    inner = outer if head is None or head is extent else _characters(head, line, body, reading)
    words = body.extent(*outer, line, reading) if outer and inner else None
    if not words or not inner:
        return None
    if head is None:
        return Mention(*words)
    minimum = body.words_at(*inner)
    if minimum is None or minimum[0] < words[0] or minimum[1] > words[1]:
        reading.broken(line, "the mention's head lies outside its extent")
        return None
    return Mention(*words, minimum=minimum)


def _characters(
    charseq: Element, line: int, body: sgml.Text, reading: Reading
) -> tuple[int, int] | None:
    """Offsets are inclusive: attributes since 2004, and child elements in ACE-2."""
    first, last = (
        number((charseq.get(name.upper()) or charseq.findtext(name) or "").strip())
        for name in ("start", "end")
    )
    if first is None or last is None or not first <= last < len(body.text):
        reading.broken(line, f"START and END must be offsets from 0 to {len(body.text) - 1}")
        return None
    quote, found = (charseq.text or "").strip(), body.text[first : last + 1]
    if quote and _letters(quote) != _letters(found):
        cause = f"the text has {quoted(found)} where the mention says {quoted(quote)}"
        reading.broken(line, f"{cause}, so the offsets do not fit it")
        return None
    return first, last + 1


def _letters(text: str) -> str:
    return "".join(html.unescape(text).split())
