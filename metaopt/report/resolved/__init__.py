"""Export resolved documents as JSON or as an HTML page, and compare two responses' errors."""

from metaopt.report.resolved.offsets import to_json
from metaopt.report.resolved.page import to_html

__all__ = ["to_html", "to_json"]
