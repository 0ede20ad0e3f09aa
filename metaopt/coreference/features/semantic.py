"""Semantic features."""

import numpy as np

from metaopt.coreference.categories import Gender
from metaopt.coreference.features.feature import NO_YES, array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.described import Array


@array_feature(family="semantic", values=Gender.names())
def anaphor_gender(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.gender)


@array_feature(family="semantic", values=Gender.names())
def antecedent_gender(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.gender)


@array_feature(family="semantic", values=NO_YES)
def gender_agreement(pairs: Pairs) -> Array:
    return np.asarray((pairs.anaphor.gender & pairs.antecedent.gender) > 0)
