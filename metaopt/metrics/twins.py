"""Which mentions of one document could be twins, and how well each two fit."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from fractions import Fraction
from typing import Any

from metaopt.corpus.document import Document, EmptyNode, Mention
from metaopt.errors import UserError
from metaopt.metrics.matching import Matching

Node = int | EmptyNode
Edge = tuple[int, int, Fraction | int]  # key mention, candidate, fit


def possible_twins(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention], matching: Matching
) -> tuple[list[Edge], list[Edge], list[Edge]]:
    """The edges of each round of matching: zeros, equal mentions, and near ones.

    Each round lists its edges from the earliest mentions to the latest, which settles ties.
    """
    zeros = list(_zeros(keys, candidates)) if matching.zeros == "dependent" else []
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


def _zeros(keys: Sequence[Mention], candidates: Sequence[Mention]) -> Iterator[Edge]:
    """Zeros of one sentence fit by their parents, and ten times more by parents with relations."""
    in_sentence = defaultdict(list)
    for c, node in _empty_heads(candidates):
        in_sentence[node.sentence].append((c, node))
    for k, node in _empty_heads(keys):
        for c, other in in_sentence[node.sentence]:
            parents = [{parent for parent, _ in zero.parents} for zero in (node, other)]
            if fit := 10 * _dice(set(node.parents), set(other.parents)) + _dice(*parents):
                yield k, c, fit


def _empty_heads(mentions: Sequence[Mention]) -> Iterator[tuple[int, EmptyNode]]:
    for number, mention in enumerate(mentions):
        if isinstance(mention.head, EmptyNode):
            yield number, mention.head
        elif mention.empty and mention.start == mention.end:
            yield number, mention.empty[0]


def _dice(a: Set[Any], b: Set[Any]) -> Fraction:
    return Fraction(2 * len(a & b), len(a) + len(b) or 1)


def _same_head(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention]
) -> Iterator[Edge]:
    headed_by = defaultdict(list)
    for c, candidate in enumerate(candidates):
        headed_by[_head(document, candidate, "response")].append((c, _nodes(document, candidate)))
    for k, key in enumerate(keys):
        nodes = _nodes(document, key)
        for c, others in headed_by[_head(document, key, "key")]:
            yield k, c, Fraction(len(nodes & others), len(nodes))


def _contained(
    document: Document, keys: Sequence[Mention], candidates: Sequence[Mention]
) -> Iterator[Edge]:
    """Candidates that lie within a key mention and hold its minimal span, or else its head."""
    order = sorted(range(len(candidates)), key=lambda c: candidates[c].start)
    starts = [candidates[c].start for c in order]
    spans = [_nodes(document, candidate) for candidate in candidates]
    for k, key in enumerate(keys):
        nodes = _nodes(document, key)
        core = nodes & set(range(*key.minimum)) if key.minimum else set()
        core = core or {_head(document, key, "key")}
        for c in order[bisect_left(starts, key.start - 1) : bisect_right(starts, key.end + 1)]:
            if core <= spans[c] <= nodes:
                yield k, c, Fraction(len(spans[c]), len(nodes))


def _nodes(document: Document, mention: Mention) -> set[Node]:
    words = set(range(mention.start, mention.end)).difference(mention.gaps)
    empty = document.empty_nodes
    first = bisect_right(empty, mention.start, key=lambda node: node.after)
    last = bisect_left(empty, mention.end, key=lambda node: node.after)
    inner = [node for node in empty[first:last] if {node.after - 1, node.after} <= words]
    return {*words, *mention.empty, *inner}


def _head(document: Document, mention: Mention, side: str) -> Node:
    head = document.head_of(mention)
    if head is None:
        text = " ".join(document.words[mention.start : mention.end])
        raise UserError(
            f"{document.place(mention.start)}: the head of the {side} mention {text!r} is unknown, "
            "for it is not marked and the key has no tree. Use exact matching, or files with heads."
        )
    return head
