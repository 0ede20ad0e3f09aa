"""Propose candidate mentions by high-recall rules. The mention model then filters them."""

from collections.abc import Iterator

from metaopt.coreference.categories import Form
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Mention

CANDIDATES_PER_WORD = 0.38

_NOMINAL = ("NOUN", "PROPN", "PRON", "NUM")
_PARTS_OF_WORDS = ("flat", "fixed", "goeswith")
_ARGUMENTS = ("nsubj", "obj", "iobj", "obl", "nmod", "appos")
_OUTSIDE_PHRASE = {
    "case", "cc", "cop", "mark", "aux", "nsubj", "csubj", "expl", "punct", "discourse", "parataxis",
    "vocative", "reparandum", "dislocated", "advcl", "orphan", "list", "ccomp",
}  # fmt: skip
_CLOSERS = {"(": ")", "[": "]", "“": "”", "‘": "’", '"': '"', "-LRB-": "-RRB-", "``": "''"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}


def detect(tree: Tree) -> list[Mention]:
    """Propose several spans for a head where corpora or parsers disagree on its boundaries."""
    heads: dict[tuple[int, int], int] = {}
    for head in range(len(tree.words)):
        if _can_head(tree, head):
            for first, last in _spans(tree, head):
                heads.setdefault(_balanced(tree, first, last + 1), head)
    return [Mention(*span, head=heads[span]) for span in sorted(heads)]


def _can_head(tree: Tree, word: int) -> bool:
    tag, relation = tree.tags[word], tree.relations[word]
    if tag == "PUNCT" or relation.startswith(_PARTS_OF_WORDS):
        return False
    if tag in _NOMINAL:
        return tag != "NUM" or relation != "nummod" or tree.heads[word] < word
    if tag == "ADV":
        pronoun = tree.language.pronouns.get(tree.lower[word])
        return pronoun is not None and pronoun.form in (Form.LOCATIVE, Form.RELATIVE)
    if "Poss=Yes" in tree.features[word] or tree.lower[word] in tree.language.possessives:
        return tag not in ("VERB", "AUX")
    if tag in ("DET", "ADJ", "SYM", "X") and relation.startswith(_ARGUMENTS):
        return True
    return tag in ("ADJ", "SYM", "X") and tree.child(word, "det") >= 0


def _spans(tree: Tree, head: int) -> Iterator[tuple[int, int]]:
    """Yield the first and last word of the head's basic phrase, and of each variant."""
    if not tree.children[head] or tree.tags[head] == "PRON":
        yield head, head
    if not tree.children[head]:
        return
    copula = tree.child(head, "cop")
    first = last = core = head
    loose_first = with_apposition = with_conjuncts = shorter = None
    for child in reversed(tree.children[head]):
        relation = tree.relations[child].partition(":")[0]
        if child < head and relation in ("case", "cop", "cc", "mark", "nsubj"):
            break
        if child < head and relation not in _OUTSIDE_PHRASE:
            if relation in ("advmod", "obl", "dep") or tree.relations[child] == "nmod":
                loose_first = tree.first[child]
            else:
                first = tree.first[child]
    for child in tree.children[head]:
        relation, end = tree.relations[child].partition(":")[0], tree.last[child]
        if child < head or head < copula < child:
            continue
        if relation == "conj":
            if tree.tags[child] in _NOMINAL and tree.child(child, "cop") < 0:
                with_conjuncts = end
        elif relation in _OUTSIDE_PHRASE and not (
            relation == "case" and tree.tags[child] == "PART"
        ):
            continue
        elif with_conjuncts is not None:
            with_conjuncts = end
        elif relation == "appos" or with_apposition is not None:
            with_apposition = end
        elif relation in (*_PARTS_OF_WORDS, "case", "compound", "nummod"):
            core = last = end
        else:
            doubtful = relation != "nmod" or tree.tags[head] != "NOUN" or last > core
            shorter, last = last if doubtful else None, end
    ends = (last, shorter, with_apposition, with_conjuncts)
    yield from ((first, end) for end in ends if end is not None)
    if loose_first is not None and loose_first < first:
        yield loose_first, last


def _balanced(tree: Tree, start: int, end: int) -> tuple[int, int]:
    """Extend a span by an adjacent bracket or quotation mark that matches one inside it."""
    if end - start > 1:
        inside = tree.words[start:end]
        if end < len(tree.words) and _is_unmatched(inside, tree.words[end], _OPENERS):
            end += 1
        elif start > 0 and _is_unmatched(inside, tree.words[start - 1], _CLOSERS):
            start -= 1
    return start, end


def _is_unmatched(words: tuple[str, ...], mark: str, partners: dict[str, str]) -> bool:
    if mark not in partners:
        return False
    if partners[mark] == mark:
        return words.count(mark) % 2 == 1
    return words.count(partners[mark]) > words.count(mark)
