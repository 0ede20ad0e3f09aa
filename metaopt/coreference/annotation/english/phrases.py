"""Who heads a coordination, a prepositional phrase, a quantity and a name."""

from functools import partial
from itertools import pairwise, takewhile

from metaopt.coreference.annotation.tree import Node, Tree, bottom_up

# Expressions that act as one function word, with that word's relation.
FIXED = {
    ("such", "as"): "case",
    ("because", "of"): "case",
    ("due", "to"): "case",
    ("according", "to"): "case",
    ("instead", "of"): "case",
    ("prior", "to"): "case",
    ("rather", "than"): "cc",
    ("as", "well", "as"): "cc",
    ("so", "that"): "mark",
    ("as", "if"): "mark",
}
PARTICLES = {"out", "up", "down", "along", "off", "next", "from", "as", "except"}
MONTHS = {
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
}
FOREIGN_STARTS = {"san", "santa", "los", "las", "el", "hong", "buenos", "puerto", "sri"}
TITLES = {
    *("mr", "mrs", "ms", "miss", "dr", "doctor", "prof", "professor", "sir", "dame", "lord"),
    *("lady", "st", "saint", "king", "queen", "prince", "princess", "president", "senator"),
    *("captain", "general", "colonel", "judge", "justice", "aunt", "uncle", "father", "rev"),
}


def mend_coordination(tree: Tree) -> None:
    """Hang conjuncts and appositions on the first, and a conjunction on the conjunct after it."""
    for node in tree:
        for conjunction in node.having("cc"):
            later = [n for n in node.having("conj") if n.index > conjunction.index]
            if later and conjunction.index > node.index:
                conjunction.attach(later[0])
    for node in bottom_up(tree):
        if node.relation in ("conj", "appos"):
            for sibling in node.having(node.relation):
                sibling.attach(node.head)


def mend_fixed_expressions(tree: Tree) -> None:
    for node in tree:
        for expression, relation in FIXED.items():
            if node.word != expression[0]:
                continue
            members = tree[node.index : node.index + len(expression)]
            tops = [member for member in members if member.head not in members]
            if tuple(member.word for member in members) != expression:
                continue
            if len(tops) > 1 and any(top.children or not top.head for top in tops):
                continue
            outside = [c for member in members for c in member.children if c not in members]
            head, own = tops[-1].head, tops[-1].relation
            node.attach(head, own if outside or not head else relation)
            for member in members[1:]:
                member.attach(node, "fixed")
            for child in outside:
                child.attach(node)


def mend_prepositions(tree: Tree) -> None:
    """Put each preposition under its object. The phrase keeps the label "prep" for now."""
    for node in bottom_up(tree):
        objects = node.having("pobj", "pcomp")
        if not objects and node.word in PARTICLES and node.relation == "prep":
            objects = [n for n in node.having("prep") if n.having("case")]  # "out of the house"
        if not objects and node.relation == "prep" and node.upos in ("ADP", "SCONJ"):
            objects = [n for n in node.having("amod", "advmod") if n.index > node.index]
        if not objects:
            continue
        fixed = node.having("fixed")
        is_clause = objects[0].upos in ("VERB", "AUX") and objects[0].relation == "pcomp"
        if node.relation in ("dative", "advmod", "acomp", "amod"):
            node.relation = "prep"
        objects[0].promote("mark" if is_clause else "case")
        for member in fixed:
            member.attach(node)
        if (node.word, objects[0].word) == ("in", "order") and (aim := objects[0].having("acl")):
            aim[0].promote("fixed")
            node.relation = "mark"
            objects[0].attach(node)


def mend_quantities(tree: Tree) -> None:
    """In "more than ten", "than" hangs on "more"; "at least" is a phrase like "at home"."""
    for first, second in pairwise(tree):
        pair = (first.word, second.word)
        is_bound = pair in (("more", "than"), ("less", "than"), ("up", "to"))
        if is_bound and second.relation == "quantmod" and first.head is second.head:
            first.relation = "advmod"
            second.attach(first, "fixed")
        elif pair in (("at", "least"), ("at", "all")) and first.head is second and second.head:
            first.relation, second.relation = "case", "prep"


def mend_dates(tree: Tree) -> None:
    """In "4 July 1831" and "July 4, 1831", the day is the head."""
    for month in tree:
        if month.word not in MONTHS:
            continue
        numbers = month.having("nummod")
        days = [number for number in numbers if len(number.word) <= 2]
        for number in numbers:
            number.relation = "npadvmod"
        if days:
            days[0].promote("compound" if days[0].index > month.index else "nmod:unmarked")


def mend_names(tree: Tree) -> None:
    """A personal or foreign name is flat: its first word heads the others and any title."""
    for node in tree:
        if node.upos != "PROPN" or node.relation == "compound":
            continue
        parts = _compound_ending_in(node, tree)
        if len(parts) < 2:
            continue
        titled = any(_is_title(part) for part in parts[:-1])
        if not (titled or node.name.endswith("PERSON") or parts[-2].word in FOREIGN_STARTS):
            continue
        given = takewhile(partial(_is_given_name, node), reversed(parts[:-1]))
        first, *rest = *reversed(list(given)), node
        if rest:
            first.attach(node)
            first.promote("flat")
        for part in rest:
            for child in list(part.children):
                child.attach(first)
            part.attach(first, "flat")
        for modifier in first.having("compound", "nmod"):
            if modifier.index < first.index:
                modifier.relation = "nmod:desc"


def _compound_ending_in(last: Node, tree: Tree) -> list[Node]:
    parts = [last]
    for node in reversed(tree[: last.index]):
        if node.relation != "compound" or node.head not in parts:
            break
        parts.insert(0, node)
    return parts


def _is_title(node: Node) -> bool:
    return node.word.rstrip(".") in TITLES


def _is_given_name(surname: Node, node: Node) -> bool:
    return node.upos == "PROPN" and node.name[2:] == surname.name[2:] and not _is_title(node)
