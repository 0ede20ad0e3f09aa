"""The table that ends a run."""

from collections.abc import Mapping
from typing import Any

from metaopt.tabular import percent, text_table

_KINDS = {"train": "Train", "holdout": "Holdout", "folds": "Folds", "dev": "Dev", "test": "Test"}


def closing_table(results: Mapping[str, Any]) -> str:
    """From the content of `results.json`."""
    entries = results["pooled"] or results["results"]
    kinds = [kind for kind in _KINDS if any(kind in entry["scores"] for entry in entries)]
    headings = [
        "Learner",
        "Strategy",
        "Seed",
        "Trials",
        "Seconds",
        *(_KINDS[k] + " " for k in kinds),
    ]
    rows = [
        [
            entry["learner"],
            entry["strategy"],
            str(entry["seed"]),
            str(entry["trials"]),
            f"{entry['seconds']:.1f}",
            *(percent(entry["scores"].get(kind)) + _mark(entry, kind) for kind in kinds),
        ]
        for entry in entries
    ]
    settings = results["settings"]["metric"]
    beta = "" if settings["beta"] == 1 else f" at β = {settings['beta']:g}"
    lines = [
        f"{results['name']}: {results['metric']}{beta} in percent, {settings['match']} match, "
        f"singletons: {settings['singletons']}",
        "",
        text_table(headings, rows, left=2),
        "",
    ]
    if any("*" in cell for row in rows for cell in row[5:]):
        lines.append("* The search chose its winner by this score, so it is optimistic.")
    if results["pooled"]:
        lines.append("Test is pooled over the outer folds; the other scores are their means.")
    return "\n".join(lines)


def _mark(entry: Mapping[str, Any], kind: str) -> str:
    return "*" if kind == entry["scored_on"] and entry["trials"] > entry.get("folds", 1) else " "
