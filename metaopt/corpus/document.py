"""A document with its mentions and chains, whatever file it came from."""

from dataclasses import dataclass, field, replace
from typing import Any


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


Chain = tuple[Mention, ...]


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
    source: Any = None  # where it was read from, and what a writer needs to keep that file's rest

    @property
    def name(self) -> str:
        """The id, with the part where there are several."""
        return f"{self.id} part {self.part}" if self.part else self.id

    @property
    def mentions(self) -> list[Mention]:
        return sorted(mention for chain in self.chains for mention in chain)

    def with_chains(self, chains: tuple[Chain, ...]) -> "Document":
        return replace(self, chains=chains)

    def __repr__(self) -> str:
        return f"<Document {self.name}: {len(self.words)} words, {len(self.chains)} chains>"
