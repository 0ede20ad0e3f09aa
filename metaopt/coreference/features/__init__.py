"""The features of mention pairs, in the five families of Hoste and Daelemans (2005).

Each family has a module. Pickled features of users name what they use in `feature`, `pairs` and
`arrays`, so those names must stay importable.
"""

from collections import Counter
from collections.abc import Sequence

from metaopt._utils.registry import Registry
from metaopt.coreference.features import lexical, positional, semantic, string, syntactic
from metaopt.coreference.features.feature import Feature, array_feature, pair_feature
from metaopt.coreference.features.pairs import MentionView, Pairs
from metaopt.errors import UserError

__all__ = [
    "BUILT_IN_FEATURES",
    "FEATURES",
    "POINTWISE",
    "Feature",
    "MentionView",
    "Pairs",
    "array_feature",
    "choose_features",
    "pair_feature",
]

BUILT_IN_FEATURES = tuple(
    value
    for module in (positional, lexical, syntactic, string, semantic)
    for value in vars(module).values()
    if isinstance(value, Feature)
)
FEATURES = Registry("feature", "metaopt.features", {f.name: f.path for f in BUILT_IN_FEATURES})
# The paths of the features whose value for a pair does not depend on the anaphor's other pairs.
POINTWISE = frozenset(
    feature.path
    for feature in BUILT_IN_FEATURES
    if not (feature.name.startswith("nearer_") or feature.name.endswith("_gap"))
)


def choose_features(features: Sequence[str | Feature] | None) -> tuple[Feature, ...]:
    if features is None:
        return BUILT_IN_FEATURES
    listed = [features] if isinstance(features, str | Feature) else list(features)
    if not listed:
        raise UserError("the list of features is empty. Name some, or leave it out to use all.")
    chosen = tuple(FEATURES.load(each) if isinstance(each, str) else each for each in listed)
    for given, feature in zip(listed, chosen, strict=True):
        if not isinstance(feature, Feature):
            raise UserError(
                f"{given!r} is not a feature. Decorate it with @pair_feature(family=...)."
            )
    name, count = Counter(feature.name for feature in chosen).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} features are called {name}. Drop or rename all but one.")
    return chosen
