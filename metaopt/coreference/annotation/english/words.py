"""Lemmas, parts of speech and features, where spaCy's differ from Universal Dependencies'."""

from metaopt.coreference.annotation.tree import Node, Tree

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
        near = (*node.children, *list(node.lineage())[1:4])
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
