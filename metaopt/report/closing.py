"""Format the table of scores, and the warnings, that are printed at the end of a run."""

import textwrap
from collections.abc import Mapping
from typing import Any

from metaopt._utils.formatting import percent, text_table
from metaopt.search.trial import KINDS


def closing_table(results: Mapping[str, Any]) -> str:
    """Format the content of `results.json` as text."""
    parts = (results, results["combined"]) if "combined" in results else (results,)
    entries = [entry for part in parts for entry in part["pooled"] or part["results"]]
    datasets = ["dataset"] if any(entry.get("dataset") for entry in entries) else []
    kinds = [kind for kind in (*KINDS, "test") if any(kind in entry["scores"] for entry in entries)]
    estimates = any(entry.get("expected") for entry in entries)
    headings = [
        *("Data set" for _ in datasets),
        "Learner",
        "Strategy",
        "Seed",
        "Trials",
        "Seconds",
        *(f"{kind.title()} " for kind in kinds),
        *["Expected (90%)"] * estimates,
    ]
    rows = [
        [
            *(entry[key] for key in datasets),
            entry["learner"],
            entry["strategy"],
            str(entry["seed"]),
            str(entry["trials"]),
            f"{entry['seconds']:.1f}",
            *(percent(entry["scores"].get(kind)) + _star(entry, kind) for kind in kinds),
            *[_expected(entry)] * estimates,
        ]
        for entry in entries
    ]
    settings = results["settings"]["metric"]
    beta = "" if settings["beta"] == 1 else f" at β = {settings['beta']:g}"
    lines = [
        f"{results['name']}: {results['metric']}{beta} in percent{_matching_note(results)}",
        "",
        text_table(headings, rows, left=2 + len(datasets)),
        "",
    ]
    if any(_star(e, kind) == "*" for e in entries for kind in kinds if kind in e["scores"]):
        lines.append("* Optimistic: this score uses the data on which the winner was chosen.")
    if estimates:
        lines.append("Expected: the score on similar unseen data, corrected for the search.")
    reasons = filter(None, (entry.get("why_no_expected") for entry in entries))
    lines += [f"No expected score: {reason}." for reason in dict.fromkeys(reasons)]
    if shares := [e["crossing_share"] for e in results["results"] if e.get("crossing_share")]:
        lines.append(
            f"The folds omit the {sum(shares) / len(shares):.0%} of pairs whose items are in "
            "different folds. All are non-matches, so precision is overestimated."
        )
    if results["pooled"]:
        lines.append("Test scores are pooled over the outer folds; the other scores are means.")
    warnings = filter(None, map(overfitting_warning, results["results"]))
    lines += [textwrap.fill(each, width=100, break_on_hyphens=False) for each in warnings]
    return "\n".join(lines)


def _matching_note(results: Mapping[str, Any]) -> str:
    task, metric = results["settings"]["data"].get("task"), results["settings"]["metric"]
    match = "" if task in ("table", "pairs") else f", {metric['match']} match"
    return "" if task == "table" else f"{match}, singletons: {metric['singletons']}"


def _expected(entry: Mapping[str, Any]) -> str:
    if not (expected := entry.get("expected")):
        return ""
    ends = (f"{100 * expected[end]:.1f}" for end in ("low", "high"))
    return f"{percent(expected['score'])} ({' to '.join(ends)})"


def _star(entry: Mapping[str, Any], kind: str) -> str:
    return "*" if kind in entry["chosen_by"] else " "


def overfitting_warning(entry: Mapping[str, Any]) -> str | None:
    """Return a warning if the search raised the training score but not the validation score."""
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
    advice = 'give mmst the setting ranking = "held-out".'
    has_links = "best" not in entry or "decoding.decoder" in entry["best"]  # a table has none
    advice = f"Use the strategy mmst-links, or {advice}" if has_links else advice.capitalize()
    return (
        f"Warning: {entry['strategy']} overfits {entry['learner']} ({where}). "
        f"The training score rose from {train}, but the score on {held_out} went from {unseen}. "
        f"{advice}"
    )
