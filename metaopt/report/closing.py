"""The table that ends a run."""

import textwrap
from collections.abc import Mapping
from typing import Any

from metaopt._utils.formatting import percent, text_table
from metaopt.search.trial import KINDS


def closing_table(results: Mapping[str, Any]) -> str:
    """From the content of `results.json`."""
    parts = (results, results["combined"]) if "combined" in results else (results,)
    entries = [entry for part in parts for entry in part["pooled"] or part["results"]]
    datasets = ["dataset"] if any(entry.get("dataset") for entry in entries) else []
    kinds = [kind for kind in (*KINDS, "test") if any(kind in entry["scores"] for entry in entries)]
    headings = [
        *("Data set" for _ in datasets),
        "Learner",
        "Strategy",
        "Seed",
        "Trials",
        "Seconds",
        *(f"{kind.title()} " for kind in kinds),
    ]
    rows = [
        [
            *(entry[key] for key in datasets),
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
        f"{results['name']}: {results['metric']}{beta} in percent{_judged(results)}",
        "",
        text_table(headings, rows, left=2 + len(datasets)),
        "",
    ]
    if any("*" in cell for row in rows for cell in row[-len(kinds) :]):
        lines.append("* Optimistic: the winner was chosen on the data behind this score.")
    if shares := [e["crossing_share"] for e in results["results"] if e.get("crossing_share")]:
        lines.append(
            f"Folds leave out the {sum(shares) / len(shares):.0%} of pairs that cross them, all "
            "non-matches, so they flatter precision."
        )
    if results["pooled"]:
        lines.append("Test is pooled over the outer folds; the other scores are their means.")
    warnings = filter(None, map(overfitting_warning, results["results"]))
    lines += [textwrap.fill(each, width=100, break_on_hyphens=False) for each in warnings]
    return "\n".join(lines)


def _judged(results: Mapping[str, Any]) -> str:
    task, metric = results["settings"]["data"].get("task"), results["settings"]["metric"]
    match = "" if task in ("table", "pairs") else f", {metric['match']} match"
    return "" if task == "table" else f"{match}, singletons: {metric['singletons']}"


def _mark(entry: Mapping[str, Any], kind: str) -> str:
    return "*" if kind in entry["chosen_by"] else " "


# MERGED: The warning that a search gained on its training data alone.


def overfitting_warning(entry: Mapping[str, Any]) -> str | None:
    """Where a search raised the training score, and not the score on folds or dev."""
    before, after = entry.get("start_scores", {}), entry["scores"]
    kinds = before.keys() & after.keys()
    held_out = next((kind for kind in ("dev", "folds") if kind in kinds), None)
    if held_out is None or "train" not in kinds:
        return None
    if after["train"] <= before["train"] or after[held_out] > before[held_out]:
        return None
    where = f"{entry['dataset']}, " if entry.get("dataset") else ""
    where += f"seed {entry['seed']}" + ("" if entry["fold"] is None else f", fold {entry['fold']}")
    train, unseen = (f"{percent(before[k])} to {percent(after[k])}" for k in ("train", held_out))
    return (
        f"Warning: {entry['strategy']} overfits {entry['learner']} ({where}). "
        f"The training score rose from {train}, but the score on {held_out} went from {unseen}. "
        'Use the strategy mmst-links, or give mmst the setting ranking = "held-out".'
    )
