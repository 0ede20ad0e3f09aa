"""A mutable dependency tree of one sentence, used to convert between annotation schemes."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False, repr=False, slots=True)
class Node:
    index: int  # in the sentence
    word: str  # in lower case
    lemma: str
    upos: str
    xpos: str
    features: dict[str, str]
    relation: str
    name: str  # "B-PERSON", "I-PERSON" or "O"
    head: "Node | None" = None
    children: "list[Node]" = field(default_factory=list)  # in the order of the text

    def having(self, *relations: str) -> "list[Node]":
        """Return the children that have any of these relations."""
        return [child for child in self.children if child.relation in relations]

    def attach(self, head: "Node | None", relation: str | None = None) -> None:
        if self.head:
            self.head.children.remove(self)
        if head:
            head.children.append(self)
            head.children.sort(key=lambda child: child.index)
        self.head = head
        self.relation = relation or self.relation

    def promote(self, relation: str) -> None:
        """Replace the head and take over its children. The head becomes a child with `relation`."""
        former = self.head
        assert former
        self.attach(former.head, former.relation)
        for child in list(former.children):
            child.attach(self)
        former.attach(self, relation)

    def path_to_root(self) -> "Iterator[Node]":
        node: Node | None = self
        while node:
            yield node
            node = node.head


Tree = list[Node]


def bottom_up(tree: Tree) -> Tree:
    """Order the nodes so that each comes before its head."""
    order = [node for node in tree if not node.head]
    for node in order:
        order.extend(node.children)
    return order[::-1]
