"""A document with its mentions and chains, whatever file it came from."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True, slots=True, order=True)
class EmptyNode:
    """A word that the tree has and the text lacks, such as a dropped subject."""

    sentence: int
    label: tuple[int, int]  # (8, 1) for the CoNLL-U id 8.1
    after: int = field(compare=False)  # how many words of the document come before it
    parents: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (id, relation)


@dataclass(frozen=True, slots=True, order=True)
class Mention:
    """The words from `start` up to, not including, `end`, counted through the document."""

    start: int
    end: int  # equals `start` in a zero mention
    gaps: tuple[int, ...] = ()  # the words that a discontinuous mention skips
    empty: tuple[EmptyNode, ...] = ()  # its empty nodes, but for those between two of its words
    head: int | EmptyNode | None = field(default=None, compare=False)  # if marked
    minimum: tuple[int, int] | None = field(default=None, compare=False)  # MUC's MIN, ACE's head

    @property
    def words(self) -> list[int]:
        gaps = set(self.gaps)
        return [word for word in range(self.start, self.end) if word not in gaps]


Chain = tuple[Mention, ...]
Node = int | EmptyNode  # a word, by its index in the document, or an empty node


@dataclass(frozen=True, slots=True)
class Syntax:
    """What is known of each word. A layer that the source lacks is None."""

    lemmas: tuple[str, ...] | None = None
    upos: tuple[str, ...] | None = None
    xpos: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None  # as in CoNLL-U: "Number=Sing|Person=3", or ""
    heads: tuple[int, ...] | None = None  # the index in the document, or -1 for a root
    relations: tuple[str, ...] | None = None
    parse_bits: tuple[str, ...] | None = None  # as in CoNLL-2012: "(TOP(NP*"
    names: tuple[str, ...] | None = None  # "B-PERSON", "I-PERSON" or "O"
    enhanced: tuple[str, ...] | None = None  # CoNLL-U's DEPS: "2:nsubj|4.1:obj", or ""


@dataclass(frozen=True, slots=True)
class Source:
    """Where a document was read, and the text of it that a writer keeps."""

    path: Path
    format: str
    line: int  # where `text` begins
    text: str = field(default="", repr=False)
    word_lines: tuple[int, ...] = field(default=(), repr=False)  # empty if all are on `line`
    named: bool = True  # False if the file gives no id, so that the file's name stands in


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """A text with its chains. Only `chains` and `source` hold anything of the answer."""

    id: str
    words: tuple[str, ...]
    sentence_starts: tuple[int, ...]
    chains: tuple[Chain, ...] = ()
    part: int = 0
    syntax: Syntax = field(default_factory=Syntax)
    speakers: tuple[str, ...] | None = None  # one a sentence; "" where unknown
    addressees: tuple[str, ...] | None = None
    paragraph_starts: tuple[int, ...] = ()
    empty_nodes: tuple[EmptyNode, ...] = ()
    text: str | None = None  # the raw text, where the source has it
    offsets: tuple[tuple[int, int], ...] | None = None  # each word's characters in `text`
    source: Source | None = None

    @property
    def name(self) -> str:
        """The id, with the part where there are several."""
        return f"{self.id} part {self.part}" if self.part else self.id

    @property
    def mentions(self) -> list[Mention]:
        return sorted(mention for chain in self.chains for mention in chain)

    @property
    def chain_texts(self) -> list[list[str]]:
        """The chains with each mention as a string: as the raw text has it, where there is one."""

        def text_of(mention: Mention) -> str:
            if self.text and self.offsets and mention.start < mention.end and not mention.gaps:
                return self.text[self.offsets[mention.start][0] : self.offsets[mention.end - 1][1]]
            return " ".join(self.words[word] for word in mention.words)

        return [[text_of(mention) for mention in chain] for chain in self.chains]

    @property
    def sentences(self) -> list[range]:
        """The words of each sentence."""
        ends = (*self.sentence_starts[1:], len(self.words))
        return [range(*bounds) for bounds in zip(self.sentence_starts, ends, strict=False)]

    def knows_head(self, mention: Mention) -> bool:
        """False where `head_of` can only guess. A tree of nothing but roots is no tree."""
        return (
            mention.head is not None
            or mention.minimum is not None
            or mention.end - mention.start <= 1
            or any(parent >= 0 for parent in self.syntax.heads or ())
        )

    def head_of(self, mention: Mention) -> Node:
        """The marked head, else the tree's, else the last word (of the minimum span, if any)."""
        if mention.head is not None:
            return mention.head
        if self.syntax.heads is not None:
            return head_in_tree(self, self.syntax.heads, mention)
        if mention.start == mention.end:
            return mention.empty[0]
        return (mention.minimum[1] if mention.minimum else mention.end) - 1

    def place(self, word: int | None = None) -> str:
        """For messages: "file, line N" of the document, or of one of its words."""
        if self.source is None:
            return f"document {self.name}" + ("" if word is None else f", word {word + 1}")
        line, lines = self.source.line, self.source.word_lines
        if word is not None and lines:
            line = lines[min(word, len(lines) - 1)]
        return f"{self.source.path}, line {line}"

    def with_chains(self, chains: tuple[Chain, ...]) -> Document:
        return replace(self, chains=chains)

    def __repr__(self) -> str:
        return f"<Document {self.name}: {len(self.words)} words, {len(self.chains)} chains>"


