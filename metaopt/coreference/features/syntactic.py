"""Syntactic features."""

import numpy as np

from metaopt.coreference.categories import Role
from metaopt.coreference.features.feature import NO_YES, array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.described import Array


@array_feature(family="syntactic", values=Role.names())
def anaphor_role(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.role)


@array_feature(family="syntactic", values=Role.names())
def antecedent_role(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.role)


@array_feature(family="syntactic", values=NO_YES)
def same_role(pairs: Pairs) -> Array:
    return np.asarray(pairs.same("role"))


@array_feature(family="syntactic", values=NO_YES)
def same_governor(pairs: Pairs) -> Array:
    return np.asarray(pairs.same("governor"))


@array_feature(family="syntactic", values=NO_YES)
def governed(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.governor == pairs.antecedent.head)


@array_feature(family="syntactic", values=NO_YES)
def governs(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.governor == pairs.anaphor.head)
