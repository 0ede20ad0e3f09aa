"""Positional features."""

import numpy as np

from metaopt.coreference.features.feature import NO_YES, array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.described import Array


@array_feature(family="positional")
def sentence_distance(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(abs(pairs.anaphor.sentence - pairs.antecedent.sentence), 30))


@array_feature(family="positional")
def mention_distance(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(pairs.anaphor.index - pairs.antecedent.index, 100))


@array_feature(family="positional")
def word_distance(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(abs(pairs.anaphor.head - pairs.antecedent.head) // 2, 100))


@array_feature(family="positional", values=NO_YES)
def nested(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.start < pairs.antecedent.end)
