"""Convert spaCy's relations, lemmas, tags and features to those of Universal Dependencies (UD)."""

import re

from metaopt.coreference.annotation.tree import Node, Tree

RENAMED = {
    "acomp": "xcomp",
    "agent": "obl:agent",
    "attr": "xcomp",
    "auxpass": "aux:pass",
    "csubjpass": "csubj:pass",
    "dative": "iobj",
    "dobj": "obj",
    "intj": "discourse",
    "meta": "dep",
    "neg": "advmod",
    "nmod": "compound",
    "nsubjpass": "nsubj:pass",
    "oprd": "xcomp",
    "poss": "nmod:poss",
    "preconj": "cc:preconj",
    "predet": "det:predet",
    "prt": "compound:prt",
    "quantmod": "advmod",
    "relcl": "acl:relcl",
}
YEAR = re.compile(r"1[0-9]{3}|20[0-9]{2}")
QUANTITIES = {"many", "much", "more", "most", "few", "several"}
NOMINAL = {"NOUN", "PROPN", "PRON", "NUM", "SYM", "DET", "X"}
# UD treats the object of these verbs as an indirect object.
VERBS_WITH_ADDRESSEE = {
    "tell", "ask", "allow", "teach", "remind", "urge", "convince", "inform", "warn", "advise",
    "persuade", "cause",
}  # fmt: skip
NOT_UNIVERSAL = ("Aspect", "ConjType", "PunctSide", "PunctType", "VerbType")
LEMMAS = {
    "me": "I", "him": "he", "us": "we", "them": "they", "an": "a", "these": "this",
    "those": "that", "whom": "who", "n't": "not", "'ve": "have", "people": "person",
}  # fmt: skip
DEMONSTRATIVES = {"this": "Sing", "that": "Sing", "these": "Plur", "those": "Plur"}
QUANTIFIERS = {
    **dict.fromkeys(("all", "both", "each", "every"), "Tot"),
    **dict.fromkeys(("some", "any", "another", "either"), "Ind"),
    **dict.fromkeys(("no", "neither"), "Neg"),
}


def relabel(tree: Tree) -> None:
    for node in tree:
        _raise_subject(node)
    for node, relation in [(node, _relation(node)) for node in tree]:
        node.relation = relation


def _raise_subject(clause: Node) -> None:
    """In "let her go" and "want her to go", "her" is the first verb's object."""
    verb = clause.head
    if clause.relation != "ccomp" or not verb or verb.upos != "VERB" or clause.having("mark"):
        return
    verbs = (clause, *clause.having("aux", "auxpass", "cop"))
    is_finite = any(node.xpos in ("VBD", "VBP", "VBZ", "MD") for node in verbs)
    if not is_finite and verb.index < clause.index:
        clause.relation = "xcomp"
        for subject in clause.having("nsubj", "nsubjpass"):
            subject.attach(verb, "dobj")


def _relation(node: Node) -> str:
    head, relation = node.head, node.relation
    if not head:
        return "root"
    if relation in ("prep", "pobj", "pcomp"):
        if node.having("mark"):
            return "acl" if _modifies_noun(node, head) else "advcl"
        return "nmod" if _modifies_noun(node, head) else "obl"
    if relation == "npadvmod":
        if node.index < head.index and head.relation == "amod":
            return "compound"
        return "nmod:unmarked" if _modifies_noun(node, head) else "obl:unmarked"
    if relation == "aux" and node.xpos == "TO":
        return "mark"
    if relation == "relcl" and any(child.xpos == "TO" for child in node.children):
        return "acl"
    if relation == "nummod" and node.index > head.index:
        return "flat" if head.upos != "NUM" else "nmod:unmarked"
    if relation == "nummod" and YEAR.fullmatch(node.word) and head.xpos != "NNS":
        return "compound"
    if relation == "appos" and (YEAR.fullmatch(node.word) or "Reflex" in node.features):
        return "nmod:unmarked"
    if relation == "appos" and node.word.isdigit() and head.upos != "PROPN":
        return "dep"  # mostly the number of a footnote
    if relation == "dobj" and head.lemma in VERBS_WITH_ADDRESSEE:
        return "iobj" if head.having("ccomp", "xcomp") or node.xpos == "PRP" else "obj"
    return RENAMED.get(relation, relation)


def _modifies_noun(node: Node, head: Node) -> bool:
    before_copula = any(node.index < copula.index for copula in head.having("cop"))
    is_fronted = node.index < head.index and bool(node.having("case", "mark"))
    is_nominal = head.upos in NOMINAL or head.word in QUANTITIES
    return is_nominal and not (before_copula or is_fronted)


def retag(tree: Tree) -> None:
    for node in tree:
        if node.upos != "PROPN":
            node.lemma = LEMMAS.get(node.word, node.lemma)
        node.upos = _part_of_speech(node)
        for feature in NOT_UNIVERSAL:
            node.features.pop(feature, None)
        node.features |= _features(node)


def _part_of_speech(node: Node) -> str:
    if node.relation in ("cop", "aux", "aux:pass") and node.upos == "VERB":
        return "AUX"
    if node.upos == "AUX" and node.having("expl"):
        return "VERB"
    if node.xpos == "WP$":
        return "PRON"
    if node.xpos == "WRB":
        return "ADV"
    if node.xpos == "IN" and node.relation in ("case", "mark"):
        return "ADP" if node.relation == "case" else "SCONJ"
    if node.xpos == "DT" and node.word in QUANTIFIERS:
        return "DET"
    return node.upos


def _features(node: Node) -> dict[str, str]:
    if node.xpos in ("WDT", "WP", "WP$", "WRB"):
        near = (*node.children, *list(node.path_to_root())[1:4])
        is_relative = any(other.relation == "acl:relcl" for other in near)
        return {"PronType": "Rel" if is_relative or node.word == "that" else "Int"}
    if node.xpos == "DT" and node.word in DEMONSTRATIVES:
        return {"Number": DEMONSTRATIVES[node.word], "PronType": "Dem"}
    if node.xpos in ("DT", "PDT") and node.word in QUANTIFIERS:
        return {"PronType": QUANTIFIERS[node.word]}
    if node.xpos == "EX":
        return {"PronType": "Dem"}
    if node.xpos == "PRP$":
        return {"Case": "Gen"}
    if node.xpos == "PRP" and node.word in ("it", "you"):
        return {"Case": "Nom" if node.relation.startswith(("nsubj", "expl")) else "Acc"}
    if node.xpos in ("VBD", "VBP", "VBZ"):
        return {"Mood": "Ind"}
    if node.xpos == "VBN" and not (node.having("aux") and not node.having("aux:pass")):
        return {"Voice": "Pass"}
    return {}
