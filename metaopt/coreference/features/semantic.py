"""Features of semantic classes, speakers and rule-based entities."""

import numpy as np

from metaopt.coreference.categories import Gender, Kind
from metaopt.coreference.features.arrays import COMPARED, compared, distinct, first_of, scaled
from metaopt.coreference.features.feature import array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.columns import Array

semantic = array_feature(family="semantic")


@array_feature(family="semantic", values=Kind.names())
def anaphor_class(pairs: Pairs) -> Array:
    """The anaphor's semantic class: person, place, time and so on."""
    return pairs.anaphor.kind


@array_feature(family="semantic", values=Kind.names())
def antecedent_class(pairs: Pairs) -> Array:
    """The semantic class of the antecedent's rule-based entity."""
    return pairs.antecedent.entity_kind


@array_feature(family="semantic", values=COMPARED)
def class_agreement(pairs: Pairs) -> Array:
    """Whether their semantic classes are the same."""
    return compared(pairs, "entity_kind")


@array_feature(family="semantic", values=Gender.names())
def antecedent_gender(pairs: Pairs) -> Array:
    """The genders that the antecedent's entity may have."""
    return pairs.antecedent.entity_gender


@semantic
def same_entity(pairs: Pairs) -> Array:
    """Whether they belong to the same rule-based entity."""
    return pairs.same("entity")


@semantic
def nearer_same_entity(pairs: Pairs) -> Array:
    """Nearer candidates in the anaphor's rule-based entity."""
    return scaled(pairs.nearer(pairs.same("entity") & distinct(pairs)))


@array_feature(family="semantic", values=("other", "same", "answering", "unheard"))
def speakers(pairs: Pairs) -> Array:
    """Whether they have the same speaker, or their speakers address each other."""
    later, earlier = pairs.anaphor, pairs.antecedent
    answering = (later.voice == earlier.hearer) | (later.hearer == earlier.voice)
    same = pairs.same("voice")
    return first_of(same & (later.hearer == earlier.hearer), answering, same)


@array_feature(
    family="semantic",
    values=("neither", "same_turn", "other_turns", "anaphor_only", "antecedent_only"),
)
def quotation(pairs: Pairs) -> Array:
    """Which of them are quoted."""
    later, earlier = pairs.anaphor.quoted > 0, pairs.antecedent.quoted > 0
    return first_of(pairs.same("quoted"), later & earlier, later, earlier)


@array_feature(
    family="semantic",
    values=("none", "attributed", "speaks", "hears", "spoken_by", "heard_by"),
)
def participant(pairs: Pairs) -> Array:
    """Whether one of them is the speaker or the hearer of the other."""
    later, earlier = pairs.anaphor, pairs.antecedent
    return first_of(
        (later.speaker_word == earlier.head) | (earlier.speaker_word == later.head),
        later.voice == earlier.entity,
        later.hearer == earlier.entity,
        earlier.voice == later.entity,
        earlier.hearer == later.entity,
    )


@semantic
def conversational(pairs: Pairs) -> Array:
    """The share of pronouns among the mentions around the anaphor, which indicates the genre."""
    return np.asarray(pairs.anaphor.pronoun_share)
