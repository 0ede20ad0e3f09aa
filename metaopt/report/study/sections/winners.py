"""Each winner's settings with its rules or tree, and what the experiment was."""

import json
from collections.abc import Iterator
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import Block, Listing
from metaopt.report.study.model import Dataset, StoredSearch

_MOST_LINES, _MOST_NAMES = 200, 8


def winners(dataset: Dataset) -> Iterator[Block]:
    """Those of the first round: picking the round would flatter."""
    chosen = [system.searches[0] for system in dataset.optimised.values()]
    for system in dataset.systems:
        search = system.searches[0]
        title = f"{system.title}, seed {search.seed}"
        title += "" if search.fold is None else f", outer fold {search.fold}"
        title += " (chosen by validation)" if search in chosen else ""
        yield Listing(title, _changes(search), _classifier(search), is_open=search in chosen)


def _changes(search: StoredSearch) -> str:
    changed = {
        k: v for k, v in search.best.items() if k not in search.start or search.start[k] != v
    }
    dropped = [
        k.partition(".")[2] for k, v in changed.items() if k.startswith("features.") and not v
    ]
    parts = [
        f"{name} = {f'{value:.3g}' if isinstance(value, float) else value}"
        for name, value in changed.items()
        if value or not name.startswith("features.")
    ]
    if len(dropped) > _MOST_NAMES:
        parts.append(f"without {len(dropped)} features (see {search.folder}/best.json)")
    elif dropped:
        parts.append(f"without {', '.join(dropped)}")
    parts += [f"{counted(len(search.steps), 'step')} of reweighting"] if search.steps else []
    text = f"Changed: {'; '.join(parts)}." if parts else "At its starting settings."
    for row in search.tables.get("mmst_tuned", ()):
        text += f" Tuning chose M = {row.get('beam_size')} and δ = {row.get('delta')}."
    return text


def _classifier(search: StoredSearch) -> str:
    lines = (search.classifier or "This learner has no rules or tree to show.").splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… all {len(lines):,} lines are in {search.folder}/classifier.txt"]
    return "\n".join(lines)


def problem(dataset: Dataset) -> Listing:
    """What all its searches share."""
    first, *others = (search.problem for search in dataset.searches)
    shared = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    text = "\n".join(f"{name}: {value}" for name, value in shared.items())
    title = "The problem" + (f": {dataset.name}" if dataset.name else "")
    return Listing(title, "Settings and digests that all its searches share.", text)


def settings(results: dict[str, Any]) -> Listing:
    text = json.dumps(results["settings"], indent=2, ensure_ascii=False)
    return Listing("The experiment file", "With its defaults and --set applied.", text)
