"""Generous rules for candidate mentions. The mention model learns which a corpus marks."""

from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Mention

CANDIDATES_PER_WORD = 0.45

_OUTSIDE = {
    "case", "cc", "cop", "mark", "aux", "nsubj", "csubj", "expl", "punct", "discourse", "parataxis",
    "vocative", "reparandum", "dislocated", "obl", "advcl", "orphan", "list", "conj", "appos",
}  # fmt: skip


def detect(tree: Tree) -> list[Mention]:
    found = []
    for head, tag in enumerate(tree.tags):
        if tag in ("NOUN", "PROPN", "PRON") and tree.relations[head] != "flat":
            inside = [
                child
                for child in tree.children[head]
                if tree.relations[child].partition(":")[0] not in _OUTSIDE
            ]
            start = min([head, *(tree.first[child] for child in inside)])
            end = max([head, *(tree.last[child] for child in inside)]) + 1
            found.append(Mention(start, end, head=head))
    return sorted(set(found))
