"""What MLflow is told about a search, as plain values that can wait on disk."""

import platform
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TypeVar

from metaopt._utils.digests import digest
from metaopt._version import __version__
from metaopt.search import Result, Trial
from metaopt.search.plan import Plan
from metaopt.search.result import flat_scores
from metaopt.space import Candidate

T = TypeVar("T")

KEY, PARENT = "metaopt.key", "mlflow.parentRunId"
_LIBRARIES = ("numpy", "numba", "scikit-learn", "lightgbm", "optuna", "deap")


@dataclass
class RunRecord:
    """One MLflow run. `key` finds it again, so that sending it twice makes no second run."""

    key: str
    name: str
    status: str = "RUNNING"
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, float] = field(default_factory=dict)  # a trial's points on its search's
    started: float = field(default_factory=time.time)
    ended: float | None = None

    def tags_under(self, parent_id: str | None) -> dict[str, str]:
        return self.tags | {KEY: self.key} | ({PARENT: parent_id} if parent_id else {})


@dataclass
class SearchRecord:
    experiment: str
    run: RunRecord
    trials: list[RunRecord] = field(default_factory=list)


def milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


def search_run(plan: Plan, key: str, name: str) -> RunRecord:
    """Whatever a resumed search may change is a tag, since MLflow's parameters are final."""
    params = {_DIGESTS.get(name, name): value for name, value in plan.identity.items()}
    params |= {f"strategy.{name}": str(value) for name, value in plan.strategy.settings().items()}
    tags = {f"version.{library}": version(library) for library in _LIBRARIES}
    tags |= {"version.metaopt": __version__, "version.python": platform.python_version()}
    tags |= {f"budget.{name}": str(limit) for name, limit in vars(plan.budget).items() if limit}
    # The comparison view plots the first parameters that differ, and these would say nothing.
    tags |= {name: params.pop(name) for name in _OF_THE_PARTS if name in params}
    return RunRecord(key, name, params=_legal(params), tags=tags | {"kind": "search"})


_OF_THE_PARTS = ("digest.learner", "digest.space", "digest.strategy", "digest.own_code")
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


def trial_run(search: RunRecord, number: int, trial: Trial, best: Trial | None) -> RunRecord:
    shared = {name: search.params[name] for name in ("learner", "strategy", "metric", "seed")}
    run = RunRecord(
        key=trial.digest,
        name=f"trial {number} of {search.name}",
        params=_legal(shared | _described(trial.candidate)),
        tags={"kind": "trial", "scored_on": trial.scored_on},
        started=time.time() - trial.seconds,
        ended=time.time(),
    )
    # The order matters: the comparison view plots the metric that was logged first.
    if best is not None:
        run.curves[f"best_so_far_{best.scored_on}"] = best.score
    if trial.error:
        run.status, run.tags["error"] = "FAILED", trial.error[:4000]
    else:
        run.status, run.metrics[f"score_{trial.scored_on}"] = "FINISHED", trial.score
        run.curves[f"trial_{trial.scored_on}"] = trial.score
    run.metrics |= {"trial": number, "seconds": trial.seconds}
    return run


def add_result(run: RunRecord, result: Result) -> None:
    metrics = {f"score_{kind}": score for kind, score in result.scores.items()}
    if result.test:
        metrics["score_test"] = result.test.score
        metrics |= flat_scores(result.test.scores)
    course = [(trial.digest, trial.score) for trial in result.trials]
    run.tags["result"] = digest(result.best.digest, course, metrics)
    run.metrics = _legal(metrics) | {"trials": len(result.trials), "seconds": result.seconds}
    if result.optimistic:
        run.tags["optimistic"] = " ".join(f"score_{kind}" for kind in result.optimistic)
    add_best(run, result.best)


def add_best(run: RunRecord, best: Trial) -> None:
    run.tags |= _legal({f"best.{name}": v for name, v in _described(best.candidate).items()})
    run.tags["scored_on"] = best.scored_on
    run.metrics.setdefault(f"score_{best.scored_on}", best.score)


def _described(candidate: Candidate) -> dict[str, str]:
    """The features as two entries: a column for each would drown the rest in the UI."""
    features = candidate.values.group("features")
    values = {k: str(v) for k, v in candidate.values.items() if not k.startswith("features.")}
    values["features.count"] = str(sum(map(bool, features.values())))
    values["features.dropped"] = " ".join(k for k, used in features.items() if not used) or "none"
    if steps := candidate.steps:
        values |= {"weights.depth": str(len(steps)), "weights.steps": " > ".join(map(repr, steps))}
    return {name: value[:5000] for name, value in values.items()}


def _legal(entries: Mapping[str, T]) -> dict[str, T]:
    """MLflow refuses a key with other characters, and its whole batch with it."""
    return {re.sub(r"[^\w ./-]|\.\.|//", "_", key)[:250]: value for key, value in entries.items()}
