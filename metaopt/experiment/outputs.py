"""Write an experiment's `results.json`, models, responses and report."""

import importlib
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from metaopt._utils.formatting import counted
from metaopt._utils.progress import track
from metaopt._version import __version__
from metaopt.coreference.np_types import NP_TYPES
from metaopt.errors import unknown_name
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.names import Names
from metaopt.experiment.pooling import Entry, OuterFold, OuterFoldPool
from metaopt.metrics import Metric, Scale
from metaopt.metrics.significance import standard_error
from metaopt.model import Model
from metaopt.optimization import fit_candidate
from metaopt.report.front import front_entries
from metaopt.report.model_file import MODEL_FILE
from metaopt.report.search_files import selection_entry
from metaopt.report.study.paired import paired_tests
from metaopt.resolvers.combined import CombinedModel
from metaopt.results.files import FORMAT, write_results
from metaopt.results.storage import amend_search, load_study, store_search
from metaopt.results.study import baseline_names
from metaopt.search import Problem, Result
from metaopt.search.expected import lead_error
from metaopt.search.plan import Plan
from metaopt.search.result import Tested
from metaopt.search.run import score_on_test
from metaopt.tracking.store import tracking_uri

_WRITE_PAUSE = 50  # times as long as the last write, since the file grows with each search


@dataclass(frozen=True)
class Finding:
    """What the experiment needs of a search whose files are written."""

    entry: Entry
    fold: OuterFold | None
    specialist: Result | None  # to combine with the other NP types
    scales: dict[str, Scale]  # of the metric, and then of the further objectives

    @property
    def summary(self) -> str:
        score = next(iter(self.scales.values())).format(self.entry["search_score"])
        trials = counted(self.entry["trials"], "trial")
        return f"{score} on {self.entry['scored_on']}, from {trials}"


def save_search(
    names: Names, plan: Plan, result: Result, out: Path, is_specialist: bool
) -> Finding:
    problem, model, fold = plan.problem, result.model, None
    store_search(result, problem, plan.strategy.name, out / names.folder)
    if result.test and names.fold is not None:
        scores = partial(model.reader.scores, further=[*model.objectives, problem.metric])
        baseline = result.assessment.baseline if result.assessment else None
        fold = OuterFold(result.test.comparison, baseline, scores, model.objectives)
    specialist = replace(result, test=None, assessment=None) if is_specialist else None
    scales = dict(zip(problem.objectives.names, problem.objectives.scales, strict=True))
    return Finding(_search_entry(names, result, problem, out), fold, specialist, scales)


def save_front_models(
    outcome: Finding, plan: Plan, result: Result, folder: Path, is_wanted: bool
) -> None:
    """Fit each trial of the front if that is wanted, and add the model's path to its entry."""
    for earlier in folder.glob("front/trial-*.metaopt"):
        earlier.unlink()
    for entry in track(outcome.entry["front"], "Fitting the front", "model") if is_wanted else ():
        model = fit_candidate(plan.problem, plan.seed, result.trials[entry["trial"]].candidate)
        entry["model"] = f"front/trial-{entry['trial']}.metaopt"
        model.save(folder / entry["model"])


class Results:
    """Collects the searches' results, in the experiment's order, for `results.json`."""

    def __init__(self, experiment: Experiment, out: Path, data: Mapping[str, str]) -> None:
        _check_baseline(experiment)
        self._experiment, self._out, self._data = experiment, out, data
        self._searches: list[Entry] = []
        self._combined: list[Entry] = []
        self._specialists: dict[Names, list[Result]] = defaultdict(list)
        folds = experiment.file.validation.outer_folds
        self._pool = OuterFoldPool(experiment.metric, folds)
        self._combined_pool = OuterFoldPool(experiment.metric, folds)
        self._significance: list[dict[str, Any]] | None = None
        self._scales: dict[str, Scale] = {}
        self._report: str | None = None
        self._verdict: str | None = None
        self._next_write = 0.0

    def add(self, names: Names, outcome: Finding) -> None:
        self._searches.append(outcome.entry)
        self._scales = outcome.scales
        if outcome.fold:
            for folder, changes in self._pool.add(names, outcome.entry, outcome.fold).items():
                amend_search(self._out / folder, changes)
        if time.monotonic() >= self._next_write:
            self.write()

    def combine(self, names: Names, specialist: Result, test: Any) -> None:
        """With the last of the NP types, add the resolver that combines their winners."""
        self._specialists[names].append(specialist)
        if len(self._specialists[names]) < len(NP_TYPES):
            return
        specialists = self._specialists.pop(names)
        metric, model = self._experiment.metric, CombinedModel(each.model for each in specialists)
        tested = None if test is None else score_on_test(test, model, metric)
        entry = _combined_entry(names, model, tested, specialists, metric, self._out)
        self._combined.append(entry)
        if tested:
            self._combined_pool.add(names, entry, OuterFold(tested.comparison, None, model.scores))

    def save(self) -> None:
        """Write what there is so far. An earlier run's file stays until there is something."""
        if self._searches:
            self.write()

    def prepare_to_finish(self) -> None:
        """Make the slow imports of `finish` while the last searches run."""
        importlib.import_module("metaopt.report.study.page")
        tracking_uri()

    def finish(self) -> dict[str, Any]:
        """Test the differences, and write the report."""
        from metaopt.report.study.page import write_report  # imports matplotlib
        from metaopt.report.study.sections import headline

        study, metric = load_study(self._out), self._experiment.metric
        self._significance = [paired_tests(each, metric) for each in study.datasets]
        tested = study.results | {"significance": self._significance}
        self._verdict = headline(replace(study, results=tested))
        self.write()
        self._report = str(write_report(self._out))
        return self.write()

    def write(self) -> dict[str, Any]:
        began = time.monotonic()
        content = {
            "format": FORMAT,
            "metaopt": __version__,
            "name": self._experiment.file.name,
            "metric": self._experiment.metric.name,
            "scale": asdict(self._experiment.metric.scale),
            "scales": {name: asdict(scale) for name, scale in self._scales.items()},
            "settings": self._experiment.file.model_dump(exclude_none=True),
            "data": self._data,
            "results": self._searches,
            "pooled": self._pool.pooled,
            "combined": {"results": self._combined, "pooled": self._combined_pool.pooled},
            "significance": self._significance,
            "verdict": self._verdict,
            "report": self._report,
        }
        write_results(self._out, content)
        self._next_write = began + _WRITE_PAUSE * (time.monotonic() - began)
        return content


