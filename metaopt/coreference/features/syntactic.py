"""Features of grammatical roles, binding, and constructions that equate two mentions."""

import numpy as np

from metaopt.coreference.categories import Link, Role
from metaopt.coreference.features.arrays import COMPARED, coarguments, compared, first_of
from metaopt.coreference.features.feature import array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.columns import Array

syntactic = array_feature(family="syntactic")


@array_feature(family="syntactic", values=Role.names())
def anaphor_role(pairs: Pairs) -> Array:
    """The anaphor's grammatical role: subject, object, possessor and so on."""
    return pairs.anaphor.role


@array_feature(family="syntactic", values=Role.names())
def antecedent_role(pairs: Pairs) -> Array:
    """The antecedent's grammatical role."""
    return pairs.antecedent.role


@array_feature(family="syntactic", values=("none", "verb_and_role", "verb", "preposition", "role"))
def parallelism(pairs: Pairs) -> Array:
    """Whether they have the same governing verb, preposition or grammatical role."""
    verb, role = pairs.same("governor_lemma"), pairs.same("role")
    return first_of(verb & role, verb, pairs.same("preposition"), role)


@array_feature(family="syntactic", values=Link.names())
def construction(pairs: Pairs) -> Array:
    """Apposition, a copula, or another construction that equates the two."""
    later, earlier = pairs.anaphor, pairs.antecedent
    forward = later.link * (later.partner == earlier.head)
    return np.asarray(np.maximum(forward, earlier.link * (earlier.partner == later.head)))


@array_feature(
    family="syntactic",
    values=("none", "governs", "coargument", "subject", "outer_subject", "commands", "cataphor"),
)
def binding(pairs: Pairs) -> Array:
    """The syntactic relation between the antecedent and the anaphor."""
    later, earlier = pairs.anaphor, pairs.antecedent
    return first_of(
        (later.governor == earlier.head) | (earlier.governor == later.head),
        coarguments(pairs),
        later.subject == earlier.head,
        later.outer_subject == earlier.head,
        earlier.governed_until >= later.head,
        earlier.subject == later.head,
    )


@syntactic
def antecedent_entity_is_subject(pairs: Pairs) -> Array:
    """Whether the subject of the anaphor's clause is in the antecedent's rule-based entity."""
    return np.asarray(pairs.anaphor.subject_entity == pairs.antecedent.entity)


@array_feature(family="syntactic", values=COMPARED)
def possessors(pairs: Pairs) -> Array:
    """Whether they have the same possessor, as "his dog" and "Tom's dog" may."""
    return compared(pairs, "possessor_entity")
