"""What the report needs of each search, kept as `search.json` in the search's folder."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from metaopt._utils.files import write_text
from metaopt.errors import UserError, notify
from metaopt.metrics import Counts
from metaopt.report.closing import overfitting_warning
from metaopt.report.study.model import StoredSearch, StoredTrial, Study
from metaopt.search import Problem, Result, Trial
from metaopt.search.result import flat_scores
from metaopt.search.trial import KINDS, split_numbers

FORMAT = 1  # of search.json and results.json alike
RESULTS, _SEARCH = "results.json", "search.json"
_MEND = "Run the experiment again with the same --out: finished trials are not repeated."


def store_search(result: Result, problem: Problem, method: str, folder: Path) -> None:
    counts = result.test and problem.metric.counts(result.test.comparison).tolist()
    content = {
        "format": FORMAT,
        "method": method,
        "problem": problem.describe(),
        "start": dict(problem.space.complete({})),
        "varied": _varied(result.trials),
        "trials": [
            _stored(trial, splits, with_values=method == "random")
            for trial, splits in zip(result.trials, split_numbers(result.trials), strict=True)
        ],
        "tables": {name: [dict(row) for row in rows] for name, rows in result.tables.items()},
        "test_counts": counts,
        "classifier": result.model.describe(),
    }
    write_text(folder / _SEARCH, json.dumps(content, default=str) + "\n")


def replace_counts(folder: Path, counts: Counts) -> None:
    content = _read(folder / _SEARCH) | {"test_counts": counts.tolist()}
    write_text(folder / _SEARCH, json.dumps(content) + "\n")


def load_study(folder: Path) -> Study:
    """Reads JSON and nothing else: no data, no model and none of the user's code."""
    if not (folder / RESULTS).is_file():
        raise UserError(
            f"{folder}: holds no {RESULTS}. Give the output folder of `metaopt run`, such as "
            "results/NAME."
        )
    results = _read(folder / RESULTS)
    try:
        for entry in (*results["results"], *results.get("pooled", ())):
            if "train" in entry["chosen_by"] and "folds" in entry["scores"]:  # once left unsaid
                entry["chosen_by"] = sorted({*entry["chosen_by"], "folds"})
        race = {"is_raced": results["settings"]["validation"]["racing"]}
        searches = [_search(folder, entry | race) for entry in results["results"]]
    except (KeyError, TypeError) as error:
        raise UserError(f"{folder}: its results are incomplete ({error!r}). {_MEND}") from error
    if not searches:
        raise UserError(f"{folder}: holds no finished search. {_MEND}")
    return Study(results, searches)


def _stored(trial: Trial, splits: int, with_values: bool) -> dict[str, Any]:
    return {
        "digest": trial.digest,
        "scored_on": trial.scored_on,
        "splits": splits,
        "score": None if trial.error else trial.score,
        "elapsed": trial.elapsed,
        "values": dict(trial.candidate.values) if with_values else None,
    }


def _varied(trials: Sequence[Trial]) -> list[str]:
    first = trials[0].candidate.values.items()
    names = {name for trial in trials for name, _ in trial.candidate.values.items() ^ first}
    return sorted({name.partition(".")[0] for name in names})


def _search(folder: Path, entry: dict[str, Any]) -> StoredSearch:
    stored: dict[str, Any] = (
        {"crossing_share": 0.0} | entry | _read(folder / entry["folder"] / _SEARCH)
    )
    stored["overfitting"] = overfitting_warning(entry)
    stored["trials"] = [StoredTrial(**trial) for trial in stored["trials"]]
    return StoredSearch(**{field.name: stored[field.name] for field in fields(StoredSearch)})


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}. {_MEND}") from error
    except ValueError as error:
        raise UserError(f"{path}: is no valid JSON: {error}. {_MEND}") from error
    if not isinstance(content, dict) or "format" not in content:
        raise UserError(f"{path}: was not written by `metaopt run`. Give that command's folder.")
    if content["format"] != FORMAT:
        raise UserError(
            f"{path}: has format {content['format']!r}, and this metaopt reads format {FORMAT}. "
            "Use the version that wrote it."
        )
    return content


# MERGED: An experiment's results as a data frame.


def read_results(folder: str | os.PathLike[str], *, by_fold: bool = False) -> pd.DataFrame:
    """The results in the output folder of `metaopt run`, with a row for each search.

    Outer folds are pooled into one row, unless `by_fold`. Each kind of score has its own column.
    """
    root = Path(folder).expanduser().absolute()
    study = load_study(root)
    if not study.is_finished:
        notify(f"{folder}: the run has not finished, so results are missing. Run it again.")
    parts = [part for part in (study.results, study.results.get("combined")) if part]
    is_pooled = not by_fold and study.searches[0].fold is not None
    entries = [entry for part in parts for entry in part["pooled" if is_pooled else "results"]]
    kinds = [kind for kind in (*KINDS, "test") if any(kind in each["scores"] for each in entries)]
    return pd.DataFrame([_row(entry, kinds, root) for entry in entries])


def _row(entry: Mapping[str, Any], kinds: list[str], root: Path) -> dict[str, Any]:
    names = ("dataset", "learner", "strategy", "seed", "fold", "trials", "seconds")
    return {
        **{name: entry[name] for name in names if entry.get(name) is not None},
        **{f"score_{kind}": entry["scores"].get(kind) for kind in kinds},
        "optimistic": " ".join(f"score_{kind}" for kind in kinds if kind in entry["chosen_by"]),
        **flat_scores(entry["test"] or {}),
        **({"folder": str(root / entry["folder"])} if "folder" in entry else {}),
    }
