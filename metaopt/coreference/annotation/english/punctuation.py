"""Punctuation hangs on the phrase that it sets off."""

from metaopt.coreference.annotation.tree import Node, Tree

CLOSERS = {"(": ")", "[": "]", "{": "}", "“": "”", "‘": "’", '"': '"', "``": "''"}


def reattach(tree: Tree) -> None:
    marks = {node for node in tree if node.relation == "punct" and not node.children}
    left = None
    waiting: list[Node] = []
    for node in tree:
        if node in marks:
            waiting.append(node)
            continue
        if left and waiting:
            phrase = _phrase_between(left, node)
            for mark in waiting:
                mark.attach(phrase)
        left, waiting = node, []
    for mark in waiting:
        mark.attach([*mark.lineage()][-1])
    _attach_pairs(tree, marks)


def _phrase_between(left: Node, right: Node) -> Node:
    """The phrase that ends at `left` or starts at `right`, whichever depends on the other side."""
    lefts, rights = list(left.lineage()), list(right.lineage())
    shared = set(lefts) & set(rights)
    meeting = lefts[-len(shared)]
    if meeting.index <= left.index:
        return rights[rights.index(meeting) - 1]
    return lefts[max(lefts.index(meeting) - 1, 0)]


def _attach_pairs(tree: Tree, marks: set[Node]) -> None:
    """Brackets and quotation marks hang on the head of what they enclose."""
    opened: list[Node] = []
    for node in tree:
        if node in marks and opened and node.word == CLOSERS[opened[-1].word]:
            opener = opened.pop()
            inside = [n for n in tree[opener.index : node.index] if n not in marks]
            if inside:
                top = min(inside, key=lambda n: len(list(n.lineage())))
                opener.attach(top)
                node.attach(top)
        elif node in marks and node.word in CLOSERS:
            opened.append(node)
