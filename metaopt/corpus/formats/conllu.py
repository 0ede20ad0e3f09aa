"""Read and write CoNLL-U, with coreference in the `Entity=` attribute as in CorefUD and GUM."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from metaopt.corpus.document import Document, EmptyNode, Node, Source, Syntax, all_nodes, in_order
from metaopt.corpus.formats import stanza
from metaopt.corpus.formats.entities import DEFAULT_LAYOUT, Layout, format_chains, read_chains
from metaopt.corpus.formats.names import may_stay_nameless
from metaopt.corpus.formats.reading import ReadContext, layer, parse_int, quoted

_EMPTY_NODE = re.compile(r"(\d{1,9})\.(\d{1,9})")
_MULTIWORD = re.compile(r"\d+-\d+")
# An attribute that is named like coreference, or holds numbered brackets.
_OTHER_COREFERENCE = re.compile(
    r"(?i)(?<![^|\n])(?:(?:\w*(?:coref|cluster|chain|mention|antec)|entit)\w*=[^|\n_-]"
    r"|(?:\w+=)?\([\w-]*\d\b)[^|\n]*"
)
_NEWDOC = re.compile(r"#\s*newdoc(?:\b|_id)")
# Bridging and split antecedents point at the ids of the chains that are being replaced.
_COREFERENCE = ("Entity=", "Bridge=", "SplitAnte=", "Split=", f"{stanza.ATTRIBUTE}=")
_NO_TAG, _NO_LABELS = "X", frozenset(("_", "root", "dep"))
_HEADER = ("global.Entity", "meta::part")


def read(text: str, context: ReadContext) -> Iterator[Document]:
    lines = text.split("\n")
    layout = Layout(DEFAULT_LAYOUT)
    starts = _document_starts(lines)
    # Stanza keeps the `Entity=` of its input, which would score 100.
    attribute = stanza.ATTRIBUTE if f"{stanza.ATTRIBUTE}=" in text else "Entity"
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(lines)], strict=True), 1):
        default_id = context.default_id(number, len(starts))
        parser = _DocumentParser(context, layout, default_id, attribute)
        yield parser.read(lines[start:end], start + 1)
        layout = parser.layout  # a declaration applies until the next one


def _document_starts(lines: list[str]) -> list[int]:
    """A document begins with the block of comments that holds its `# newdoc`."""
    starts, block, has_rows, has_newdoc = [0], 0, False, False
    for index, line in enumerate(lines):
        if not line.startswith("#"):
            block = index + 1
            has_rows = has_rows or bool(line.strip())
        elif _NEWDOC.match(line):
            if has_rows or has_newdoc:
                starts.append(block if block > starts[-1] else index)
            has_rows, has_newdoc = False, True
    return starts


def _split_comment(line: str) -> tuple[str, str]:
    """Split `# key = value` into key and value."""
    key, _, value = line[1:].partition("=")
    return " ".join(key.split()), value.strip()


def _split_row(line: str) -> list[str]:
    row = line.strip().split("\t")
    if len(row) == 10:
        return row
    if len(row) == 9 and line.endswith("\t"):
        return [*row, "_"]
    spaced = line.split(maxsplit=9)  # an editor may have turned the tabs to spaces
    return [*spaced[:9], spaced[9].strip()] if len(row) == 1 and len(spaced) == 10 else row


@dataclass
class _DocumentParser:
    """Builds one document from its lines."""

    context: ReadContext
    layout: Layout
    default_id: str  # the id, if the file gives none
    attribute: str  # of MISC, which holds the chains
    id: str = ""
    part: int = 0
    rows: list[list[str]] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    entities: list[tuple[int, str, int]] = field(default_factory=list)
    sentence_starts: list[int] = field(default_factory=list)
    paragraph_starts: list[int] = field(default_factory=list)
    speakers: dict[int, str] = field(default_factory=dict)
    addressees: dict[int, str] = field(default_factory=dict)

    def read(self, lines: list[str], first_line: int) -> Document:
        self.context.document = ""
        in_sentence = False
        for line_number, line in enumerate(lines, first_line):
            if not line or line.isspace():
                in_sentence = False
            elif line[0] == "#":
                self._read_comment(line, line_number)
            else:
                row = _split_row(line)
                # A first word also starts a sentence, in case the blank line is missing.
                if not in_sentence or (row[0] == "1" and len(self.rows) > self.sentence_starts[-1]):
                    self.sentence_starts.append(len(self.rows))
                    in_sentence = True
                self._read_row(row, line_number)
        if self.attribute == stanza.ATTRIBUTE:
            chains = stanza.read_chains(self.entities, self.nodes, self.context)
        else:
            chains = read_chains(self.entities, self.nodes, self.layout, self.context)
        self._report_unread_coreference()
        text, word_lines = "\n".join(lines), tuple(self.word_lines)
        sentences = range(len(self.sentence_starts))
        return Document(
            id=self.id or self.default_id,
            part=self.part,
            words=tuple([row[1] for row in self.rows]),
            sentence_starts=tuple(self.sentence_starts),
            chains=chains,
            syntax=self._syntax(),
            speakers=layer(self.speakers.get(sentence, "") for sentence in sentences),
            addressees=layer(self.addressees.get(sentence, "") for sentence in sentences),
            paragraph_starts=tuple(sorted(set(self.paragraph_starts) - {len(self.rows)})),
            empty_nodes=tuple(node for node in self.nodes if isinstance(node, EmptyNode)),
            source=Source(self.context.path, "conllu", first_line, text, word_lines, bool(self.id)),
        )

    def _report_unread_coreference(self) -> None:
        lines = {row[9]: line for row, line in zip(self.rows, self.word_lines, strict=True)}
        found = (item[0] for item in _OTHER_COREFERENCE.finditer("\n".join(lines)))
        item = next((each for each in found if not each.startswith(f"{self.attribute}=")), "")
        if item and (self.entities or self.attribute != "Entity"):
            message = f"{self.attribute}= was read, and {item.partition('=')[0]}= beside it was not"
            self.context.warnings.add(message, str(self.context.path))
        elif item:
            line = next(line for misc, line in lines.items() if item in misc)
            cause = f"{quoted(item)} looks like coreference, which is read only from Entity="
            self.context.report_broken(line, f"{cause} and Stanza's {stanza.ATTRIBUTE}=")

    def _read_comment(self, line: str, line_number: int) -> None:
        key, value = _split_comment(line)
        if key in ("newdoc id", "newdoc_id", "newdoc"):
            self.id = self.context.document = value
        elif key == "meta::part":
            self.part = parse_int(value) or 0
        elif key in ("newpar", "newpar id"):
            self.paragraph_starts.append(len(self.rows))
        elif key == "speaker":
            self.speakers[len(self.sentence_starts)] = value
        elif key == "addressee":
            self.addressees[len(self.sentence_starts)] = value
        elif key == "global.Entity":
            self.layout = Layout(value)
            if self.layout.chain is None:
                message = (
                    f"global.Entity names no `eid` or `GRP`. The usual value is {DEFAULT_LAYOUT}."
                )
                raise self.context.error(line_number, message)

    def _read_row(self, row: list[str], line: int) -> None:
        if len(row) != 10:
            raise self.context.error(
                line, f"a CoNLL-U row has 10 columns separated by tabs, and this has {len(row)}."
            )
        expected = len(self.rows) - self.sentence_starts[-1] + 1
        entity = f"|{row[9]}".partition(f"|{self.attribute}=")[2].partition("|")[0]
        if row[0] == str(expected):
            self.nodes.append(len(self.rows))
            self.rows.append(row)
            self.word_lines.append(line)
        elif (match := _EMPTY_NODE.fullmatch(row[0])) and int(match[1]) == expected - 1:
            self._add_empty_node((expected - 1, int(match[2])), row[8], line)
        elif _MULTIWORD.fullmatch(row[0]):
            if entity:
                self.context.report_broken(
                    line, f"{self.attribute}= is on a multiword token, not on its words"
                )
            return
        else:
            message = f"the id is {quoted(row[0])} but should be {expected}. Is a row missing?"
            raise self.context.error(line, message)
        if entity not in ("", "_"):
            self.entities.append((len(self.nodes) - 1, entity, line))

    def _add_empty_node(self, label: tuple[int, int], deps: str, line: int) -> None:
        edges = [edge.partition(":") for edge in deps.split("|")]
        parents = tuple((parent, relation) for parent, colon, relation in edges if colon)
        node = EmptyNode(len(self.sentence_starts) - 1, label, len(self.rows), parents)
        if self.nodes and isinstance(last := self.nodes[-1], EmptyNode) and last >= node:
            raise self.context.error(line, "the empty node's id must be above the one before it.")
        self.nodes.append(node)

    def _syntax(self) -> Syntax:
        if not self.rows:
            return Syntax()
        ids, _, lemmas, upos, xpos, features, heads, labels, deps, _ = zip(*self.rows, strict=True)
        has_tree = not _is_placeholder(ids, heads, labels)
        return Syntax(
            lemmas=layer(lemmas),
            upos=layer(upos) if set(upos) != {_NO_TAG} else None,
            xpos=layer(xpos),
            features=layer(features),
            heads=self._heads(heads) if has_tree else None,
            relations=layer(labels) if has_tree or not _NO_LABELS.issuperset(labels) else None,
            enhanced=layer(deps),
        )

    def _heads(self, column: tuple[str, ...]) -> tuple[int, ...]:
        values = set(column)
        numbers = {value: 0 if value == "_" else parse_int(value) for value in values}
        heads = []
        ends = [*self.sentence_starts[1:], len(column)]
        for start, end in zip(self.sentence_starts, ends, strict=True):
            for word in range(start, end):
                head = numbers[column[word]]
                if head is None or head > end - start:
                    message = f"the head {quoted(column[word])} is not a word of this sentence."
                    raise self.context.error(self.word_lines[word], message)
                heads.append(start + head - 1 if head else -1)
        if (word_in_cycle := _find_cycle(heads)) is not None:
            message = "the word's heads lead back to it. A tree has no cycle: fix column 7."
            raise self.context.error(self.word_lines[word_in_cycle], message)
        return tuple(heads)


def _is_placeholder(ids: Sequence[str], heads: Sequence[str], labels: Sequence[str]) -> bool:
    """Without a tree, tools attach each word to nothing, the first word, or the word before it."""
    values = set(heads)
    if values <= {"_", "0"}:
        return values == {"_"} or set(ids) != {"1"}
    return _NO_LABELS.issuperset(labels) and (
        values <= {"0", "1"} or heads == tuple(str(int(id) - 1) for id in ids)
    )


def _find_cycle(heads: list[int]) -> int | None:
    reached_from = [-1] * len(heads)
    for start in range(len(heads)):
        word = start
        while word >= 0 and reached_from[word] < 0:
            reached_from[word] = start
            word = heads[word]
        if word >= 0 and reached_from[word] == start:
            return word
    return None


def write(documents: Sequence[Document]) -> Iterator[str]:
    """Yield each document's original lines, or new ones, with its chains in `Entity=`."""
    ids, nameless = count(1), may_stay_nameless(documents)
    for document in documents:
        entities = format_chains(document, ids)
        nodes = iter(all_nodes(document))
        source = document.source
        text = source.text if source and source.format == "conllu" else ""
        lines = text.strip("\n").split("\n") if text else list(_new_lines(document))[:-1]
        if not (text and document in nameless):
            yield f"# newdoc id = {_one_line(document.id)}"
        elif document is not documents[0] or any(map(_NEWDOC.match, lines)):
            yield "# newdoc"  # the CorefUD scorer requires the key's own
        yield f"# global.Entity = {DEFAULT_LAYOUT}"
        if document.part:
            yield f"# meta::part = {document.part}"
        for line in lines:
            if line.startswith("#"):
                if not _NEWDOC.match(line) and _split_comment(line)[0] not in _HEADER:
                    yield line
            elif line.strip():
                row = _split_row(line)
                entity = None if "-" in row[0] else entities.get(next(nodes))
                yield "\t".join([*row[:9], _with_entity(row[9], entity)])
            else:
                yield ""
        yield ""


