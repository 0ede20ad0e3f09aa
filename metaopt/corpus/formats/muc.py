"""Read the SGML of MUC-6 and MUC-7: `<COREF ID="2" REF="1" MIN="pilot">its pilot</COREF>`."""

import re
from collections.abc import Iterator

from metaopt.corpus.document import Document, Mention, Source
from metaopt.corpus.formats import sgml
from metaopt.corpus.formats.reading import MAX_NESTING, ReadContext, quoted

_DOC = re.compile(r"<DOC[\s>]", re.IGNORECASE)


def read(text: str, context: ReadContext) -> Iterator[Document]:
    starts = [0, *[match.start() for match in _DOC.finditer(text)][1:]]
    line = 1
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True)):
        default_id = context.default_id(index + 1, len(starts))
        yield _document(sgml.parse(text[start:end], line), default_id, line, context)
        line += text.count("\n", start, end)


def _document(text: sgml.Text, default_id: str, line: int, context: ReadContext) -> Document:
    context.document = text.id or default_id
    names = {tag.name for tag in text.tags}
    if "COREF" not in names:
        message = "SGML without COREF tags has no mentions (for ACE, give the APF files)"
        context.warnings.add(message, context.place(line))
    if "DOC" in names and "/DOC" not in names:
        context.warnings.add("</DOC> is missing, so the file may be cut short", context.place(line))
    elements = sorted(_elements(text, context), key=lambda each: (each[0].offset, -each[1]))
    groups: dict[int, list[tuple[Mention, int]]] = {}
    for (tag, end), chain in zip(elements, _link([t for t, _ in elements], context), strict=True):
        if words := text.extent(tag.offset, end, tag.line, context):
            mention = Mention(*words, minimum=_minimum(text, tag, end, context) or words)
            groups.setdefault(chain, []).append((mention, tag.line))
        if "OPT" in (tag.values().get("STATUS"), tag.values().get("STAT")):
            context.warnings.add(
                'mentions with STATUS="OPT" count like any other', str(context.path)
            )
    source = Source(context.path, "muc", line, "", tuple(text.word_lines), bool(text.id))
    return text.document(context.document, context.chains(groups.values()), source)


def _elements(text: sgml.Text, context: ReadContext) -> Iterator[tuple[sgml.Tag, int]]:
    """Yield each opening COREF tag with the offset at which it closes."""
    stack = []
    for tag in text.tags:
        if tag.name == "COREF":
            stack.append(tag)
            if len(stack) > MAX_NESTING:
                raise context.nesting_error(tag.line)
        elif tag.name == "/COREF" and stack:
            yield stack.pop(), tag.offset
        elif tag.name == "/COREF":
            context.report_broken(tag.line, "</COREF> closes a mention that never opened")
    for tag in stack:
        context.report_broken(tag.line, "<COREF> opens a mention that never closes")


def _link(tags: list[sgml.Tag], context: ReadContext) -> list[int]:
    """Return each tag's chain. Links are symmetric and transitive, and may point forward."""
    parents = list(range(len(tags)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    values = [tag.values() for tag in tags]
    by_id: dict[str, int] = {}
    for index, tag in enumerate(tags):
        id = values[index].get("ID", "").strip()
        if id and by_id.setdefault(id, index) != index:
            context.report_broken(tag.line, f"ID={quoted(id)} is used twice")
    for index, tag in enumerate(tags):
        if values[index].get("TYPE", "IDENT").upper() != "IDENT":
            context.warnings.add(
                "links whose TYPE is not IDENT were left out", context.place(tag.line)
            )
            continue
        for target in values[index].get("REF", "").split():
            if target in by_id:
                parents[root(index)] = root(by_id[target])
            else:
                context.report_broken(
                    tag.line, f"REF={quoted(target)} is not the ID of any mention"
                )
    return [root(index) for index in range(len(tags))]


def _minimum(
    text: sgml.Text, tag: sgml.Tag, end: int, context: ReadContext
) -> tuple[int, int] | None:
    """Return the word span of the first alternative in MIN that occurs in the mention."""
    minimum = tag.values().get("MIN", "").strip()
    for alternative in filter(str.strip, minimum.split("|")):
        words = r"\s+".join(map(re.escape, alternative.split()))
        pattern = re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)
        if match := pattern.search(text.text[tag.offset : end]):
            return text.words_at(tag.offset + match.start(), tag.offset + match.end())
    if minimum:
        message = "a MIN that does not occur in its mention was replaced by the whole mention"
        context.warnings.add(message, context.place(tag.line))
    return None
