"""Documents, mentions and chains, independent of any file format."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True, slots=True, order=True)
class EmptyNode:
    """A node of the dependency tree that has no word in the text, such as a dropped subject."""

    sentence: int
    label: tuple[int, int]  # (8, 1) for the CoNLL-U id 8.1
    after: int = field(compare=False)  # how many words of the document come before it
    parents: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (id, relation)


@dataclass(frozen=True, slots=True, order=True)
class Mention:
    """A span of words that refers to an entity.

    Parameters
    ----------
    start, end : int
        Word indices in the document, from 0. `end` is exclusive, and equals `start` in a zero
        mention.
    gaps : tuple of int
        The words that a discontinuous mention skips.
    empty : tuple of EmptyNode
        The mention's empty nodes, except those that lie between two of its words.
    head : int or EmptyNode, optional
        The head, if the corpus marks one. It is ignored when mentions are compared.
    minimum : (int, int), optional
        The minimum span (MUC's MIN, ACE's head). It is ignored when mentions are compared.

    Examples
    --------
    >>> Mention(2, 6, gaps=(4,)).words
    [2, 3, 5]
    """

    start: int
    end: int
    gaps: tuple[int, ...] = ()
    empty: tuple[EmptyNode, ...] = ()
    head: int | EmptyNode | None = field(default=None, compare=False)
    minimum: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def words(self) -> list[int]:
        """The indices of the mention's words."""
        gaps = set(self.gaps)
        return [word for word in range(self.start, self.end) if word not in gaps]


Chain = tuple[Mention, ...]
Offsets = tuple[tuple[int, int], ...]
Node = int | EmptyNode  # a word, by its index in the document, or an empty node


@dataclass(frozen=True, slots=True)
class Syntax:
    """Annotation layers, each with one value per word. A layer that the file lacks is None."""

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
    """Where a document was read, with its original text, which writers preserve."""

    path: Path
    format: str
    line: int  # where `text` begins
    text: str = field(default="", repr=False)
    word_lines: tuple[int, ...] = field(default=(), repr=False)  # empty if all are on `line`
    named: bool = True  # False if the file gives no id, and the file's name is used


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """A tokenised text with its coreference chains.

    Only `chains` and `source` contain coreference annotation.

    Parameters
    ----------
    id : str
        The identifier. With `part`, it must be unique within a corpus.
    words : tuple of str
        All words of the document.
    sentence_starts, paragraph_starts : tuple of int
        The index of the first word of each sentence, and of each paragraph.
    chains : tuple of tuple of Mention
        The mentions of each entity.
    part : int
        The part number, as in CoNLL-2012.
    syntax : Syntax
        Lemmas, tags, parses and named entities.
    speakers, addressees : tuple of str, optional
        One name per sentence, or "" where it is unknown.
    empty_nodes : tuple of EmptyNode
        The empty nodes, in text order.
    text : str, optional
        The raw text.
    offsets : tuple of (int, int), optional
        The character span of each word in `text`.
    source : Source, optional
        Where the document was read. Readers set it.

    Examples
    --------
    >>> chain = (Mention(0, 1), Mention(2, 3))
    >>> Document("story", ("Ann", "lost", "her", "key"), (0,), (chain,)).chain_texts
    [['Ann', 'her']]
    """

    id: str
    words: tuple[str, ...]
    sentence_starts: tuple[int, ...]
    chains: tuple[Chain, ...] = ()
    part: int = 0
    syntax: Syntax = field(default_factory=Syntax)
    speakers: tuple[str, ...] | None = None
    addressees: tuple[str, ...] | None = None
    paragraph_starts: tuple[int, ...] = ()
    empty_nodes: tuple[EmptyNode, ...] = ()
    text: str | None = None
    offsets: tuple[tuple[int, int], ...] | None = None
    source: Source | None = None

    @property
    def name(self) -> str:
        """The id, followed by the part number unless that is 0."""
        return f"{self.id} part {self.part}" if self.part else self.id

    @property
    def mentions(self) -> list[Mention]:
        """The mentions of all chains, sorted by position."""
        return sorted(mention for chain in self.chains for mention in chain)

    @property
    def chain_texts(self) -> list[list[str]]:
        """The chains with each mention as a string, with the raw text's spaces and no markup."""

        def text_of(mention: Mention) -> str:
            if not (self.text and self.offsets) or mention.start == mention.end or mention.gaps:
                return " ".join(self.words[word] for word in mention.words)
            text, parts = self.text, [self.words[mention.start]]
            for word in mention.words[1:]:
                gap = text[self.offsets[word - 1][1] : self.offsets[word][0]]
                parts += [gap if gap.isspace() else " " * any(map(str.isspace, gap))]
                parts += [self.words[word]]
            return "".join(parts)

        return [[text_of(mention) for mention in chain] for chain in self.chains]

    @property
    def sentences(self) -> list[range]:
        """The range of word indices of each sentence."""
        ends = (*self.sentence_starts[1:], len(self.words))
        return [range(*bounds) for bounds in zip(self.sentence_starts, ends, strict=False)]

    def knows_head(self, mention: Mention) -> bool:
        """Tell whether a mention's head follows from the annotation.

        Parameters
        ----------
        mention : Mention
            A mention of this document.

        Returns
        -------
        bool
            False if `head_of` has to guess. A tree in which every word is a root is ignored.
        """
        return (
            mention.head is not None
            or mention.minimum is not None
            or mention.end - mention.start <= 1
            or any(parent >= 0 for parent in self.syntax.heads or ())
        )

    def head_of(self, mention: Mention) -> Node:
        """Find the head of a mention.

        Parameters
        ----------
        mention : Mention
            A mention of this document.

        Returns
        -------
        int or EmptyNode
            The marked head, or else the head in the dependency tree, or else the last word (of
            the minimum span, if there is one).
        """
        if mention.head is not None:
            return mention.head
        if self.syntax.heads is not None:
            return _head_in_tree(self, self.syntax.heads, mention)
        if mention.start == mention.end:
            return mention.empty[0]
        return (mention.minimum[1] if mention.minimum else mention.end) - 1

    def place(self, word: int | None = None) -> str:
        """Describe a location for an error message.

        Parameters
        ----------
        word : int, optional
            The index of a word. By default, the start of the document is described.

        Returns
        -------
        str
            "FILE, line N", or the document's name if it was not read from a file.
        """
        if self.source is None:
            return f"document {self.name}" + ("" if word is None else f", word {word + 1}")
        line, lines = self.source.line, self.source.word_lines
        if word is not None and lines:
            line = lines[min(word, len(lines) - 1)]
        return f"{self.source.path}, line {line}"

    def with_chains(self, chains: tuple[Chain, ...]) -> Document:
        """Copy the document with other chains.

        Parameters
        ----------
        chains : tuple of tuple of Mention
            The chains of the copy.

        Returns
        -------
        Document
        """
        return replace(self, chains=chains)

    def __repr__(self) -> str:
        return f"<Document {self.name}: {len(self.words)} words, {len(self.chains)} chains>"


