"""A mention's head in the dependency tree, by the rule of Udapi's `corefud.MoveHead`."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metaopt.corpus.document import Document, Mention, Node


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
    from metaopt.corpus.document import EmptyNode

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
