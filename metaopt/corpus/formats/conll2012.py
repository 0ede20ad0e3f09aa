"""Read and write CoNLL-2012 and its variants: one word per row, coreference in the last column."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from metaopt.corpus.document import Chain, Document, Mention, Source, Syntax
from metaopt.corpus.formats.brackets import (
    Brackets,
    Span,
    first_crossing,
    format_brackets,
    require_plain_spans,
    unwritable_error,
)
from metaopt.corpus.formats.reading import ReadContext, layer, quoted

_BEGIN = re.compile(r"#\s*begin\s+document\b", re.IGNORECASE)
_END = re.compile(r"#\s*end\s+document\b", re.IGNORECASE)
_PART = re.compile(r"\bpart\s+(\d{1,9})$")
_BRACKET = re.compile(r"(\(?)([^()|\s*+]+)(\)?)\|?")
_TYPED_LABEL = re.compile(r"[^\d-]+(?:-[^\d-]+)*-(\d+)(?:-.*)?")  # person-2, place-3-Paris
_NO_MENTION = frozenset(("-", "_", "", "*"))
_NAME = re.compile(r"\*\)?|\([^()*]+[*)]\)?")


def read(text: str, context: ReadContext) -> Iterator[Document]:
    lines = text.split("\n")
    begin = None
    for index, line in enumerate(lines):
        if "#" not in line:
            if begin is not None or not line.strip():
                continue
        elif _BEGIN.match(line.lstrip()):
            if begin is not None:
                yield _document(lines[begin:index], begin + 1, context)
            begin = index
            continue
        elif begin is not None and _END.match(line.lstrip()):
            yield _document(lines[begin : index + 1], begin + 1, context)
            begin, context.document = None, ""
            continue
        if begin is None and not line.lstrip().startswith("#"):
            raise context.error(
                index + 1,
                f"{quoted(line)} lies outside any document. Put `#begin document (NAME); part 000` "
                "before a document's rows and `#end document` after them.",
            )
    if begin is not None:
        yield _document(lines[begin:], begin + 1, context)
        message = "`#end document` is missing, so the file may be cut short"
        context.warnings.add(message, context.place(len(lines)))


def _document(lines: list[str], first_line: int, context: ReadContext) -> Document:
    id, part = _read_header(lines[0])
    context.document = (id or context.stem) + (f" part {part}" if part else "")
    rows: list[list[str]] = []
    word_lines, starts = [], []
    after_break = True
    for line_number, line in enumerate(lines, first_line):
        line = line.strip()
        if not line:
            after_break = True
        elif line[0] != "#" or not _is_comment(line):
            if after_break:
                starts.append(len(rows))
                after_break = False
            rows.append(_split_row(line) if " " in line else line.split("\t"))
            word_lines.append(line_number)
    column = _word_column(rows)
    width = min(map(len, rows), default=1)
    if width <= column:
        short = next(index for index, row in enumerate(rows) if len(row) <= column)
        raise context.error(
            word_lines[short], f"the row ends before column {column + 1}, which holds the word."
        )
    brackets = Brackets(context)
    for word, row in enumerate(rows):
        if row[-1] not in _NO_MENTION:
            line_number = word_lines[word]
            if _has_cell(row, column, lines[line_number - first_line]):
                _read_cell(row[-1], word, line_number, brackets, context)
    words = [row[column] for row in rows]
    if column == 0 and set(words) == {id}:  # the scorer's own tests have no words
        words = ["_"] * len(words)
    full = column == 3 and width >= 11
    speakers = layer((rows[start][9].strip("_") for start in starts), "-") if full else None
    return Document(
        id=id or context.stem,
        part=part,
        words=tuple(words),
        sentence_starts=tuple(starts),
        chains=_chains(brackets, context),
        syntax=_syntax(rows) if full else Syntax(),
        speakers=speakers,
        source=Source(
            context.path, "conll", first_line, "\n".join(lines), tuple(word_lines), bool(id)
        ),
    )


def _read_header(line: str) -> tuple[str, int]:
    name = _BEGIN.sub("", line.strip(), count=1).strip()
    part = _PART.search(name)
    name = (name[: part.start()] if part else name).rstrip("; \t")
    if name.startswith("(") and name.endswith(")"):
        name = name[1:-1]
    return name, int(part[1]) if part else 0


def _is_comment(line: str) -> bool:
    """Tell a comment from a row whose word or document id starts with #."""
    if _BEGIN.match(line) or _END.match(line):
        return True
    cells = line.split("\t")
    return len(cells) < 2 or not (cells[-1] in _NO_MENTION or _parse_cell(cells[-1]))


