"""Metrics, the matching of mentions, and significance tests."""

from metaopt.metrics.base import Counts, Metric, counts_of
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions
from metaopt.metrics.lookup import METRICS, MetricSpec, get_metric
from metaopt.metrics.matching import Matching
from metaopt.metrics.mentions import MentionTable
from metaopt.metrics.prepared import PreparedKey
from metaopt.metrics.scale import Scale
from metaopt.metrics.scoring import compare, score
from metaopt.metrics.significance import Significance, significance

__all__ = [
    "METRICS",
    "Comparison",
    "Counts",
    "Decisions",
    "Matching",
    "MentionTable",
    "Metric",
    "MetricSpec",
    "PreparedKey",
    "Scale",
    "Significance",
    "compare",
    "counts_of",
    "get_metric",
    "score",
    "significance",
]
