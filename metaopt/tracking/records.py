"""Describe a search and its trials as MLflow runs, in plain values that can be saved as JSON.

The outbox stores the dataclasses' fields by name, so they must not be renamed.
"""

import platform
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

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
MODEL = "model"  # the folder among a search's files
USUAL_EXPERIMENT = "metaopt"
_FINALISTS, _OTHERS = 5, 4
_SIZES = ("documents", "items", "pairs", "rows", "classes")
_LIBRARIES = ("numpy", "numba", "scikit-learn", "optuna", "deap")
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

    @property
    def points(self) -> list[Point]:
        return [(key, value, self.ended or 0, 0) for key, value in self.metrics.items()]

    def tags_under(self, parent_id: str | None) -> dict[str, str]:
        return self.tags | {KEY: self.key} | ({PARENT: parent_id} if parent_id else {})


class Destination(NamedTuple):
    """Where runs go: the experiment with this ID or else this name, and the run to nest under."""

    experiment: str
    experiment_id: str | None = None
    parent: str | None = None


class DataRecord(NamedTuple):
    """The data that a search trains and validates on."""

    name: str
    digest: str
    sizes: dict[str, int]


@dataclass
class SearchRecord:
    destination: Destination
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
        params, experiment = self.run.params, self.destination.experiment
        usual = params.get("task", "data") if experiment == USUAL_EXPERIMENT else experiment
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


def reviewed(result: Result) -> set[Trial]:
    """The winner, the trials in its model, its best rivals, and a few down to the worst.

    A chart of good trials alone would not show which settings make the difference.
    """
    rivals = (trial for trial in result.trials if trial.on == result.best.on and not trial.error)
    ranked = sorted(rivals, key=lambda trial: -trial.score)
    others = (ranked[(len(ranked) - 1) * part // _OTHERS] for part in range(1, _OTHERS + 1))
    return {result.best, *(trial for trial, _ in result.members), *ranked[:_FINALISTS], *others}


def trial_run(
    search: RunRecord, number: int, trial: Trial, ended: float, start: Trial
) -> RunRecord:
    """`start` is the first trial with a score on the same splits."""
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
        run.metrics["gain"] = trial.score - start.score
        further = list(trial.scores.items())[1:]
        run.metrics |= _valid_keys({f"objective_{name}": value for name, value in further})
    run.metrics |= {"trial": number, "seconds": trial.seconds}
    return run


def score_metrics(
    scores: Mapping[str, float], expected: Mapping[str, float] | None, test: Mapping[str, Any]
) -> dict[str, float]:
    metrics = {f"score_{kind}": score for kind, score in scores.items()}
    if expected:
        metrics["expected"] = expected["score"]
        metrics |= {f"expected_{end}": expected[end] for end in ("low", "high")}
    return _valid_keys(metrics | flat_scores(test))


def add_result(run: RunRecord, result: Result) -> None:
    test = result.test
    metrics = score_metrics(
        {**result.scores, **({"test": test.score} if test else {})},
        asdict(result.expected) if result.expected else None,
        test.scores if test else {},
    )
    notes = {
        "why_no_expected": result.why_no_expected,
        "warnings": "\n".join(result.warnings),
        "division": result.division,
    }
    run.tags |= {name: note[:5000] for name, note in notes.items() if note}
    if result.model.members:
        run.tags["members"] = ", ".join(_member(result, *each) for each in result.members)
    history = [(trial.digest, trial.score) for trial in result.trials]
    logging = run.tags["child_runs"], run.tags.get("why_no_model")
    run.tags["result"] = digest(result.best.digest, history, metrics, *logging, *result.warnings)
    run.metrics = metrics | {"trials": len(result.trials), "seconds": result.seconds}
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