def head_in_tree(document: Document, heads: tuple[int, ...], mention: Mention) -> Node:
    """The node whose parent lies outside the mention. Of several, the highest, else the first."""
    nodes = nodes_of(document, mention)
    inside = set(nodes)
    tops = [node for node in nodes if not isinstance(node, int) or heads[node] not in inside]
    if len(tops) <= 1:
        return (tops or nodes)[0]
    parents = {node: _enhanced_parents(document, heads, node) for node in tops}
    tops = (
        [node for node in tops if inside.isdisjoint(parents[node])]
        or [node for node in tops if not inside.issuperset(parents[node])]
        or nodes[:1]
    )
    words = [node for node in tops if isinstance(node, int)]
    anchors = words.copy()  # an empty node stands where its first parent among the words does
    for node in tops:
        if not isinstance(node, int):
            anchors += [parent for parent in parents[node] if isinstance(parent, int)][:1]
    above_all = set(words)
    for anchor in anchors:
        above_all &= _ancestors(heads, anchor)
        if not above_all:
            break
    return min(above_all) if above_all else tops[0]


def nodes_of(document: Document, mention: Mention) -> list[Node]:
    """The mention's words and empty nodes, in the order of the text."""
    words = mention.words
    if not document.empty_nodes:
        return [*words]
    inside, empty = set(words), set(mention.empty)
    first = bisect_right(document.empty_nodes, mention.start, key=lambda node: node.after)
    last = bisect_right(document.empty_nodes, mention.end, key=lambda node: node.after)
    empty.update(n for n in document.empty_nodes[first:last] if {n.after - 1, n.after} <= inside)
    return in_order([*words, *sorted(empty)])


def all_nodes(document: Document) -> list[Node]:
    return in_order([*range(len(document.words)), *document.empty_nodes])


def in_order(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node if isinstance(node, int) else node.after - 0.5)


def _ancestors(heads: tuple[int, ...], word: int) -> set[int]:
    """The word and all above it."""
    found: set[int] = set()
    while 0 <= word < len(heads) and word not in found:
        found.add(word)
        word = heads[word]
    return found


def _enhanced_parents(document: Document, heads: tuple[int, ...], node: Node) -> list[Node]:

    if isinstance(node, EmptyNode):
        sentence, ids = node.sentence, [parent for parent, _ in node.parents]
    elif document.syntax.enhanced and document.syntax.enhanced[node]:
        sentence = bisect_right(document.sentence_starts, node) - 1
        ids = [edge.partition(":")[0] for edge in document.syntax.enhanced[node].split("|")]
    else:
        return [heads[node]]
    parents: list[Node] = []
    for parent in ids:
        major, _, minor = parent.partition(".")
        if major.isdecimal() and minor.isdecimal():
            parents.append(EmptyNode(sentence, (int(major), int(minor)), after=0))
        elif major.isdecimal() and int(major):
            parents.append(document.sentence_starts[sentence] + int(major) - 1)
        else:
            parents.append(-1)
    return parents