def _check_baseline(experiment: Experiment) -> None:
    names = [
        name
        for learner in experiment.learners.values()
        for strategy in experiment.strategies_for(learner.name)
        for name in baseline_names(learner.name, strategy)
    ]
    if (chosen := experiment.file.baseline) is not None and chosen not in names:
        with located(experiment.path, "baseline"):
            raise unknown_name("system", chosen, dict.fromkeys(names))


def _search_entry(names: Names, result: Result, problem: Problem, out: Path) -> Entry:
    # A strategy's own holdout is not comparable with others, so report the shared validation.
    kinds = [kind for kind in (result.best.scored_on, "dev", "folds") if kind in result.scores]
    scored_on = next((kind for kind in kinds if kind != "holdout"), result.best.scored_on)
    return {
        **asdict(names),
        "trials": len(result.trials),
        "seconds": result.seconds,
        "search_score": result.scores[scored_on],
        "scored_on": scored_on,
        "chosen_by": list(result.optimistic),
        "scores": {**result.scores, **_test_score(result.test)},
        "warnings": list(result.warnings),
        "division": result.division,
        "start_scores": dict(result.start_scores),
        "best": dict(result.model.values),
        **selection_entry(result),
        "baseline": _baseline_entry(result, problem.metric),
        **({"front": front} if (front := front_entries(result)) else {}),
        "steps": [repr(step) for step in result.members[0][0].candidate.steps],
        **_save_model(result.model, result.test, out, names.folder),
        "run_id": result.run_id,
    }


def _baseline_entry(result: Result, metric: Metric) -> Entry | None:
    """Without test data, its score on validation is what to expect, since it chose nothing."""
    if (assessment := result.assessment) is None:
        return None
    counts = metric.counts(assessment.baseline)
    value = metric.value(counts.sum(axis=0))
    entry: Entry = {"name": assessment.baseline_name, "scores": {}, "test": None, "expected": None}
    if math.isnan(value):
        return entry
    if result.test:
        return entry | {"scores": {"test": value}, "test": result.model.scores(assessment.baseline)}
    margin = NormalDist().inv_cdf(0.95) * standard_error(metric, counts)
    low, high = (metric.scale.clip(value + side * margin) for side in (-1, 1))
    if result.expected:
        model = metric.counts(assessment.unseen)
        entry["lead_error"] = lead_error(metric, model, counts, result.expected)
    return entry | {"expected": {"score": value, "low": low, "high": high}}


def _combined_entry(
    names: Names,
    model: CombinedModel,
    test: Tested | None,
    specialists: Sequence[Result],
    metric: Metric,
    out: Path,
) -> Entry:
    """The specialists' rows partition the table, so counts on the same splits add up."""
    winners = [result.best for result in specialists]
    scores = _test_score(test)
    if all(winner.on == winners[0].on for winner in winners):
        totals = np.sum([result.totals for result in specialists], axis=0)
        scores = {winners[0].scored_on: metric.value(totals), **scores}
    return {
        **asdict(names),
        "trials": sum(len(result.trials) for result in specialists),
        "seconds": sum(result.seconds for result in specialists),
        "scored_on": winners[0].scored_on,
        "chosen_by": sorted({kind for result in specialists for kind in result.optimistic}),
        "scores": scores,
        "warnings": list(dict.fromkeys(w for each in specialists for w in each.warnings)),
        **_save_model(model, test, out, names.folder),
    }


def _test_score(test: Tested | None) -> dict[str, float]:
    """Leave out an undefined score, such as AUC on an outer fold of one class."""
    return {} if test is None or math.isnan(test.score) else {"test": test.score}


def _save_model(model: Model | CombinedModel, test: Tested | None, out: Path, folder: str) -> Entry:
    model.save(path := out / folder / MODEL_FILE)
    response = test and model.reader.write_response(test.response, out / folder / "response")
    return {
        "test": test and test.scores,
        "model": str(path),
        "response": response and str(response),
        "folder": folder,
    }
