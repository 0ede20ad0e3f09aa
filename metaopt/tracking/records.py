"""Describe a search and its trials as MLflow runs, in plain values that can be saved as JSON.

The outbox stores the dataclasses' fields by name, so they must not be renamed.
"""

import platform
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from heapq import nlargest
from importlib.metadata import version
from typing import NamedTuple, TypeVar

from metaopt._utils.digests import digest
from metaopt._version import __version__
from metaopt.learners.choice import NAME
from metaopt.search import Result, Trial
from metaopt.search.plan import Plan
from metaopt.search.result import flat_scores
from metaopt.space import Candidate

T = TypeVar("T")
Point = tuple[str, float, float, int]  # a metric's key, value, time and step
KEY, PARENT = "metaopt.key", "mlflow.parentRunId"
MODEL = "model"  # the folder among a search's files, and the name of its logged model
_FINALISTS = 5
_SIZES = ("documents", "items", "pairs", "rows", "classes")
_LIBRARIES = ("numpy", "numba", "scikit-learn", "lightgbm", "optuna", "deap")
_DIGEST_TAGS = ("digest.learner", "digest.space", "digest.strategy", "digest.own_code")
_DIGESTS = {
    "data": "digest.data",
    "features": "digest.features",
    "space": "digest.space",
    "metaopt_code": "digest.metaopt",
    "own_code": "digest.own_code",
    "libraries": "digest.libraries",
    "learner_settings": "digest.learner",
    "metric_settings": "digest.metric",
    "strategy_settings": "digest.strategy",
}


@dataclass
class RunRecord:
    """One MLflow run. `key` identifies it, so that sending it twice creates no duplicate."""

    key: str
    name: str
    status: str = "RUNNING"
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    started: float = field(default_factory=time.time)
    ended: float | None = None

    def tags_under(self, parent_id: str | None) -> dict[str, str]:
        return self.tags | {KEY: self.key} | ({PARENT: parent_id} if parent_id else {})


class DataRecord(NamedTuple):
    """The data that a search trains and validates on."""

    name: str
    digest: str
    sizes: dict[str, int]


@dataclass
class SearchRecord:
    experiment: str
    run: RunRecord
    trials: list[RunRecord] = field(default_factory=list)  # those that get a child run
    curves: list[Point] = field(default_factory=list)  # over all trials

    @property
    def data(self) -> DataRecord | None:
        """Derived from the run, so that a search in an outbox of any format has it too."""
        params = self.run.params
        if "digest.data" not in params:  # a user's own task may give no digest
            return None
        # The digest of the data covers only the labels of a table.
        content = digest(params["digest.data"], params.get("digest.features"))[:8]
        sizes = {key: int(params[key]) for key in _SIZES if params.get(key, "").isdecimal()}
        # MLflow's filters cannot escape a quote.
        return DataRecord(self._data_name.replace("'", "_")[:250], content, sizes)

    @property
    def _data_name(self) -> str:
        """An experiment calls a search "[DATA SET ]LEARNER STRATEGY seed N[ fold N]"."""
        params = self.run.params
        usual = params.get("task", "data") if self.experiment == "metaopt" else self.experiment
        data_set, _, rest = f" {self.run.name}".partition(f" {params['learner']} ")
        _, seed, fold = rest.rpartition(f" seed {params['seed']}")
        return (data_set.strip() or usual) + fold if seed else usual


def milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


def search_run(plan: Plan, key: str, name: str, child_runs: str) -> RunRecord:
    """Settings that may change on resuming are tags, because MLflow cannot change a parameter."""
    params = {_DIGESTS.get(name, name): value for name, value in plan.identity.items()}
    params |= {f"strategy.{name}": str(value) for name, value in plan.strategy.settings().items()}
    tags = _versions() | {"child_runs": child_runs, "select": plan.selection}
    tags |= {f"budget.{name}": str(limit) for name, limit in vars(plan.budget).items() if limit}
    # The comparison view plots the first parameters that differ, and digests make useless axes.
    tags |= {name: params.pop(name) for name in _DIGEST_TAGS if name in params}
    return RunRecord(key, name, params=_valid_keys(params), tags=tags | {"kind": "search"})


def curve_points(number: int, trial: Trial, best: Trial | None, ended: float) -> list[Point]:
    # The order matters: the comparison view plots the metric that was logged first.
    scores = {} if best is None else {f"best_so_far_{best.scored_on}": best.value}
    if not trial.error:
        scores[f"trial_{trial.scored_on}"] = trial.value
    return [(key, score, ended - trial.seconds, number) for key, score in scores.items()]


