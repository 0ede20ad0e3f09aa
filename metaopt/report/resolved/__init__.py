"""Resolved documents, as JSON for programs and as a page for people."""

from metaopt.report.resolved.offsets import to_json
from metaopt.report.resolved.page import to_html

__all__ = ["to_html", "to_json"]
