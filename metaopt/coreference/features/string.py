"""String features."""

import numpy as np

from metaopt.coreference.features.feature import NO_YES, array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.described import Array


@array_feature(family="string", values=NO_YES)
def same_text(pairs: Pairs) -> Array:
    return np.asarray(pairs.same("text"))


@array_feature(family="string", values=NO_YES)
def same_head(pairs: Pairs) -> Array:
    return np.asarray(pairs.same("lemma"))


@array_feature(family="string")
def nearer_head_matches(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(pairs.nearer(pairs.same("lemma")), 10))
