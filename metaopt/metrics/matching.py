"""The settings for matching mentions, and the pairs of mentions that each setting allows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from metaopt.corpus.document import Document, EmptyNode, Mention, Node, nodes_of
from metaopt.errors import UserError, unknown_name

_CHOICES = {
    "match": ("exact", "head", "partial"),
    "singletons": ("keep", "drop"),
    "zeros": ("dependent", "linear"),
}


@dataclass(frozen=True)
class Matching:
    """How response mentions are matched to key mentions, one to one.

    Scores are comparable only if these settings are equal.

    Parameters
    ----------
    match : {"exact", "head", "partial"}, default "exact"
        Whether a response mention needs the same words as the key mention, the same head, or must
        lie within it and contain its minimum span (or its head, if the key marks no such spans).
    singletons : {"keep", "drop"}, default "keep"
        Whether chains of one mention are removed from both sides before matching.
    zeros : {"dependent", "linear"}, default "dependent"
        Whether zero mentions are matched by their dependency parents, or only by position.

    Examples
    --------
    >>> Matching(match="head").signature
    'match:head|singletons:keep|zeros:dependent'
    """

    match: str = "exact"
    singletons: str = "keep"
    zeros: str = "dependent"

    def __post_init__(self) -> None:
        for setting, choices in _CHOICES.items():
            if getattr(self, setting) not in choices:
                raise unknown_name(f"{setting} setting", str(getattr(self, setting)), choices)

    @property
    def signature(self) -> str:
        """The settings as one line of text, to report with a score."""
        return "|".join(f"{setting}:{getattr(self, setting)}" for setting in _CHOICES)

    def __str__(self) -> str:
        return self.signature


Edge = tuple[int, int, Fraction | int]  # key mention, candidate, similarity


def possible_matches(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention], matching: Matching
) -> tuple[list[Edge], list[Edge], list[Edge]]:
    """List the possible matches for three rounds: zeros, equal mentions, and inexact matches.

    Each list runs from the earliest mentions to the latest, and this order breaks ties.
    """
    zeros = list(_zeros(document, keys, candidates)) if matching.zeros == "dependent" else []
    numbers = {mention: c for c, mention in enumerate(candidates)}
    if len(numbers) < len(candidates):
        raise ValueError(f"a candidate mention of {document.name} is listed twice")
    equal: list[Edge] = [(k, c, 1) for k, c in enumerate(map(numbers.get, keys)) if c is not None]
    near: list[Edge] = []
    if matching.match == "head":
        near = list(_same_head(document, keys, candidates))
        same_head = {edge[:2] for edge in near}
        equal = [edge for edge in equal if edge[:2] in same_head]
    elif matching.match == "partial":
        near = list(_contained(document, keys, candidates))
    for edges in (zeros, near):
        edges.sort(key=lambda edge: (keys[edge[0]], candidates[edge[1]]))
    return zeros, equal, near


def _zeros(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention]
) -> Iterator[Edge]:
    """Compare zeros of one sentence by their parents, and with weight 10 by labelled parents."""
    in_sentence = defaultdict(list)
    for c, node in _empty_heads(document, candidates):
        in_sentence[node.sentence].append((c, node))
    for k, node in _empty_heads(document, keys):
        for c, other in in_sentence[node.sentence]:
            parents = [{parent for parent, _ in zero.parents} for zero in (node, other)]
            if similarity := 10 * _dice(set(node.parents), set(other.parents)) + _dice(*parents):
                yield k, c, similarity


def _empty_heads(
    document: Document, mentions: Sequence[Mention]
) -> Iterator[tuple[int, EmptyNode]]:
    for number, mention in enumerate(mentions):
        head = document.head_of(mention) if mention.empty else mention.head
        if isinstance(head, EmptyNode):
            yield number, head


def _dice(a: Set[Any], b: Set[Any]) -> Fraction:
    return Fraction(2 * len(a & b), len(a) + len(b) or 1)


def _same_head(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention]
) -> Iterator[Edge]:
    headed_by = defaultdict(list)
    for c, candidate in enumerate(candidates):
        headed_by[_head(document, candidate, "response")].append(c)
    for k, key in enumerate(keys):
        nodes = _nodes(document, key)
        for c in headed_by[_head(document, key, "key")]:
            shared = nodes & _nodes(document, candidates[c])
            yield k, c, Fraction(len(shared), len(nodes))


def _contained(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention]
) -> Iterator[Edge]:
    """Find candidates that lie within a key mention and contain its minimum span or its head."""
    spans = [_nodes(document, candidate) for candidate in candidates]
    holding = defaultdict(list)
    for c, span in enumerate(spans):
        for node in span:
            holding[node].append(c)
    marks_minima = any(mention.minimum for chain in document.chains for mention in chain)
    for k, key in enumerate(keys):
        nodes = _nodes(document, key)
        if marks_minima:  # in MUC, a mention without MIN must be matched in full
            core = nodes.intersection(range(*key.minimum or (0, 0))) or nodes
        else:
            core = {_head(document, key, "key")}
        for c in holding[next(iter(core))]:
            if core <= spans[c] <= nodes:
                yield k, c, Fraction(len(spans[c]), len(nodes))


def _nodes(document: Document, mention: Mention) -> set[Node]:
    return {*nodes_of(document, mention), *mention.empty}  # a response may add empty nodes


def _head(document: Document, mention: Mention, side: str) -> Node:
    if not document.knows_head(mention):
        text = " ".join(document.words[mention.start : min(mention.end, mention.start + 12)])
        raise UserError(
            f"{document.place(mention.start)}: the head of the {side} mention {text!r} is unknown: "
            "it is not marked, and the key has no dependency tree. Match exactly, or score "
            "CoNLL-U files that have heads or trees."
        )
    return document.head_of(mention)