def _head_in_tree(document: Document, heads: tuple[int, ...], mention: Mention) -> Node:
    """Return the node whose parent is outside the mention, as Udapi's `corefud.MoveHead` does.

    If there are several, take the one that dominates the others, or else the first.
    """
    nodes = nodes_of(document, mention)
    inside = set(nodes)
    roots = [node for node in nodes if not isinstance(node, int) or heads[node] not in inside]
    if len(roots) <= 1:
        return (roots or nodes)[0]
    parents = {node: _enhanced_parents(document, heads, node) for node in roots}
    roots = (
        [node for node in roots if inside.isdisjoint(parents[node])]
        or [node for node in roots if not inside.issuperset(parents[node])]
        or nodes[:1]
    )
    words = [node for node in roots if isinstance(node, int)]
    anchors = words.copy()  # an empty node is represented by its first parent that is a word
    for node in roots:
        if not isinstance(node, int):
            anchors += [parent for parent in parents[node] if isinstance(parent, int)][:1]
    common_ancestors = set(words)
    for anchor in anchors:
        common_ancestors &= _ancestors(heads, anchor)
        if not common_ancestors:
            break
    return min(common_ancestors) if common_ancestors else roots[0]


def text_and_offsets(document: Document) -> tuple[str, Offsets]:
    """Return the text and each word's offsets. Without an original text, a sentence is a line."""
    if document.text is not None and document.offsets is not None:
        return document.text, document.offsets
    breaks = dict.fromkeys(document.sentence_starts, "\n")
    breaks |= dict.fromkeys(document.paragraph_starts, "\n\n") | {0: ""}
    pieces, offsets, end = [], [], 0
    for number, word in enumerate(document.words):
        pieces.append(breaks.get(number, " ") + word)
        end += len(pieces[-1])
        offsets.append((end - len(word), end))
    return "".join(pieces), tuple(offsets)


def is_plain_span(mention: Mention) -> bool:
    """Return whether the mention's first and last word are enough to describe it."""
    return not (mention.gaps or mention.empty)


def nodes_of(document: Document, mention: Mention) -> list[Node]:
    """Return the mention's words and empty nodes in text order."""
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
    """Return the word and its ancestors."""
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
