"""Parse raw text and tokenised documents with spaCy, which is imported only when it is needed."""

from metaopt.coreference.annotation.corpus import annotate
from metaopt.coreference.annotation.pipelines import (
    Pipeline,
    default_pipeline,
    pipeline_language,
    pipeline_name,
)
from metaopt.coreference.annotation.relations import warn_unless_universal
from metaopt.coreference.annotation.text import parse_text, reuse_parse

__all__ = [
    "Pipeline",
    "annotate",
    "default_pipeline",
    "parse_text",
    "pipeline_language",
    "pipeline_name",
    "reuse_parse",
    "warn_unless_universal",
]
