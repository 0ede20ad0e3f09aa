"""`cv_results_`, in the form that scikit-learn's searches give it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from metaopt.search import Trial
from metaopt.searchcv.data import decision_rule
from metaopt.searchcv.problem import EstimatorProblem


def cv_results(problem: EstimatorProblem, trials: Sequence[Trial]) -> dict[str, Any]:
    """A row for each trial. All of them were scored on the splits of `cv`."""
    results: dict[str, Any] = {}

    def add(name: str, table: Any) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = table.mean(axis=1), table.std(axis=1)

    seconds = np.array([_seconds(problem, trial) for trial in trials])
    add("fit_time", seconds[..., 0])
    add("score_time", seconds[..., 1])
    params = [problem.learner.params(trial.candidate.values) for trial in trials]
    for name in dict.fromkeys(name for each in params for name in each):
        results[f"param_{name}"] = _masked(params, name)
    results["params"] = params

    metric = problem.metric
    counts = np.full((metric.width, len(trials), len(problem.cv)), math.nan)
    for row, trial in enumerate(trials):
        if trial.counts.size:  # a trial that racing dropped has only its first splits
            counts[:, row, : len(trial.counts)] = trial.counts.T
    sides = ["test", "train"] if metric.with_training else ["test"]
    names = [f"{side}_{key}" for side in sides for key in metric.keys or ["score"]]
    for name, table in zip(names, counts[1:], strict=True):
        results |= {f"split{place}_{name}": column for place, column in enumerate(table.T)}
        add(name, table)
        if name.startswith("test_"):
            means = np.nan_to_num(results[f"mean_{name}"], nan=-math.inf, neginf=-math.inf)
            results[f"rank_{name}"] = rankdata(-means, method="min").astype(np.int32)
    return results | _other_choices(problem, trials)


def _seconds(problem: EstimatorProblem, trial: Trial) -> list[tuple[float, float]]:
    """Of a trial from the journal or another machine, only the total is known."""
    unknown = trial.seconds / len(trial.on), math.nan
    return [
        problem.settings.seconds.get((trial.candidate.fit_digest, s.digest), unknown)
        for s in trial.on
    ]


def _masked(params: Sequence[dict[str, Any]], name: str) -> Any:
    given = {row: each[name] for row, each in enumerate(params) if name in each}
    is_numeric = all(isinstance(value, int | float) for value in given.values())
    dtype = np.array([*given.values()]).dtype if is_numeric else object
    column = np.ma.MaskedArray(np.empty(len(params), dtype), mask=True)
    for row, value in given.items():
        column[row] = value
    return column


def _other_choices(problem: EstimatorProblem, trials: Sequence[Trial]) -> dict[str, list[Any]]:
    """What a trial chose beside the estimator's parameters, if any trial did."""
    classes, candidates = len(problem.task.class_shares), [each.candidate for each in trials]
    rules = [decision_rule(each.values, classes) for each in candidates]
    features = [each.values.group("features") for each in candidates]
    columns: dict[str, tuple[list[Any], Any]] = {
        "threshold": ([each["threshold"] for each in rules], 0.5),
        "offsets": ([each["offsets"] for each in rules], None),
        "rule": ([each["rule"] for each in rules], None),
        "dropped_columns": ([[k for k, used in each.items() if not used] for each in features], []),
        "negatives": ([each.values.get("sampling.negatives", 1.0) for each in candidates], 1.0),
        "weight_steps": ([" > ".join(map(repr, each.steps)) for each in candidates], ""),
    }
    return {name: own for name, (own, usual) in columns.items() if any(v != usual for v in own)}
