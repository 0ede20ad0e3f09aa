"""The formats of `results.json` and `search.json`. Earlier ones are upgraded as they are read."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

from metaopt._utils.files import write_text
from metaopt.errors import UserError
from metaopt.metrics.scale import NEGATED_LOSS, Scale

FORMAT = 3  # of both files
RESULTS, SEARCH = "results.json", "search.json"
FIX = "Run the experiment again with the same --out: finished trials are not repeated."

_PUBLISHED = {"mmst": "mmst-2010"}  # what a name meant up to format 2
_LACKING_IN_ENTRY: dict[str, Any] = {
    "expected": None,
    "why_no_expected": None,
    "members": [],
    "warnings": [],
    "start_scores": {},
    "division": "",
    "baseline": None,
}
_LACKING_IN_SEARCH: dict[str, Any] = {
    "importances": {},
    "test_rows": None,
    "baseline_counts": None,
    "diagnosis": {},
    "columns": {},
}


def read_results_file(folder: Path) -> dict[str, Any]:
    """Return the content in today's format. `written_in` has the format of the file."""
    content = read(folder / RESULTS)
    try:
        return content if content["format"] == FORMAT else _upgraded(content)
    except (KeyError, TypeError) as error:
        raise UserError(f"{folder}: its results are incomplete ({error!r}). {FIX}") from error


def read_search_file(
    folder: Path, entry: Mapping[str, Any], budget: Mapping[str, float]
) -> dict[str, Any]:
    """`entry` and `budget` are from `results.json`."""
    content = read(folder / entry["folder"] / SEARCH)
    if content["format"] == FORMAT:
        return content
    used = {"max_trials": len(content["trials"]), "max_seconds": entry["seconds"]}
    is_spent = any(amount >= budget.get(limit, math.inf) for limit, amount in used.items())
    lacking = _LACKING_IN_SEARCH | {"ended_by_budget": is_spent and len(content["trials"]) > 1}
    return lacking | content | {"method": _PUBLISHED.get(content["method"], content["method"])}


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    content = {"pooled": [], "combined": {"results": [], "pooled": []}, "data": {}} | content
    strategies = content["settings"]["strategies"]
    titles = {old: new for old, new in _PUBLISHED.items() if old in map(_unlabelled, strategies)}
    for strategy in strategies:
        strategy["name"] = _PUBLISHED.get(strategy["name"], strategy["name"])
    every = [e for part in (content, content["combined"]) for e in part["results"] + part["pooled"]]
    for entry in every:
        entry |= _LACKING_IN_ENTRY | entry
        if "train" in entry["chosen_by"] and "folds" in entry["scores"]:
            entry["chosen_by"] = sorted({*entry["chosen_by"], "folds"})
    for tests in content["significance"] or ():
        every += [
            *tests["scores"],
            *(t[side] for t in tests["tests"] for side in ("first", "second")),
        ]
    for each in every:
        each["strategy"] = titles.get(each["strategy"], each["strategy"])
    scores = [score for entry in content["results"] for score in entry["scores"].values()]
    highest = max(scores, default=0)
    scale = NEGATED_LOSS if highest < 0 else Scale(factor=100 if highest <= 1 else 1)
    upgrade = {"scale": asdict(scale), "scales": {}, "format": FORMAT}
    return content | upgrade | {"written_in": content["format"]}


def _unlabelled(strategy: Mapping[str, Any]) -> str | None:
    return None if strategy.get("label") else str(strategy["name"])


def read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}. {FIX}") from error
    except ValueError as error:
        raise UserError(f"{path}: is not valid JSON: {error}. {FIX}") from error
    if not isinstance(content, dict) or "format" not in content:
        raise UserError(f"{path}: was not written by `metaopt run`. Give that command's folder.")
    if content["format"] not in range(1, FORMAT + 1):
        raise UserError(
            f"{path}: has format {content['format']!r}, and this metaopt reads formats 1 to "
            f"{FORMAT}. Use the version that wrote it."
        )
    return content


def write_results(folder: Path, content: dict[str, Any]) -> None:
    """Write `results.json`, with paths that lead into this folder."""
    for entry in entries(content):
        for key in ("model", "response"):
            if entry.get(key):  # a Windows path splits at either separator
                entry[key] = str(folder / entry["folder"] / PureWindowsPath(entry[key]).name)
    if content.get("report"):
        content["report"] = str(folder / PureWindowsPath(content["report"]).name)
    write_text(folder / RESULTS, json.dumps(content, indent=2, default=str) + "\n")


def follow_move(folder: Path) -> None:
    """Update the paths in the `results.json` of a folder that was moved or copied."""
    content = json.loads((folder / RESULTS).read_bytes())
    folder = folder.absolute()
    if not all(Path(entry["model"]).parent.parent == folder for entry in entries(content)):
        write_results(folder, content)


def entries(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*content["results"], *content.get("combined", {}).get("results", ())]
