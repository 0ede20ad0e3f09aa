"""Look after an output folder: keep another experiment's results, and follow a move."""

import json
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from metaopt._utils.files import write_text
from metaopt.errors import UserError, notify
from metaopt.experiment.schema import ExperimentFile
from metaopt.report.study.storage import RESULTS

EARLIER = "earlier"
_GROWING = ("seeds", "learners", "strategies", "data.datasets")
_FREE = ("budget.max_trials", "budget.max_seconds", "cluster", "tracking")  # these lose no trial


def write_results(folder: Path, content: dict[str, Any]) -> None:
    """Write `results.json`, with paths that lead into this folder."""
    for entry in _entries(content):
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
    if not all(Path(entry["model"]).parent.parent == folder for entry in _entries(content)):
        write_results(folder, content)


def keep_earlier_results(out: Path, file: ExperimentFile, data: Mapping[str, str]) -> None:
    """Set the folder's results aside, unless this experiment repeats or extends them."""
    if not (out / RESULTS).is_file():
        return
    try:
        content = json.loads((out / RESULTS).read_bytes())
        changes = list(_changes(content["settings"], file))
        if not changes and not content.get("data", {}).items() <= data.items():
            changes = ["the content of the data"]
        folders = [Path(entry["folder"]).name for entry in _entries(content)]
        cause = f"another experiment (it differs in {', '.join(changes)})"
    except (ValueError, KeyError, TypeError, AttributeError):
        content, changes, folders, cause = None, ["all"], [], "something else"
    if not changes:
        return
    kept = next(path for n in count(1) if not (path := out / EARLIER / str(n)).exists())
    try:
        kept.mkdir(parents=True)
        for name in filter(lambda name: name and (out / name).is_dir(), folders):
            # The journals stay, for the searches that both experiments have.
            shutil.copytree(
                out / name, kept / name, ignore=shutil.ignore_patterns(".*", "journal-*")
            )
        for name in ("report", "report.html", RESULTS):
            if (out / name).exists():
                (out / name).rename(kept / name)
    except OSError as error:
        raise UserError(
            f"{out} holds the results of {cause}, which cannot be set aside: {error}. Choose "
            "another output folder."
        ) from error
    if content is not None:
        write_results(kept, content)
    notify(f"{out} held the results of {cause}. They are now in {kept}.")


def _changes(before: dict[str, Any], file: ExperimentFile) -> Iterator[str]:
    """A key that an earlier release lacked counts only if it is not at its default."""

    def flat(settings: Mapping[str, Any]) -> dict[str, Any]:
        plain = json.loads(json.dumps(settings, default=str))
        tables = {key: own if isinstance(own, dict) else {"": own} for key, own in plain.items()}
        return {f"{a}.{b}".rstrip("."): v for a, own in tables.items() for b, v in own.items()}

    old, new = flat(before), flat(file.model_dump(exclude_none=True))
    for key in old | flat(file.model_dump(exclude_defaults=True)):
        if key in _GROWING and all(each in new.get(key, ()) for each in old.get(key, ())):
            continue
        if old.get(key) != new.get(key) and not key.startswith(_FREE):
            yield key


def _entries(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*content["results"], *content.get("combined", {}).get("results", ())]
