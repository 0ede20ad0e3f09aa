"""Read and write CoNLL-2012 and its variants: one word per row, coreference in the last column."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from metaopt.corpus.document import Chain, Document, Mention, Source, Syntax
from metaopt.corpus.formats.brackets import (
    Brackets,
    Span,
    first_crossing,
    format_brackets,
    require_plain_spans,
    unwritable_error,
)
from metaopt.corpus.formats.names import BEGIN, may_stay_nameless, read_header
from metaopt.corpus.formats.reading import ReadContext, layer, quoted

_END = re.compile(r"#\s*end\s+document\b", re.IGNORECASE)
_BRACKET = re.compile(r"(\(?)([^()|\s*+]+)(\)?)\|?")
_PIECE = re.compile(r"\D*\d+(?:[-_.]?[^\W\d_]{1,2}|\[\d+/\d+\])")  # 1a, e1[1/2]
_INNER_CELL = re.compile(r"(?<!\S)\((?:[a-z]+-?)?\d[\d()|]*+(?=[ \t]++(?!part\b)\S)")
_TYPED_LABEL = re.compile(r"[^\d-]+(?:-[^\d-]+)*-(\d+)(?:-.*)?")  # person-2, place-3-Paris
_NO_MENTION = frozenset(("-", "_", "", "*"))
_NAME = re.compile(r"\*\)?|\([^()*]+[*)]\)?")


def read(text: str, context: ReadContext) -> Iterator[Document]:
    lines = text.split("\n")
    bounds = list(_bounds(lines, context))
    documents = [
        _document(lines[begin:end], begin + 1, context.default_id(number, len(bounds)), context)
        for number, (begin, end) in enumerate(bounds, 1)
    ]
    if not any(document.chains for document in documents):
        words, context.document = {word for each in documents for word in each.words}, ""
        if cell := next((x for x in _INNER_CELL.finditer(text) if x[0] not in words), None):
            cause = f"{quoted(cell[0])} is not in the last column, where coreference must be"
            context.report_broken(text.count("\n", 0, cell.start()) + 1, cause)
    yield from documents


def _bounds(lines: list[str], context: ReadContext) -> Iterator[tuple[int, int]]:
    """Yield the range of lines of each document."""
    begin = None
    for index, line in enumerate(lines):
        if "#" not in line:
            if begin is not None or not line.strip():
                continue
        elif BEGIN.match(line.lstrip()):
            if begin is not None:
                yield begin, index
            begin = index
            continue
        elif begin is not None and _END.match(line.lstrip()):
            yield begin, index + 1
            begin = None
            continue
        if begin is None and not line.lstrip().startswith("#"):
            raise context.error(
                index + 1,
                f"{quoted(line)} lies outside any document. Put `#begin document (NAME); part 000` "
                "before a document's rows and `#end document` after them.",
            )
    if begin is not None:
        yield begin, len(lines)
        message = "`#end document` is missing, so the file may be cut short"
        context.warnings.add(message, context.place(len(lines)))


def _document(lines: list[str], first_line: int, default_id: str, context: ReadContext) -> Document:
    id, part = read_header(lines[0])
    context.document = (id or default_id) + (f" part {part}" if part else "")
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
    words = [row[column] if column >= 0 else "_" for row in rows]
    full = column == 3 and width >= 11
    speakers = layer((rows[start][9].strip("_") for start in starts), "-") if full else None
    return Document(
        id=id or default_id,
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


def _is_comment(line: str) -> bool:
    """Tell a comment from a row whose word or document id starts with #."""
    if BEGIN.match(line) or _END.match(line):
        return True
    cells = line.split("\t")
    return len(cells) < 2 or not (cells[-1] in _NO_MENTION or _parse_cell(cells[-1]))


def _split_row(line: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.split("\t")]
    if len(cells) > 2 and " " not in cells[-1] and (len(cells) > 4 or " " not in cells[0]):
        return cells  # tabs separate the cells, so a word may hold spaces
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _word_column(rows: list[list[str]]) -> int:
    """The word comes first, or after an id and any numbers. Return -1 if the rows have no words."""
    rows = rows[:100]
    width = max(map(len, rows), default=0)
    for column in range(width):
        cells = [row[column] for row in rows if len(row) > column]
        if column == 0:
            repeats = 2 * sum(a == b for a, b in pairwise(cells)) >= len(cells) - 1
            is_id = repeats or all(any(map(str.isdecimal, cell)) for cell in cells)
        else:
            is_id = all(map(str.isdecimal, cells)) and not (column == 3 and width >= 11)
        marks = set(cells) - _NO_MENTION  # masked words are blank too
        is_coreference = all(map(_has_brackets, marks)) and (marks or column == width - 1)
        if not (is_id or is_coreference):
            return column
    return 0 if len(rows) == 1 else -1  # in a single row, a word cannot be told from an id