def finalists(result: Result) -> set[Trial]:
    """The winner, the trials in its model, and the best few that were scored on the same splits."""
    rivals = (trial for trial in result.trials if trial.on == result.best.on and not trial.error)
    members = (trial for trial, _ in result.members)
    return {result.best, *members, *nlargest(_FINALISTS, rivals, key=lambda trial: trial.score)}


def trial_run(search: RunRecord, number: int, trial: Trial, ended: float) -> RunRecord:
    shared = {name: search.params[name] for name in ("learner", "strategy", "metric", "seed")}
    run = RunRecord(
        key=trial.digest,
        name=f"trial {number} of {search.name}",
        params=_valid_keys(shared | _candidate_params(trial.candidate)),
        tags={"kind": "trial", "scored_on": trial.scored_on},
        started=ended - trial.seconds,
        ended=ended,
    )
    if trial.error:
        run.status, run.tags["error"] = "FAILED", trial.error[:4000]
    else:
        run.status, run.metrics[f"score_{trial.scored_on}"] = "FINISHED", trial.value
        further = list(trial.scores.items())[1:]
        run.metrics |= _valid_keys({f"objective_{name}": value for name, value in further})
    run.metrics |= {"trial": number, "seconds": trial.seconds}
    return run


def add_result(run: RunRecord, result: Result) -> None:
    metrics = {f"score_{kind}": score for kind, score in result.scores.items()}
    if expected := result.expected:
        metrics |= {"expected": expected.score}
        metrics |= {"expected_low": expected.low, "expected_high": expected.high}
    else:
        run.tags["why_no_expected"] = str(result.why_no_expected)[:5000]
    if result.model.members:
        run.tags["members"] = ", ".join(_member(result, *each) for each in result.members)
    if result.test:
        metrics["score_test"] = result.test.score
        metrics |= flat_scores(result.test.scores)
    history = [(trial.digest, trial.score) for trial in result.trials]
    notes = run.tags["child_runs"], *result.warnings
    run.tags["result"] = digest(result.best.digest, history, metrics, *notes)
    if result.warnings:
        run.tags["warnings"] = "\n".join(result.warnings)[:5000]
    run.metrics = _valid_keys(metrics) | {"trials": len(result.trials), "seconds": result.seconds}
    if result.optimistic:
        run.tags["optimistic"] = " ".join(f"score_{kind}" for kind in result.optimistic)
    add_best(run, result.best)
    decoding = result.model.values.group("decoding")
    run.tags |= {f"best.decoding.{name}": str(value) for name, value in decoding.items()}


def add_best(run: RunRecord, best: Trial) -> None:
    run.tags |= _valid_keys(
        {f"best.{name}": v for name, v in _candidate_params(best.candidate).items()}
    )
    run.tags["scored_on"] = best.scored_on
    run.metrics.setdefault(f"score_{best.scored_on}", best.value)


def _member(result: Result, trial: Trial, weight: float) -> str:
    learner = trial.candidate.values.get(NAME, result.learner)
    return f"{weight:.0%} {learner} (trial {result.trials.index(trial)})"


@cache
def _versions() -> dict[str, str]:
    versions = {library: version(library) for library in _LIBRARIES}
    versions |= {"metaopt": __version__, "python": platform.python_version()}
    return {f"version.{name}": number for name, number in versions.items()}


def _candidate_params(candidate: Candidate) -> dict[str, str]:
    """Summarise the features in two entries, since a column for each would crowd the table."""
    features = candidate.values.group("features")
    values = {k: str(v) for k, v in candidate.values.items() if not k.startswith("features.")}
    values["features.count"] = str(sum(map(bool, features.values())))
    values["features.dropped"] = " ".join(k for k, used in features.items() if not used) or "none"
    if steps := candidate.steps:
        values |= {"weights.depth": str(len(steps)), "weights.steps": " > ".join(map(repr, steps))}
    return {name: value[:5000] for name, value in values.items()}


def _valid_keys(entries: Mapping[str, T]) -> dict[str, T]:
    """Replace the characters that MLflow rejects in keys. One bad key fails the whole batch."""
    return {re.sub(r"[^\w ./-]|\.\.|//", "_", key)[:250]: value for key, value in entries.items()}
