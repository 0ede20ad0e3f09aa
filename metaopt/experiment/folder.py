"""Look after an output folder: keep another experiment's results."""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from metaopt.errors import UserError, notify
from metaopt.experiment.schema import ExperimentFile
from metaopt.results.files import RESULTS, entries, read, read_results_file, write_results

EARLIER = "earlier"
_GROWING = ("seeds", "learners", "strategies", "data.datasets")
_FREE = ("baseline", "cluster", "tracking")
_LIMITS = ("budget.max_trials", "budget.max_seconds")  # a larger one only extends the searches


def keep_earlier_results(out: Path, file: ExperimentFile, data: Mapping[str, str]) -> None:
    """Set the folder's results aside, unless this experiment repeats or extends them."""
    outputs = [name for name in ("report", "report.html", RESULTS) if (out / name).exists()]
    if not outputs:
        return
    try:
        content, before = read(out / RESULTS), read_results_file(out)
        changes = ["the version of metaopt"]  # under which the same file had other defaults
        if "written_in" not in before:
            changes = list(_changes(before["settings"], file))
        if not changes and not before["data"].items() <= data.items():
            changes = ["the content of the data"]
        folders = [Path(entry["folder"]).name for entry in entries(content)]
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
        for name in outputs:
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
    def flat(settings: Mapping[str, Any]) -> dict[str, Any]:
        plain = json.loads(json.dumps(settings, default=str))
        tables = {key: own if isinstance(own, dict) else {"": own} for key, own in plain.items()}
        return {f"{a}.{b}".rstrip("."): v for a, own in tables.items() for b, v in own.items()}

    old, new = flat(before), flat(file.model_dump(exclude_none=True))
    for key in old | new:
        if key in _GROWING and all(each in new.get(key, ()) for each in old.get(key, ())):
            continue
        if key in _LIMITS and new.get(key, math.inf) >= old.get(key, math.inf):
            continue
        if old.get(key) != new.get(key) and not key.startswith(_FREE):
            yield key
