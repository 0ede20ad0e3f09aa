"""Reads the SGML of MUC-6 and MUC-7: `<COREF ID="2" REF="1" MIN="pilot">its pilot</COREF>`."""

import re
from collections.abc import Iterator

from metaopt.corpus.document import Document, Mention, Source
from metaopt.corpus.formats import sgml
from metaopt.corpus.formats.reading import MAX_NESTING, Reading, quoted

_DOC = re.compile(r"<DOC[\s>]", re.IGNORECASE)


def read(text: str, reading: Reading) -> Iterator[Document]:
    starts = [0, *[match.start() for match in _DOC.finditer(text)][1:]]
    line = 1
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True)):
        stand_in = f"{reading.stem}-{index + 1}" if len(starts) > 1 else reading.stem
        yield _document(sgml.parse(text[start:end], line), stand_in, line, reading)
        line += text.count("\n", start, end)


def _document(text: sgml.Text, stand_in: str, line: int, reading: Reading) -> Document:
    reading.document = text.id or stand_in
    names = {tag.name for tag in text.tags}
    if "COREF" not in names:
        message = "SGML without COREF tags has no mentions (for ACE, give the APF files)"
        reading.notes.add(message, reading.place(line))
    if "DOC" in names and "/DOC" not in names:
        reading.notes.add("</DOC> is missing, so the file may be cut short", reading.place(line))
    elements = sorted(_elements(text, reading), key=lambda each: (each[0].offset, -each[1]))
    groups: dict[int, list[tuple[Mention, int]]] = {}
    for (tag, end), chain in zip(elements, _link([t for t, _ in elements], reading), strict=True):
        if words := text.extent(tag.offset, end, tag.line, reading):
            mention = Mention(*words, minimum=_minimum(text, tag, end, reading) or words)
            groups.setdefault(chain, []).append((mention, tag.line))
        if "OPT" in (tag.values().get("STATUS"), tag.values().get("STAT")):
            reading.notes.add('mentions with STATUS="OPT" count like any other', str(reading.path))
    source = Source(reading.path, "muc", line, "", tuple(text.word_lines), bool(text.id))
    return text.document(reading.document, reading.chains(groups.values()), source)


def _elements(text: sgml.Text, reading: Reading) -> Iterator[tuple[sgml.Tag, int]]:
    """Each opening COREF tag, with the offset at which it closes."""
    stack = []
    for tag in text.tags:
        if tag.name == "COREF":
            stack.append(tag)
            if len(stack) > MAX_NESTING:
                raise reading.too_deep(tag.line)
        elif tag.name == "/COREF" and stack:
            yield stack.pop(), tag.offset
        elif tag.name == "/COREF":
            reading.broken(tag.line, "</COREF> closes a mention that never opened")
    for tag in stack:
        reading.broken(tag.line, "<COREF> opens a mention that never closes")


def _link(tags: list[sgml.Tag], reading: Reading) -> list[int]:
    """A chain for each tag. Links are symmetric and transitive, and may point forward."""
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
            reading.broken(tag.line, f"ID={quoted(id)} is used twice")
    for index, tag in enumerate(tags):
        if values[index].get("TYPE", "IDENT").upper() != "IDENT":
            reading.notes.add(
                "links whose TYPE is not IDENT were left out", reading.place(tag.line)
            )
            continue
        for target in values[index].get("REF", "").split():
            if target in by_id:
                parents[root(index)] = root(by_id[target])
            else:
                reading.broken(tag.line, f"REF={quoted(target)} is the ID of no mention")
    return [root(index) for index in range(len(tags))]


def _minimum(text: sgml.Text, tag: sgml.Tag, end: int, reading: Reading) -> tuple[int, int] | None:
    """The words of MIN: of its alternatives, the first that the mention holds."""
    minimum = tag.values().get("MIN", "").strip()
    for alternative in filter(str.strip, minimum.split("|")):
        words = r"\s+".join(map(re.escape, alternative.split()))
        pattern = re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)
        if match := pattern.search(text.text[tag.offset : end]):
            return text.words_at(tag.offset + match.start(), tag.offset + match.end())
    if minimum:
        message = "a MIN that its mention does not hold was taken as the whole mention"
        reading.notes.add(message, reading.place(tag.line))
    return None
