"""Convert CoNLL-2012 parse bits to dependencies, with head rules for Penn and Alpino phrases."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

_PHRASES = {
    label: category
    for category, labels in {
        "NP": "NP NML NX WHNP NAC",
        "PP": "PP WHPP",
        "VP": "VP INF PPART PPRES TI OTI AHI",
        "CLAUSE": "S SINV SQ SMAIN SSUB SV SV1",
        "SUBORDINATE": "SBAR SBARQ CP WHSUB WHQ SVAN",
        "RELATIVE": "REL WHREL RRC",
        "ADJ": "ADJP AP WHADJP",
        "ADV": "ADVP WHADVP PRT CONJP",
        "NUM": "QP",
        "DET": "DETP",
        "MULTIWORD": "MWU",
        "LIST": "CONJ UCP",
    }.items()
    for label in labels.split()
}
_NOUNS = ("NOUN", "PROPN")
_NOMINAL = ("NP", "NOUN", "PROPN", "PRON")
_CLAUSAL = ("CLAUSE", "VP", "SUBORDINATE", "RELATIVE")
_VERBS = ("VERB", "AUX")
_ANYWHERE = {"PUNCT": "punct", "CCONJ": "cc", "INTJ": "discourse", "ADV": "advmod", "SCONJ": "mark"}
_BEFORE_NOUN = {"DET": "det", "NUM": "nummod", "ADP": "case"} | dict.fromkeys(_NOMINAL, "compound")
_AFTER_NOUN = {
    "PP": "nmod", "PART": "case", "NUM": "nummod", "ADJ": "amod", "VP": "acl", "CLAUSE": "acl",
    "SUBORDINATE": "acl:relcl", "RELATIVE": "acl:relcl", "NP": "appos", "PROPN": "appos",
}  # fmt: skip
_IN_CLAUSE = {
    "PP": "obl", "ADP": "mark", "VERB": "aux", "AUX": "aux", "ADJ": "xcomp", "VP": "xcomp",
    "CLAUSE": "ccomp", "SUBORDINATE": "advcl", "RELATIVE": "advcl", "NUM": "obl",
} | dict.fromkeys(_NOMINAL, "obj")  # fmt: skip


class Node(NamedTuple):
    category: str
    head: int
    last: int


@dataclass
class DependencyConverter:
    lower: Sequence[str]
    tags: Sequence[str]
    features: Sequence[str]
    copulas: frozenset[str]

    def convert(
        self, bits: Sequence[str], sentences: Iterable[tuple[int, int]]
    ) -> tuple[list[int], list[str]]:
        """Return each word's head and relation. Open brackets are closed at the sentence's end."""
        self.heads, self.relations = [-1] * len(bits), ["root"] * len(bits)
        for start, end in sentences:
            stack: list[tuple[str, list[Node]]] = [("TOP", [])]
            for word in range(start, end):
                stack += [(label, []) for label in re.findall(r"\(([A-Za-z0-9]*)", bits[word])]
                stack[-1][1].append(Node(self.tags[word], word, word))
                closing = len(stack) if word == end - 1 else bits[word].count(")")
                for _ in range(min(closing, len(stack) - 1)):
                    label, nodes = stack.pop()
                    stack[-1][1].append(self._phrase(_PHRASES.get(label.upper(), "OTHER"), nodes))
            if stack[0][1]:
                self._phrase("OTHER", stack[0][1])
        return self.heads, self.relations

    def _phrase(self, category: str, nodes: list[Node]) -> Node:
        if category not in ("NP", "MULTIWORD"):
            nodes = self._chunked(nodes)
        conjuncts = _conjuncts(category, nodes)
        if len(conjuncts) > 1:
            first, *others = (self._uncoordinated(category, each) for each in conjuncts)
            for other in others:
                self._attach(other, first, "conj")
            return first._replace(last=nodes[-1].last)
        return self._uncoordinated(category, nodes)

    def _chunked(self, nodes: list[Node]) -> list[Node]:
        """Build the noun phrases that Alpino leaves flat inside discontinuous phrases."""
        chunks: list[Node] = []
        for node in nodes:
            start = len(chunks)
            while (
                node.category in _NOUNS and start and chunks[start - 1].category in ("ADJ", "NUM")
            ):
                start -= 1
            if node.category in _NOUNS and start:
                start -= chunks[start - 1].category == "DET" or self._possesses(chunks[start - 1])
            parts = [*chunks[start:], node]
            chunks[start:] = [self._uncoordinated("NP", parts) if len(parts) > 1 else node]
        return chunks

    def _uncoordinated(self, category: str, nodes: list[Node]) -> Node:
        if category == "NP":
            head = self._noun_phrase(nodes)
        elif category in _CLAUSAL:
            head = self._clause(category, nodes)
        elif category == "PP":
            head = _first(nodes, _NOMINAL, ("NUM", "PP", *_CLAUSAL), ("ADV", "ADJ", "DET"))
            self._attach_all(nodes, head, {"ADP": "case", "VERB": "case", "PP": "nmod"}, "dep")
        elif category == "MULTIWORD":
            head = _first(nodes, ("PROPN",))
            self._attach_all(nodes, head, {}, "flat" if head.category == "PROPN" else "fixed")
        else:
            head = _first(nodes, (category,), _CLAUSAL, _NOMINAL)
            self._attach_all(nodes, head, {"PP": "obl"}, "parataxis")
        keeps_category = category in ("MULTIWORD", "LIST", "OTHER")
        return Node(head.category if keeps_category else category, head.head, nodes[-1].last)

    def _noun_phrase(self, nodes: list[Node]) -> Node:
        core = [node for node in nodes if not self._possesses(node)] or nodes
        head = _first(core, _NOUNS, ("NP",), ("PRON", "SYM"), ("NUM",), ("ADJ", "VERB"))
        for node in nodes[nodes.index(head) + 1 :]:  # the last of a run of nouns
            if head.category in _NOUNS and node.category in _NOUNS:
                head = node
            elif node.category not in ("ADJ", "NUM", "VERB") and self.lower[node.head] != "-":
                break
        for node in nodes:
            if node.head < head.head:
                relation = _BEFORE_NOUN.get(node.category, "amod")
                self._attach(node, head, "nmod:poss" if self._possesses(node) else relation)
            elif node.head > head.head:
                self._attach(node, head, _AFTER_NOUN.get(node.category, "nmod"))
        return head

    def _clause(self, category: str, nodes: list[Node]) -> Node:
        nominals = [node for node in nodes if node.category in _NOMINAL]
        subject = None if category == "VP" else self._subject(nominals, nodes)
        inner = ("CLAUSE",) if category in ("SUBORDINATE", "RELATIVE") else ()
        head = _first(nodes, inner, ("VP",), _VERBS, _CLAUSAL)
        relations = _IN_CLAUSE
        if head.category in _VERBS and self.lower[head.head] in self.copulas:
            predicates = [n for n in nodes if n.category in (*_NOMINAL, "ADJ") and n != subject]
            if predicates:
                head, relations = predicates[-1], _IN_CLAUSE | dict.fromkeys(_VERBS, "cop")
        self._attach_all(nodes, head, relations, "dep")
        if subject is not None and subject != head:
            self._attach(subject, head, "nsubj")
        return head

    def _subject(self, nominals: list[Node], nodes: list[Node]) -> Node | None:
        """Prefer a nominative, then the last nominal before the verb phrase, then the first."""
        nominals = [node for node in nominals if "Case=Acc" not in self.features[node.head]]
        nominative = [node for node in nominals if "Case=Nom" in self.features[node.head]]
        verb = _first(nodes, (*_VERBS, "VP"))
        before = [node for node in nominals if verb.category == "VP" and node.head < verb.head]
        return next(iter(nominative or before[-1:] or nominals), None)

    def _possesses(self, node: Node) -> bool:
        marked = node.category == "NP" and self.tags[node.last] == "PART"
        return marked or "Poss=Yes" in self.features[node.head]

    def _attach_all(
        self, nodes: list[Node], head: Node, relations: dict[str, str], otherwise: str
    ) -> None:
        for node in nodes:
            if node != head:
                self._attach(node, head, relations.get(node.category, otherwise))

    def _attach(self, node: Node, head: Node, relation: str) -> None:
        self.heads[node.head] = head.head
        if relation != "conj":
            relation = _ANYWHERE.get(node.category, relation)
        self.relations[node.head] = relation


def _first(nodes: list[Node], *preferences: tuple[str, ...]) -> Node:
    """Return the first node of the most preferred categories, or else the first content node."""
    for categories in preferences:
        for node in nodes:
            if node.category in categories:
                return node
    return next((node for node in nodes if node.category not in ("PUNCT", "CCONJ")), nodes[0])


def _conjuncts(category: str, nodes: list[Node]) -> list[list[Node]]:
    """Split the nodes before each conjunction or comma that has content on both sides."""
    content = [n for n, node in enumerate(nodes) if node.category not in ("PUNCT", "CCONJ")]
    cuts = [before + 1 for before, after in pairwise(content) if after > before + 1]
    if category == "LIST":
        cuts = [index + 1 for index in content[:-1]]
    elif not any(node.category == "CCONJ" for node in nodes[1:]):
        cuts = []
    elif category == "NP":  # "red and white wine" is one phrase
        cuts = [cut for cut in cuts if nodes[cut - 1].category in _NOMINAL]
    return [nodes[start:end] for start, end in pairwise([0, *cuts, len(nodes)])]