def _with_entity(misc: str, entity: str | None) -> str:
    if misc == "_" and not entity:
        return misc
    kept = [item for item in misc.split("|") if item != "_" and not item.startswith(_COREFERENCE)]
    if entity:
        place = next((index for index, item in enumerate(kept) if item > "Entity"), len(kept))
        kept.insert(place, f"Entity={entity}")
    return "|".join(kept) or "_"


def _new_lines(document: Document) -> Iterator[str]:
    paragraphs = set(document.paragraph_starts)
    empty: dict[int, list[EmptyNode]] = {}
    for node in document.empty_nodes:
        empty.setdefault(node.sentence, []).append(node)
    for index, sentence in enumerate(document.sentences):
        if sentence.start in paragraphs:
            yield "# newpar"
        yield f"# sent_id = {'_'.join(document.name.replace('/', ' ').split())}-{index + 1}"
        for key, values in (("speaker", document.speakers), ("addressee", document.addressees)):
            if values and values[index]:
                yield f"# {key} = {_one_line(values[index])}"
        text = "".join(document.words[w] + " " * _space_after(document, w) for w in sentence)
        yield f"# text = {_one_line(text)}"
        for member in in_order([*sentence, *empty.get(index, ())]):
            row = (
                _word_row(document, member, sentence.start)
                if isinstance(member, int)
                else _empty_row(member)
            )
            yield "\t".join(_one_line(cell) or "_" for cell in row)
        yield ""


