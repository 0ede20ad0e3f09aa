"""Mentions, their pairs and the pairs' features."""

from metaopt.coreference.features import (
    BUILT_IN_FEATURES,
    FEATURES,
    Feature,
    MentionView,
    Pairs,
    array_feature,
    pair_feature,
)
from metaopt.coreference.mention_model import (
    LEARNED_FEATURES,
    LearnedFeature,
    MentionModel,
    MentionScores,
)
from metaopt.coreference.table import PairTable, build_table, count_pairs, table_bytes

__all__ = [
    "BUILT_IN_FEATURES",
    "FEATURES",
    "LEARNED_FEATURES",
    "Feature",
    "LearnedFeature",
    "MentionModel",
    "MentionScores",
    "MentionView",
    "PairTable",
    "Pairs",
    "array_feature",
    "build_table",
    "count_pairs",
    "pair_feature",
    "table_bytes",
]