def _split_row(line: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.split("\t")]
    if len(cells) > 2 and " " not in cells[-1] and (len(cells) > 4 or " " not in cells[0]):
        return cells  # tabs separate the cells, so a word may hold spaces
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _word_column(rows: list[list[str]]) -> int:
    """The word follows a row's leading numbers: the part and the index, the index, or none."""
    leading = {row[0] for row in rows[:20]}
    if len(leading) > 1 and all(map(str.isdecimal, leading)):
        return 1
    for column in (3, 2, 1):
        numbered = sum(
            len(row) > column and row[column - 1].isdecimal() and (column < 3 or row[1].isdecimal())
            for row in rows[:20]
        )
        if 2 * numbered > len(rows[:20]):
            return column
    return 0


def _has_cell(row: list[str], column: int, line: str) -> bool:
    """Tell whether the last non-empty cell is the coreference cell, which may itself be empty."""
    if len(row) == column + 1:
        return False
    return not line.endswith("\t") or row[-1] in _NO_MENTION or _parse_cell(row[-1]) is not None


@lru_cache(maxsize=1 << 14)
def _parse_cell(cell: str) -> tuple[tuple[str, bool, bool], ...] | None:
    """Return (chain, opens, closes) for each bracket, in the reference scorer's order."""
    found, position = [], 0
    while position < len(cell):
        match = _BRACKET.match(cell, position)
        if not match or not (match[1] or match[3]) or not re.search(r"\d", match[2]):
            return None
        typed = _TYPED_LABEL.fullmatch(match[2])
        found.append((typed[1] if typed else match[2], bool(match[1]), bool(match[3])))
        position = match.end()
    return tuple(sorted(found, key=lambda bracket: (not bracket[1], not bracket[2])))


def _read_cell(cell: str, word: int, line: int, brackets: Brackets, context: ReadContext) -> None:
    found = _parse_cell(cell)
    if found is None:
        cause = f"the last column holds {quoted(cell)}, not brackets such as (1, 1), (1)|(2) or -"
        context.report_broken(line, cause)
    for label, opens, closes in found or ():
        if opens:
            brackets.open(label, word, line)
        if closes:
            brackets.close(label, word, line)


def _chains(brackets: Brackets, context: ReadContext) -> tuple[Chain, ...]:
    groups: dict[str, list[tuple[Mention, int]]] = {label: [] for label in brackets.labels}
    for first, last, label, _, line in brackets.spans():
        groups[label].append((Mention(first, last + 1), line))
    return context.chains(groups.values())


def _syntax(rows: list[list[str]]) -> Syntax:
    tags, bits, lemmas, names = ([row[column] for row in rows] for column in (4, 5, 6, 10))
    return Syntax(
        xpos=_optional_layer(tags),
        parse_bits=tuple(bits) if all("*" in b for b in bits) and "(" in bits[0] else None,
        lemmas=_optional_layer(lemmas),
        names=_names(names),
    )


def _optional_layer(cells: list[str]) -> tuple[str, ...] | None:
    return layer(["_" if cell == "-" else cell for cell in cells])


def _names(cells: list[str]) -> tuple[str, ...] | None:
    """Convert `(PERSON*`, `*` and `*)` to B-PERSON, I-PERSON and O."""
    if not all(map(_NAME.fullmatch, set(cells))):
        return None
    tags, kind = [], ""
    for cell in cells:
        if cell[0] == "(":
            kind = cell.strip("()*")
        tags.append("O" if not kind else f"B-{kind}" if cell[0] == "(" else f"I-{kind}")
        if cell[-1] == ")":
            kind = ""
    return tuple(tags) if set(tags) != {"O"} else None


def write(documents: Sequence[Document]) -> Iterator[str]:
    """Yield each document's original rows, or new ones, with its chains in the last column."""
    for document in documents:
        brackets = format_brackets(_spans(document))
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
            raise unwritable_error(document, Mention(*crossing), cause, "Write a .jsonlines file")
        yield from (Span(mention.start, mention.end - 1, str(label)) for mention in chain)


def _source_lines(document: Document, source: Source, cells: list[str]) -> list[str]:
    lines = source.text.rstrip().split("\n")
    indices = [line - source.line for line in source.word_lines]
    rows = [_split_row(lines[index].strip()) for index in indices]
    column = _word_column(rows)
    for index, row, cell in zip(indices, rows, cells, strict=True):
        line = lines[index]
        if line.endswith("\t") and not (len(row) > column + 1 and _parse_cell(row[-1])):
            lines[index] = line + cell
        elif _has_cell(row, column, line):
            lines[index] = line.rstrip().removesuffix(row[-1]) + cell
        else:
            lines[index] = f"{line.rstrip()}\t{cell}"
    if not source.named or _read_header(lines[0]) != (document.id, document.part):
        lines[0] = _begin_line(document)
    return lines if _END.match(lines[-1].lstrip()) else [*lines, "", "#end document"]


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
        continues = following.startswith("I-")
        if tag.startswith("B-"):
            cells.append(f"({tag[2:]}" + ("*" if continues else ")"))
        else:
            cells.append("*)" if tag.startswith("I-") and not continues else "*")
    return cells