def _word_row(document: Document, word: int, sentence_start: int) -> list[str]:
    syntax = document.syntax
    layers = syntax.lemmas, syntax.upos, syntax.xpos, syntax.features, syntax.relations
    lemma, upos, xpos, features, relation = (layer[word] if layer else "" for layer in layers)
    # Valid CoNLL-U has a tag and a tree, so a document without one gets a flat tree.
    head = syntax.heads[word] + 1 - sentence_start if syntax.heads else int(word > sentence_start)
    return [
        str(word - sentence_start + 1),
        document.words[word],
        *(lemma, upos or _NO_TAG, xpos, features),
        str(max(head, 0)),
        relation or ("dep" if head > 0 else "root"),
        syntax.enhanced[word] if syntax.enhanced else "",
        "" if _space_after(document, word) else "SpaceAfter=No",
    ]


def _empty_row(node: EmptyNode) -> list[str]:
    parents = "|".join(f"{parent}:{relation}" for parent, relation in node.parents)
    return [f"{node.label[0]}.{node.label[1]}", *[""] * 7, parents, ""]


def _space_after(document: Document, word: int) -> bool:
    offsets = document.offsets
    if not offsets or word + 1 == len(offsets):
        return True
    return offsets[word][1] < offsets[word + 1][0] or word + 1 in document.paragraph_starts


def _one_line(text: str) -> str:
    return " ".join(text.split())
