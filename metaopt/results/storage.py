"""Store each search as `search.json`, and load an experiment's output folder."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from metaopt._utils.files import write_text
from metaopt.errors import UserError, notify
from metaopt.metrics import Comparison, Scale
from metaopt.results.diagnosis import diagnose
from metaopt.results.files import (
    FIX,
    FORMAT,
    RESULTS,
    SEARCH,
    read,
    read_results_file,
    read_search_file,
)
from metaopt.results.study import StoredSearch, StoredTrial, Study, overfitting_warning
from metaopt.search import Problem, Result, Trial
from metaopt.search.result import flat_scores
from metaopt.search.trial import KINDS, split_numbers


def store_search(result: Result, problem: Problem, method: str, folder: Path) -> None:
    metric, assessment = problem.metric, result.assessment
    is_tested = result.test is not None and not math.isnan(result.test.score)

    def counts(comparison: Comparison | None) -> list[list[float]] | None:
        return metric.counts(comparison).tolist() if comparison and is_tested else None

    content = {
        "format": FORMAT,
        "method": method,
        "problem": problem.describe(),
        "start": dict(problem.space.complete({})),
        "varied": _varied_groups(result.trials),
        "trials": [
            _trial_entry(trial, splits, with_features=method == "random")
            for trial, splits in zip(result.trials, split_numbers(result.trials), strict=True)
        ],
        "tables": {name: [dict(row) for row in rows] for name, rows in result.tables.items()},
        "test_counts": counts(result.test.comparison if result.test else None),
        "baseline_counts": counts(assessment.baseline if assessment else None),
        "diagnosis": diagnose(assessment.unseen, metric) if assessment else {},
        "columns": dict(result.model.reader.columns_report),
        "test_rows": _test_rows(result),
        "classifier": result.model.describe(),
        "importances": dict(result.importances),
        "ended_by_budget": result.ended_by_budget,
    }
    write_text(folder / SEARCH, json.dumps(content, default=str) + "\n")


def amend_search(folder: Path, changes: Mapping[str, Any]) -> None:
    write_text(folder / SEARCH, json.dumps({**read(folder / SEARCH), **changes}) + "\n")


def load_study(folder: Path) -> Study:
    """Load an output folder. Only JSON is read: no data, no model and none of the user's code."""
    if not (folder / RESULTS).is_file():
        raise UserError(
            f"{folder}: holds no {RESULTS}. Give the output folder of `metaopt run`, such as "
            "results/NAME."
        )
    results = read_results_file(folder)
    try:
        race = {"is_raced": results["settings"]["validation"]["racing"]}
        searches = [_load_search(folder, entry | race, results) for entry in results["results"]]
    except (KeyError, TypeError) as error:
        raise UserError(f"{folder}: its results are incomplete ({error!r}). {FIX}") from error
    if not searches:
        raise UserError(f"{folder}: holds no finished search. {FIX}")
    return Study(results, searches)


def read_results(folder: str | os.PathLike[str], *, by_fold: bool = False) -> pd.DataFrame:
    """Read the results of `metaopt run` into a data frame.

    Parameters
    ----------
    folder : str or path
        The output folder of the run.
    by_fold : bool, default False
        Give each outer fold its own row. By default, outer folds are pooled into one row.

    Returns
    -------
    pandas.DataFrame
        One row for each search or combined resolver. The columns are ``learner``, ``strategy``,
        ``seed``, ``trials`` and ``seconds``; ``score_KIND`` for each kind of score, as a fraction
        or a positive loss;
        ``optimistic``, which names the scores computed on data that was used to choose the winner;
        test scores such as ``test/muc_f1``; and ``dataset``, ``fold`` and ``folder`` if they apply.

    Raises
    ------
    UserError
        If the folder does not hold readable results. An unfinished run only gives a warning.
    """
    root = Path(folder).expanduser().absolute()
    study = load_study(root)
    if not study.is_finished:
        notify(f"{folder}: the run has not finished, so results are missing. Run it again.")
    parts = study.results, study.results["combined"]
    is_pooled = not by_fold and study.searches[0].fold is not None
    entries = [entry for part in parts for entry in part["pooled" if is_pooled else "results"]]
    kinds = [kind for kind in (*KINDS, "test") if any(kind in each["scores"] for each in entries)]
    return pd.DataFrame([_row(entry, kinds, root) for entry in entries])


def _test_rows(result: Result) -> int | None:
    decisions = result.test.comparison.decisions if result.test else None
    return None if decisions is None else len(decisions.labels)


def _trial_entry(trial: Trial, splits: int, with_features: bool) -> dict[str, Any]:
    values = trial.candidate.values.items()
    return {
        "digest": trial.digest,
        "scored_on": trial.scored_on,
        "splits": splits,
        "score": None if trial.error else trial.value,
        "elapsed": trial.elapsed,
        "values": {k: v for k, v in values if with_features or not k.startswith("features.")},
    }


def _varied_groups(trials: Sequence[Trial]) -> list[str]:
    first = trials[0].candidate.values.items()
    names = {name for trial in trials for name, _ in trial.candidate.values.items() ^ first}
    return sorted({name.partition(".")[0] for name in names})


def _load_search(folder: Path, entry: dict[str, Any], results: dict[str, Any]) -> StoredSearch:
    scale = Scale(**results["scale"])
    stored: dict[str, Any] = {"front": []} | entry
    stored |= read_search_file(folder, entry, results["settings"].get("budget", {}))
    stored["overfitting"] = overfitting_warning(entry, scale)
    stored["trials"] = [
        StoredTrial(**trial | {"score": trial["score"] and scale.value(trial["score"])})
        for trial in stored["trials"]
    ]
    stored["baseline"] = entry["baseline"] and _with_scores(entry["baseline"], scale)
    stored = _with_scores(stored, scale)
    return StoredSearch(**{field.name: stored[field.name] for field in fields(StoredSearch)})


def _with_scores(entry: dict[str, Any], scale: Scale) -> dict[str, Any]:
    """Turn an entry's values into scores, of which the higher is the better."""
    scores = {kind: scale.value(value) for kind, value in entry["scores"].items()}
    if expected := entry["expected"]:
        ends = sorted(scale.value(expected[key]) for key in ("low", "score", "high"))
        expected = expected | dict(zip(("low", "score", "high"), ends, strict=True))
    return entry | {"scores": scores, "expected": expected}


def _row(entry: Mapping[str, Any], kinds: list[str], root: Path) -> dict[str, Any]:
    names = ("dataset", "learner", "strategy", "seed", "fold", "trials", "seconds")
    return {
        **{name: entry[name] for name in names if entry.get(name) is not None},
        **{f"score_{kind}": entry["scores"].get(kind) for kind in kinds},
        "optimistic": " ".join(f"score_{kind}" for kind in kinds if kind in entry["chosen_by"]),
        **flat_scores(entry["test"] or {}),
        **({"folder": str(root / entry["folder"])} if "folder" in entry else {}),
    }
