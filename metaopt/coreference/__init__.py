"""Coreference resolution with mention pairs: the features, the pair table and the task.

Data flows through the modules in this order:

1. `annotation` parses raw text, and `syntax` gives every document a dependency tree.
2. `mentions` detects mentions and computes their attributes, with word lists from `languages`.
3. `features` computes the features of mention pairs, and `table` collects them.
4. `mention_model` learns which candidates are mentions, and `rows` keeps the pairs of those.
5. `task` offers all this to a search, and `resolver` applies a trained model to new documents.
6. `evaluation` gives metrics the types of mentions.
"""

from metaopt.coreference.evaluation import mention_types
from metaopt.coreference.features import (
    BUILT_IN_FEATURES,
    FEATURES,
    Feature,
    MentionView,
    Pairs,
    array_feature,
    pair_feature,
)
from metaopt.coreference.finetune import fine_tune
from metaopt.coreference.mention_model import LEARNED_FEATURES, LearnedFeature
from metaopt.coreference.table import PairTable, build_table

__all__ = [
    "BUILT_IN_FEATURES",
    "FEATURES",
    "LEARNED_FEATURES",
    "Feature",
    "LearnedFeature",
    "MentionView",
    "PairTable",
    "Pairs",
    "array_feature",
    "build_table",
    "fine_tune",
    "mention_types",
    "pair_feature",
]
