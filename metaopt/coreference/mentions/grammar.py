"""Determine a mention's grammatical role and its relations to other words of its sentence."""

from typing import NamedTuple

from metaopt.coreference.categories import Form, Link, Role, text_id
from metaopt.coreference.syntax.tree import Tree

_ROLES = {
    "nsubj": Role.SUBJECT, "csubj": Role.SUBJECT, "obj": Role.OBJECT, "iobj": Role.INDIRECT_OBJECT,
    "obl": Role.OBLIQUE, "nmod": Role.MODIFIER, "compound": Role.COMPOUND, "amod": Role.COMPOUND,
    "flat": Role.COMPOUND, "appos": Role.APPOSITIVE, "conj": Role.CONJUNCT, "xcomp": Role.PREDICATE,
    "root": Role.FRAGMENT, "vocative": Role.VOCATIVE, "expl": Role.EXPLETIVE,
}  # fmt: skip
_MAX_ANCESTORS = 12


class Grammar(NamedTuple):
    """Fields that refer to a word hold its index, or -1 if there is none."""

    role: int
    depth: int
    governor: int
    governor_lemma: int
    governed_until: int  # the last word of the governor's subtree
    preposition: int
    subject: int  # of the nearest clause whose subject is not this mention
    outer_subject: int  # of the next such clause
    link: int
    partner: int  # the word that the construction in `link` equates the mention with


def grammar(tree: Tree, start: int, end: int, head: int) -> Grammar:
    copula = tree.child(head, "cop")
    predicate = copula >= 0 and not start <= copula < end
    governor = head if predicate else tree.heads[head]
    marker = tree.child(head, "case")
    preposition = tree.lower[marker] if 0 <= marker < start else ""
    return Grammar(
        Role.PREDICATE if predicate else _role(tree, head),
        tree.depth[head],
        governor,
        text_id(tree.lemmas[governor]) if governor >= 0 and not predicate else 0,
        tree.last[governor] if governor >= 0 else -1,
        text_id(preposition),
        *_subjects(tree, governor, head),
        *_link(tree, head, predicate, preposition),
    )


def _role(tree: Tree, head: int) -> Role:
    relation, word, features = tree.relations[head], tree.lower[head], tree.features[head]
    if relation.endswith(":poss") or "Poss=Yes" in features:
        return Role.POSSESSOR
    if word in tree.language.reflexives or "Reflex=Yes" in features:
        return Role.REFLEXIVE
    if not tree.parsed and word in tree.language.possessives:
        return Role.POSSESSOR
    role = _ROLES.get(relation.partition(":")[0], Role.OTHER)
    if role == Role.SUBJECT and tree.heads[head] >= 0:
        main = tree.relations[tree.heads[head]] in ("root", "conj", "parataxis")
        return role if main else Role.EMBEDDED_SUBJECT
    return role


def _subjects(tree: Tree, word: int, own: int) -> tuple[int, int]:
    found: list[int] = []
    for _ in range(_MAX_ANCESTORS):
        if word < 0 or len(found) == 2:
            break
        subject = tree.child(word, "nsubj")
        if subject >= 0 and not tree.first[subject] <= own <= tree.last[subject]:
            found.append(subject)
        word = tree.heads[word]
    found += [-1, -1]
    return found[0], found[1]


def _link(tree: Tree, head: int, predicate: bool, preposition: str) -> tuple[Link, int]:
    relation, above = tree.relations[head], tree.heads[head]
    if predicate:
        subject = _subjects(tree, head, head)[0]
        if relation == "acl:relcl":
            subject = above
        negated = any(tree.lower[word] in tree.language.negations for word in tree.children[head])
        return Link.DENIED if negated or preposition else Link.COPULA, subject
    if above < 0:
        return Link.NONE, -1
    if relation == "appos":
        return Link.APPOSITION, above
    listed = tree.language.pronouns.get(tree.lower[head])
    if "PronType=Rel" in tree.features[head] or (listed and listed.form == Form.RELATIVE):
        for clause in (above, tree.heads[above], tree.heads[max(tree.heads[above], 0)]):
            if clause >= 0 and tree.relations[clause].startswith("acl"):
                return Link.RELATIVE, tree.heads[clause]
    if relation == "xcomp" or preposition in tree.language.role_markers:
        partner = tree.child(above, "obj")
        if relation.startswith("nmod"):
            partner = above
        elif partner < 0 and tree.relations[above] == "acl":
            partner = tree.heads[above]
        elif partner < 0:
            partner = _subjects(tree, above, head)[0]
        return Link.COMPLEMENT if relation == "xcomp" else Link.ROLE, partner
    if relation in ("parataxis", "dislocated", "list", "dep", "nmod:desc", "nmod:unmarked"):
        return Link.BESIDE, above
    return Link.NONE, -1
