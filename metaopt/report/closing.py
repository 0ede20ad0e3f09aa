"""Format the table of scores, and the warnings, that are printed at the end of a run."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from metaopt._utils.formatting import text_table
from metaopt.metrics import Scale
from metaopt.results.study import by_title, grouped, overfitting_warning
from metaopt.search.trial import KINDS
from metaopt.tasks.linking import RULES

Entry = Mapping[str, Any]  # of results.json


def closing_table(results: Mapping[str, Any]) -> str:
    """Format the content of `results.json` as text."""
    parts, scale = (results, results["combined"]), Scale(**results["scale"])
    entries = [entry for part in parts for entry in part["pooled"] or part["results"]]
    entries = list(_with_baselines(entries, by_title(results, "strategies")))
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
            str(entry.get("trials", "")),
            f"{entry['seconds']:.1f}" if "seconds" in entry else "",
            *(scale.format(entry["scores"].get(kind)) + _star(entry, kind) for kind in kinds),
            *[_expected(entry, scale)] * estimates,
        ]
        for entry in entries
    ]
    settings = results["settings"]["metric"]
    beta = "" if settings["beta"] == 1 else f" at β = {settings['beta']:g}"
    lines = [
        f"{results['name']}: {scale.heading(results['metric'] + beta)}{_matching_note(results)}",
        "",
        text_table(headings, rows, left=2 + len(datasets)),
        "",
    ]
    if any(_star(e, kind) == "*" for e in entries for kind in kinds):
        lines.append("* Optimistic: this score uses the data on which the winner was chosen.")
    if estimates:
        lines.append(
            "Expected: on similar unseen data, less the search's luck, with all training data."
        )
    chances = [entry["expected"].get("chance") for entry in entries if entry.get("expected")]
    if chances := [chance for chance in chances if chance is not None]:
        lines.append(
            f"The constraint holds on as much new data with a chance of {min(chances):.0%}."
        )
    lines += dict.fromkeys(each["division"] for each in results["results"] if each["division"])
    if results["pooled"]:
        lines.append(
            "That is within each outer fold. Over those, test scores are pooled, other scores are "
            "means,\nand trials and seconds are totals."
        )
    reasons = filter(None, (entry.get("why_no_expected") for entry in entries))
    lines += [f"No expected score: {reason}." for reason in dict.fromkeys(reasons)]
    warnings = filter(None, (overfitting_warning(each, scale) for each in results["results"]))
    lines += [textwrap.fill(each, width=100, break_on_hyphens=False) for each in warnings]
    if verdict := results.get("verdict"):
        verdict += " (by the test scores)." if "test" in kinds else "."
        lines += ["", textwrap.fill(verdict, width=100, break_on_hyphens=False)]
    return "\n".join(lines)


def _with_baselines(entries: Sequence[Entry], strategies: Mapping[str, Entry]) -> Iterator[Entry]:
    """End each data set and seed with its baseline. No learner has a part in it, so it comes once.

    If the strategy `rules` was run, that is the baseline.
    """
    for own in grouped(entries, lambda entry: (entry["dataset"], entry["seed"])).values():
        rules = [entry for entry in own if strategies[entry["strategy"]]["name"] == RULES]
        yield from (entry for entry in own if entry not in rules)
        names = {"dataset": own[0]["dataset"], "seed": own[0]["seed"], "strategy": "(baseline)"}
        if rules:
            yield {**rules[0], **names, "learner": rules[0]["strategy"]}
        elif (baseline := own[0].get("baseline")) and (baseline["scores"] or baseline["expected"]):
            yield {**baseline, **names, "learner": baseline["name"], "chosen_by": []}


def _matching_note(results: Mapping[str, Any]) -> str:
    task, metric = results["settings"]["data"].get("task"), results["settings"]["metric"]
    match = "" if task in ("table", "pairs") else f", {metric['match']} match"
    return "" if task == "table" else f"{match}, singletons: {metric['singletons']}"


def _expected(entry: Entry, scale: Scale) -> str:
    if not (expected := entry.get("expected")):
        return ""
    ends = map(scale.format, sorted([expected["low"], expected["high"]], reverse=scale.factor < 0))
    return f"{scale.format(expected['score'])} ({' to '.join(ends)})"


def _star(entry: Entry, kind: str) -> str:
    return "*" if kind in entry["chosen_by"] and kind in entry["scores"] else " "