def _has_cell(row: list[str], column: int, line: str) -> bool:
    """Tell whether the last non-empty cell is the coreference cell, which may itself be empty."""
    if len(row) == column + 1:
        return False
    return not line.endswith("\t") or row[-1] in _NO_MENTION or _has_brackets(row[-1])


def _has_brackets(cell: str) -> bool:
    return any(opens or closes for _, opens, closes in _parse_cell(cell) or ())


@lru_cache(maxsize=1 << 14)
def _parse_cell(cell: str) -> tuple[tuple[str, bool, bool], ...] | None:
    """Return (chain, opens, closes) for each label, in the reference scorer's order."""
    has_names = any(map(str.isalpha, cell))  # a name may hold a joiner: (place-3-Route_66
    cell = re.sub(r"(?<=\))[_,;]|[_,;](?=\()" if has_names else "[_,;]", "|", cell)
    found, position = [], 0
    while position < len(cell):
        match = _BRACKET.match(cell, position)
        if not match or not re.search(r"\d", match[2]):
            return None
        typed = _TYPED_LABEL.fullmatch(match[2])
        found.append((typed[1] if typed else match[2], bool(match[1]), bool(match[3])))
        position = match.end()
    return tuple(sorted(found, key=lambda label: (not label[1], label[1] != label[2])))


def _read_cell(cell: str, word: int, line: int, brackets: Brackets, context: ReadContext) -> None:
    found = _parse_cell(cell)
    if found is None:
        cause = f"the last column holds {quoted(cell)}, not brackets such as (1, 1), (1)|(2) or -"
        context.report_broken(line, cause)
    for label, opens, closes in found or ():
        if not (opens or closes or brackets.is_open(label)):
            cause = f"the last column holds {quoted(label)} outside any mention of that chain"
            context.report_broken(line, f"{cause}, not brackets such as (1, 1) or (1)")
        elif not label.isdecimal() and _PIECE.fullmatch(label):
            cause = f"{quoted(label)} marks a piece of a discontinuous mention"
            context.report_broken(line, f"{cause}, and those are read only from CoNLL-U")
            continue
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
    nameless = may_stay_nameless(documents)
    for document in documents:
        brackets = format_brackets(_spans(document))
        cells = ["|".join(brackets.get(word, "-")) for word in range(len(document.words))]
        if document.source and document.source.format == "conll":
            header, *lines = _source_lines(document.source, cells)
            # The reference scorer pairs documents by the exact text of their headers.
            name = "" if document in nameless else document.id, document.part
            yield header if read_header(header) == name else _begin_line(document)
            yield from lines
        else:
            yield from _new_lines(document, cells)


def _spans(document: Document) -> Iterator[Span]:
    require_plain_spans(document, "CoNLL-2012")
    for label, chain in enumerate(document.chains):
        if crossing := first_crossing((mention.start, mention.end) for mention in chain):
            cause = "crosses another of its chain, which brackets cannot express"
            raise unwritable_error(document, Mention(*crossing), cause, "Write a .jsonlines file")
        yield from (Span(mention.start, mention.end - 1, str(label)) for mention in chain)


def _source_lines(source: Source, cells: list[str]) -> list[str]:
    lines = source.text.rstrip("\n").split("\n")
    indices = [line - source.line for line in source.word_lines]
    rows = [_split_row(lines[index].strip()) for index in indices]
    column = _word_column(rows)
    for index, row, cell in zip(indices, rows, cells, strict=True):
        line = lines[index]
        if line.endswith("\t") and not (len(row) > column + 1 and _has_brackets(row[-1])):
            lines[index] = line + cell
        elif _has_cell(row, column, line):
            lines[index] = line.rstrip().removesuffix(row[-1]) + cell
        else:
            lines[index] = f"{line.rstrip()}\t{cell}"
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
