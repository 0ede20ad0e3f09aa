"""Writes CoNLL-2012: a document's own rows, or new ones, with its chains in the last column."""

from collections.abc import Iterator, Sequence

from metaopt.corpus.document import Document, Mention, Source
from metaopt.corpus.formats.brackets import (
    Span,
    first_crossing,
    inexpressible,
    require_plain_spans,
    spell,
)
from metaopt.corpus.formats.conll2012 import (
    END,
    has_cell,
    parse_cell,
    read_header,
    split_row,
    word_column,
)


def write(documents: Sequence[Document]) -> Iterator[str]:
    for document in documents:
        brackets = spell(_spans(document))
        cells = ["|".join(brackets.get(word, "-")) for word in range(len(document.words))]
        if document.source and document.source.format == "conll":
            yield from _source_lines(document, document.source, cells)
        else:
            yield from _new_lines(document, cells)


def _spans(document: Document) -> Iterator[Span]:
    require_plain_spans(document, "CoNLL-2012")
    for label, chain in enumerate(document.chains):
        if crossing := first_crossing((mention.start, mention.end) for mention in chain):
            cause = "crosses another of its chain, which brackets cannot express"
            raise inexpressible(document, Mention(*crossing), cause, "Write a .jsonlines file")
        yield from (Span(mention.start, mention.end - 1, str(label)) for mention in chain)


def _source_lines(document: Document, source: Source, cells: list[str]) -> list[str]:
    lines = source.text.rstrip().split("\n")
    indices = [line - source.line for line in source.word_lines]
    rows = [split_row(lines[index].strip()) for index in indices]
    column = word_column(rows)
    for index, row, cell in zip(indices, rows, cells, strict=True):
        line = lines[index]
        if line.endswith("\t") and not (len(row) > column + 1 and parse_cell(row[-1])):
            lines[index] = line + cell
        elif has_cell(row, column, line):
            lines[index] = line.rstrip().removesuffix(row[-1]) + cell
        else:
            lines[index] = f"{line.rstrip()}\t{cell}"
    if not source.named or read_header(lines[0]) != (document.id, document.part):
        lines[0] = _begin_line(document)
    return lines if END.match(lines[-1].lstrip()) else [*lines, "", "#end document"]


def _begin_line(document: Document) -> str:
    return f"#begin document ({' '.join(document.id.split())}); part {document.part:03}"


def _new_lines(document: Document, cells: list[str]) -> Iterator[str]:
    syntax, blank = document.syntax, ("",) * len(document.words)
    tags, bits = syntax.xpos or syntax.upos or blank, syntax.parse_bits or blank
    lemmas, names = syntax.lemmas or blank, _name_cells(syntax.names or blank)
    yield _begin_line(document)
    for index, sentence in enumerate(document.sentences):
        speaker = document.speakers[index] if document.speakers else ""
        for word in sentence:
            row = [document.id, str(document.part), str(word - sentence.start)]
            row += [document.words[word].strip() or "_", tags[word], bits[word] or "*"]
            row += [lemmas[word], "", "", "_".join(speaker.split()), names[word], cells[word]]
            yield "\t".join(" ".join(cell.split()) or "-" for cell in row)
        yield ""
    yield "#end document"


def _name_cells(tags: Sequence[str]) -> list[str]:
    cells = []
    for tag, following in zip(tags, [*tags[1:], "O"], strict=False):
        goes_on = following.startswith("I-")
        if tag.startswith("B-"):
            cells.append(f"({tag[2:]}" + ("*" if goes_on else ")"))
        else:
            cells.append("*)" if tag.startswith("I-") and not goes_on else "*")
    return cells
