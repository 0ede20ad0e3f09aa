"""Lexical features."""

import numpy as np

from metaopt.coreference.categories import Form, Number, Type
from metaopt.coreference.features.feature import NO_YES, array_feature
from metaopt.coreference.features.pairs import Pairs
from metaopt.coreference.mentions.described import Array


@array_feature(family="lexical", values=Type.names())
def anaphor_type(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.type)


@array_feature(family="lexical", values=Type.names())
def antecedent_type(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.type)


@array_feature(family="lexical", values=Form.names())
def anaphor_form(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.form)


@array_feature(family="lexical", values=Form.names())
def antecedent_form(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.form)


@array_feature(family="lexical")
def anaphor_length(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(pairs.anaphor.end - pairs.anaphor.start, 20))


@array_feature(family="lexical")
def antecedent_length(pairs: Pairs) -> Array:
    return np.asarray(np.minimum(pairs.antecedent.end - pairs.antecedent.start, 20))


@array_feature(family="lexical", values=Number.names())
def anaphor_number(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.number)


@array_feature(family="lexical", values=Number.names())
def antecedent_number(pairs: Pairs) -> Array:
    return np.asarray(pairs.antecedent.number)


@array_feature(family="lexical", values=NO_YES)
def number_agreement(pairs: Pairs) -> Array:
    return np.asarray((pairs.anaphor.number & pairs.antecedent.number) > 0)


@array_feature(family="lexical", values=NO_YES)
def same_form(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.form == pairs.antecedent.form)
