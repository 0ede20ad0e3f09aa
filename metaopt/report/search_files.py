"""Build the tables and figures of one search, for its output folder and for MLflow."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from metaopt.report.files import Files, Row, csv_file, replace_files
from metaopt.report.front import front_files
from metaopt.search import Listener, Result, Trial
from metaopt.search.result import Weights
from metaopt.search.selection import SHARED_GROUPS
from metaopt.search.trial import trial_rows

BEST, TRIALS = "best.json", "trials.csv"


class SearchFiles(Listener):
    """Builds the files once, because drawing is slow. Later listeners read them from `files`."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.files: Files = {}

    def finished(self, result: Result) -> None:
        self.files = {
            BEST: best_file(result.best, **selection_entry(result)),
            TRIALS: trials_file(result.trials),
            **{f"tables/{name}.csv": csv_file(rows) for name, rows in result.tables.items()},
            **_reweighting_files(result),
            **front_files(result),
        }
        if description := result.model.describe():
            self.files["classifier.txt"] = f"{description}\n".encode()
        if self._folder is not None:
            replace_files(self._folder, self.files)


def trials_file(trials: Sequence[Trial]) -> bytes:
    return csv_file(trial_rows(trials))


def selection_entry(result: Result) -> dict[str, Any]:
    """What the model is made of and is expected to score, as it is stored in JSON."""
    shared = {k: v for k, v in result.model.values.items() if k.startswith(SHARED_GROUPS)}
    members = [
        {
            "trial": result.trials.index(trial),
            "weight": weight,
            "values": {**trial.candidate.with_decoding({}).values, **shared},
            "steps": [repr(step) for step in trial.candidate.steps],
        }
        for trial, weight in result.members
    ]
    return {
        "expected": result.expected and asdict(result.expected),
        "why_no_expected": result.why_no_expected,
        "members": members,
    }


def best_file(best: Trial, **further: Any) -> bytes:
    content = {
        "score": best.value,
        "scored_on": best.scored_on,
        "values": dict(best.candidate.values),
        "steps": [repr(step) for step in best.candidate.steps],
    }
    return (json.dumps(content | further, indent=2, default=repr) + "\n").encode()


def _reweighting_files(result: Result) -> Files:
    """Return tables and figures of the instance weights, if the search tried any."""
    if result.weights is None:
        return {}
    from metaopt.report import reweighting_figures as draw
    from metaopt.report.plotting import as_png, figure_style

    before, after = result.weights
    shares: Row = {"before": before.positive_share, "after": after.positive_share}
    tables = {"weights": _weight_rows(after), "positive_share": [shares]}
    metric = result.model.metric.name if result.model.metric else "Score"
    scale = result.best.scales[0]
    with figure_style():
        figures = {"weights": as_png(draw.weights(before, after))}
        if states := draw.search_tree(result):
            tables["search_tree"] = [asdict(s) | {"score": scale.value(s.score)} for s in states]
            figures["search_tree"] = as_png(draw.tree(states, metric, scale))
        if curves := result.tables.get("mmst_tuning"):
            baselines = result.tables.get("mmst_baselines", ())
            figures["tuning"] = as_png(draw.tuning(curves, baselines, metric, scale))
    files = {f"tables/{name}.csv": csv_file(rows) for name, rows in tables.items()}
    return files | {f"figures/{name}.png": image for name, image in figures.items()}


def _weight_rows(weights: Weights) -> list[Row]:
    return [
        {"class": name, "weight": weight, "rows": rows}
        for name, side in asdict(weights).items()
        for weight, rows in side.items()
    ]
