"""Features of the form of each mention, and of agreement between the two."""

import numpy as np

from metaopt.coreference.categories import Form, Gender, Modification, Number, Type
from metaopt.coreference.features.arrays import scaled
from metaopt.coreference.features.feature import array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.columns import Array

lexical = array_feature(family="lexical")

_AGREEMENT = ("clash", "possible", "same")


@array_feature(family="lexical", values=Form.names())
def anaphor_form(pairs: Pairs) -> Array:
    """Which pronoun the anaphor is, or which kind of determiner it has."""
    return pairs.anaphor.form


@array_feature(family="lexical", values=Form.names())
def antecedent_form(pairs: Pairs) -> Array:
    """Which pronoun the antecedent is, or which kind of determiner it has."""
    return pairs.antecedent.form


@array_feature(family="lexical", values=[f"{a}_to_{b}" for a in Type.names() for b in Type.names()])
def types(pairs: Pairs) -> Array:
    """Pronoun, proper or common: the anaphor's type, then the antecedent's."""
    return np.asarray(len(Type) * pairs.anaphor.type + pairs.antecedent.type)


@lexical
def same_form(pairs: Pairs) -> Array:
    """Whether they have the same form, as "he" and "his" do."""
    return np.asarray(pairs.anaphor.form == pairs.antecedent.form)


@lexical
def antecedent_length(pairs: Pairs) -> Array:
    """Words in the antecedent."""
    return scaled(pairs.antecedent.end - pairs.antecedent.start)


@array_feature(family="lexical", values=Modification.names())
def anaphor_modification(pairs: Pairs) -> Array:
    """How the anaphor is modified; "other" and "same" have their own values."""
    return pairs.anaphor.modification


@array_feature(family="lexical", values=_AGREEMENT)
def number_agreement(pairs: Pairs) -> Array:
    """Whether they agree in number."""
    return _agreement(pairs.anaphor.number, pairs.antecedent.number, Number.UNKNOWN)


@array_feature(family="lexical", values=_AGREEMENT)
def gender_agreement(pairs: Pairs) -> Array:
    """Whether they agree in gender and animacy, according to their own words."""
    return _agreement(pairs.anaphor.gender, pairs.antecedent.gender, Gender.UNKNOWN)


@array_feature(family="lexical", values=_AGREEMENT)
def entity_gender_agreement(pairs: Pairs) -> Array:
    """Whether their rule-based entities agree in gender and animacy."""
    return _agreement(pairs.anaphor.entity_gender, pairs.antecedent.entity_gender, Gender.UNKNOWN)


def _agreement(later: Array, earlier: Array, unknown: int) -> Array:
    possible = (later & earlier != 0).view(np.uint8)
    return np.asarray(possible + ((later == earlier) & (later != int(unknown))))
