"""Read ACE's APF format: entities in XML, with offsets into an SGML file in the same folder."""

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
from metaopt.corpus.formats.reading import MAX_NESTING, ReadContext, parse_int, quoted

_DECLARATION = re.compile(r"<\?xml [^<>\n]*>")  # removed: the text is already decoded


class _Tree(TreeBuilder):
    """An XML tree that records the line of each element, and refuses entity declarations."""

    def __init__(self, text: str, context: ReadContext) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        self._context, self._depth = context, 0
        parser: Any = DefusedXMLParser(target=self)
        self._expat = parser.parser
        try:
            parser.feed(_DECLARATION.sub("", text, count=1))
            self.root: Element = parser.close()
        except ParseError as error:
            cause = str(error).rpartition(": line")[0]
            raise context.error(error.position[0], f"is not well-formed XML: {cause}.") from error
        except DefusedXmlException as error:
            message = "declares an XML entity, which is not supported. Replace it with its text."
            raise context.error(self._expat.CurrentLineNumber, message) from error

    def start(self, tag: Any, attrs: Any, /) -> Element:
        element = super().start(tag, attrs)
        self.lines[element] = line = self._expat.CurrentLineNumber
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._context.error(line, f"elements nest past the limit of {MAX_NESTING}.")
        return element

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def read(text: str, context: ReadContext) -> Iterator[Document]:
    tree = _Tree(text, context)
    documents = tree.root.findall("document")
    if len(documents) != 1:
        raise context.error(1, f"an APF file holds one <document>, and this has {len(documents)}.")
    id = documents[0].get("DOCID", "")
    body = sgml.parse(read_text(_text_file(tree.root.get("URI", ""), context), context.encoding))
    context.document = id or body.id or context.default_id(1, 1)
    chains = context.chains(
        [
            (mention, tree.lines[element])
            for element in entity.iterfind("entity_mention")
            if (mention := _mention(element, tree.lines[element], body, context))
        ]
        for entity in documents[0].iterfind("entity")
    )
    source = Source(context.path, "ace", tree.lines[documents[0]], named=bool(id or body.id))
    yield body.document(context.document, chains, source)


def _text_file(uri: str, context: ReadContext) -> Path:
    """Look for the text only in the APF file's folder, ignoring any folder in the URI."""
    name = uri.replace("\\", "/").rpartition("/")[2][-200:]
    candidates = [*ace_texts(context.path), context.path.parent / name]
    found = next((path for path in candidates if path.is_file()), None)
    if found is None:
        raise context.error(1, f"the text, {candidates[0].name}, must be in the same folder.")
    return found


def _mention(element: Element, line: int, body: sgml.Text, context: ReadContext) -> Mention | None:
    extent, head = element.find("extent/charseq"), element.find("head/charseq")
    extent = head if extent is None else extent
    if extent is None:
        context.report_broken(line, "the mention has no <extent> with a <charseq>")
        return None
    outer = _characters(extent, line, body, context)
    inner = outer if head is None or head is extent else _characters(head, line, body, context)
    words = body.extent(*outer, line, context) if outer and inner else None
    if not words or not inner:
        return None
    if head is None:
        return Mention(*words)
    minimum = body.words_at(*inner)
    if minimum is None or minimum[0] < words[0] or minimum[1] > words[1]:
        context.report_broken(line, "the mention's head lies outside its extent")
        return None
    return Mention(*words, minimum=minimum)


def _characters(
    charseq: Element, line: int, body: sgml.Text, context: ReadContext
) -> tuple[int, int] | None:
    """ACE's offsets are inclusive. They are attributes since 2004, and child elements in ACE-2."""
    first, last = (
        parse_int((charseq.get(name.upper()) or charseq.findtext(name) or "").strip())
        for name in ("start", "end")
    )
    if first is None or last is None or not first <= last < len(body.text):
        context.report_broken(line, f"START and END must be offsets from 0 to {len(body.text) - 1}")
        return None
    quote, found = (charseq.text or "").strip(), body.text[first : last + 1]
    if quote and _letters(quote) != _letters(found):
        cause = f"the text has {quoted(found)} where the mention says {quoted(quote)}"
        context.report_broken(line, f"{cause}, so the offsets do not fit it")
        return None
    return first, last + 1


def _letters(text: str) -> str:
    return "".join(html.unescape(text).split())
