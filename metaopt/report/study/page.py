"""The HTML page."""

from html import escape
from pathlib import Path

from metaopt.corpus.storage import write_text
from metaopt.report.closing import closing_table
from metaopt.report.study.storage import load_study


def write_report(folder: Path) -> Path:
    results = load_study(folder).results
    page = folder.absolute() / "report.html"
    head = f'<!doctype html><meta charset="utf-8"><title>{escape(results["name"])}</title>'
    write_text(page, f"{head}<pre>{escape(closing_table(results))}</pre>\n")
    return page
