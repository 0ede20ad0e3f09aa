"""The conversion of English trees to Universal Dependencies."""

import random
from graphlib import TopologicalSorter
from importlib.util import find_spec

import pytest

from metaopt.coreference.annotation import annotate
from metaopt.coreference.annotation.english import heads, labels, to_universal
from metaopt.coreference.annotation.tree import Node
from metaopt.corpus import read_corpus

pytestmark = pytest.mark.slow

UPOS = {"NNP": "PROPN", "NN": "NOUN", "PRP": "PRON", "WP": "PRON", "JJ": "ADJ", "IN": "ADP"}
UPOS |= {"CD": "NUM", ",": "PUNCT", **dict.fromkeys(("VB", "VBD", "VBG", "VBN"), "VERB")}


def node(index, word, xpos, relation):
    lemma = {"was": "be", "were": "be"}.get(word, word)
    name = "I-PERSON" if xpos == "NNP" else "O"
    return Node(index, word.lower(), lemma, UPOS.get(xpos, "X"), xpos, {}, relation, name)


@pytest.mark.parametrize(
    ("clearnlp", "universal"),
    [
        (
            "sat/VBD/0/root on/IN/1/prep top/NN/2/pobj of/IN/3/prep it/PRP/4/pobj",
            "0/root 3/case 1/obl 5/case 3/nmod",
        ),
        (
            "left/VBD/0/root because/IN/1/prep of/IN/2/pcomp rain/NN/2/pobj",
            "0/root 4/case 2/fixed 1/obl",
        ),
        ("left/VBD/0/root after/IN/1/prep eating/VBG/2/pcomp", "0/root 3/mark 1/advcl"),
        ("she/PRP/2/nsubj was/VBD/0/root mayor/NN/2/attr", "3/nsubj 3/cop 0/root"),
        (
            "she/PRP/2/nsubj was/VBD/0/root in/IN/2/prep bed/NN/3/pobj",
            "4/nsubj 4/cop 4/case 0/root",
        ),
        ("there/EX/2/expl was/VBD/0/root rain/NN/2/attr", "2/expl 0/root 2/nsubj"),
        (
            "it/PRP/2/nsubj was/VBD/0/root hard/JJ/2/acomp to/TO/5/aux say/VB/2/xcomp",
            "3/expl 3/cop 0/root 5/mark 3/csubj",
        ),
        (
            "tea/NN/0/root ,/,/1/punct milk/NN/1/conj and/CC/3/cc jam/NN/3/conj",
            "0/root 3/punct 1/conj 5/cc 1/conj",
        ),
        (
            "he/PRP/2/nsubj came/VBD/0/root but/CC/2/cc ate/VBD/2/conj and/CC/4/cc left/VBD/4/conj",
            "2/nsubj 0/root 4/cc 2/conj 6/cc 2/conj",
        ),
        (
            "Dr./NNP/3/compound Ann/NNP/3/compound Lee/NNP/5/poss 's/POS/3/case dog/NN/0/root",
            "2/nmod:desc 5/nmod:poss 2/flat 2/case 0/root",
        ),
        (
            "it/PRP/3/nsubjpass was/VBD/3/auxpass seen/VBN/0/root by/IN/3/agent us/PRP/4/pobj",
            "3/nsubj:pass 3/aux:pass 0/root 5/case 3/obl:agent",
        ),
        ("men/NN/0/root who/WP/3/nsubj ran/VBD/1/relcl", "0/root 3/nsubj 1/acl:relcl"),
        ("saw/VBD/0/root what/WP/3/nsubj fell/VBD/1/ccomp", "0/root 1/obj 2/acl:relcl"),
        ("gave/VBD/0/root her/PRP/1/dative tea/NN/1/dobj", "0/root 1/iobj 1/obj"),
        (
            "gave/VBD/0/root tea/NN/1/dobj to/IN/1/dative her/PRP/3/pobj",
            "0/root 1/obj 4/case 1/obl",
        ),
        ("let/VB/0/root her/PRP/3/nsubj go/VB/1/ccomp", "0/root 1/obj 1/xcomp"),
    ],
)
def test_constructions(clearnlp, universal):
    rows = [word.split("/") for word in clearnlp.split()]
    tree = [node(index, word, tag, label) for index, (word, tag, _, label) in enumerate(rows)]
    for child, (_, _, head, _) in zip(tree, rows, strict=True):
        child.attach(tree[int(head) - 1] if int(head) else None)
    to_universal(tree)
    assert " ".join(f"{n.head.index + 1 if n.head else 0}/{n.relation}" for n in tree) == universal


def test_any_tree_stays_a_tree():
    rng = random.Random(0)
    pieces = [*heads.FIXED, ("in", "order"), ("more", "than"), ("at", "least"), ("july", "4")]
    pieces += [(word,) for word in ("was", "it", "what", "out", "Dr.", "(", ")", '"', "1999")]
    relations = [*labels.RENAMED, *["prep", "pobj", "pcomp", "conj", "compound", "punct"] * 4]
    relations += ["cc", "ccomp", "xcomp", "nsubj", "appos", "nummod", "acl", "advmod"] * 2
    for _ in range(5000):
        words = [word for piece in rng.choices(pieces, k=rng.randint(1, 6)) for word in piece]
        tree = [node(i, word, rng.choice([*UPOS]), "root") for i, word in enumerate(words)]
        order = rng.sample(tree, len(tree))
        for placed, child in enumerate(order[1:], 1):
            child.attach(rng.choice(order[:placed]), rng.choice(relations))
        to_universal(tree)
        (root,) = [n for n in tree if not n.head]
        assert [n for n in tree if n.relation == "root"] == [root]
        TopologicalSorter({n: [n.head] for n in tree}).prepare()


def agreement(gold, predicted, tags=None):
    """Shares of the words with GUM's head, its label, and both. Punctuation is left out."""
    rows = [
        (g.heads[word] == p.heads[word], g.relations[word] == p.relations[word])
        for g, p in zip([d.syntax for d in gold], [d.syntax for d in predicted], strict=True)
        for word, tag in enumerate(g.upos)
        if (tag in tags if tags else tag != "PUNCT")
    ]
    columns = (*zip(*rows, strict=True), [all(row) for row in rows])
    return [round(100 * sum(column) / len(rows), 1) for column in columns]


@pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs .ci/install-pipelines")
def test_agreement_with_gum(shared, tmp_path, monkeypatch):
    """Run with -s to see the figures."""
    gold = read_corpus(shared / "corpora/gum/dev")
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path))
    converted = annotate(gold, "en_core_web_sm")
    print("\nhead, label, both:", agreement(gold, converted))
    print("nouns, names and pronouns:", agreement(gold, converted, {"NOUN", "PROPN", "PRON"}))
    head, _, both = agreement(gold, converted)
    assert head > 85 and both > 81
