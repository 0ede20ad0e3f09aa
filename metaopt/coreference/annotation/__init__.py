"""Parse raw text and tokenised documents with spaCy, which is imported only when it is needed."""

from metaopt.coreference.annotation.corpus import annotate
from metaopt.coreference.annotation.pipelines import default_pipeline, pipeline_language
from metaopt.coreference.annotation.relations import warn_unless_universal
from metaopt.coreference.annotation.text import parse_text

__all__ = [
    "annotate",
    "default_pipeline",
    "parse_text",
    "pipeline_language",
    "warn_unless_universal",
]
