"""What an experiment leaves in its output folder."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from metaopt import __version__
from metaopt.corpus.storage import write_text
from metaopt.experiment.loading import Experiment
from metaopt.metrics import Comparison
from metaopt.report.study.paired import paired_tests
from metaopt.report.study.storage import FORMAT, RESULTS, load_study, replace_counts, store_search
from metaopt.search import Problem, Result
from metaopt.search.splits import Splits
from metaopt.tracking.report_upload import log_report


class Results:
    """`results.json`, which is whole after every search, each search's files, and the report."""

    def __init__(self, experiment: Experiment, out: Path) -> None:
        self._experiment, self._out = experiment, out
        self._entries: list[dict[str, Any]] = []
        self._pooled: list[dict[str, Any]] = []
        self._folds: dict[tuple[Any, ...], list[Comparison]] = defaultdict(list)
        self._significance: list[dict[str, Any]] | None = None
        self._report: str | None = None

    def add(
        self,
        result: Result,
        folder: Path,
        problem: Problem,
        strategy: str,
        seed: int,
        fold: int | None,
        dataset: str | None = None,
    ) -> None:
        learner = problem.learner.name
        names = {"dataset": dataset, "learner": learner, "strategy": strategy, "seed": seed}
        store_search(result, problem, self._experiment.strategies[strategy].name, folder)
        # A score on a strategy's own holdout compares with nothing: report the shared validation.
        kinds = [kind for kind in (result.best.scored_on, "dev", "folds") if kind in result.scores]
        scored_on = next((kind for kind in kinds if kind != "holdout"), result.best.scored_on)
        test = result.test
        self._entries.append(
            {
                **names,
                "fold": fold,
                "trials": len(result.trials),
                "seconds": result.seconds,
                "search_score": result.scores[scored_on],
                "scored_on": scored_on,
                "chosen_by": list(result.optimistic),
                "scores": {**result.scores, **({"test": test.score} if test else {})},
                "start_scores": dict(result.start_scores),
                "best": dict(result.best.candidate.values),
                **_fold_facts(problem, seed),
                "steps": [repr(step) for step in result.best.candidate.steps],
                "test": test and test.scores,
                **_write_files(result, folder),
                "folder": folder.relative_to(self._out).as_posix(),
                "run_id": result.run_id,
            }
        )
        if test and fold is not None:
            self._folds[tuple(names.values())].append(test.comparison)
            if fold + 1 == self._experiment.file.validation.outer_folds:
                self._pool(names, result)
        self._write()

    def finish(self) -> dict[str, Any]:
        """Test the differences, write the report, and log it."""
        from metaopt.report.study.page import write_report  # and with it matplotlib

        datasets = load_study(self._out).datasets
        self._significance = [paired_tests(each, self._experiment.metric) for each in datasets]
        self._write()
        self._report = str(write_report(self._out))
        content = self._write()
        last = [entry for entry in self._entries if entry["fold"] == self._entries[-1]["fold"]]
        log_report(self._report, [entry["run_id"] for entry in reversed(last)])
        return content

    def _pool(self, names: dict[str, Any], last: Result) -> None:
        """Score the responses of all outer folds as one corpus."""
        parts, metric = self._folds.pop(tuple(names.values())), self._experiment.metric
        comparison = Comparison.joined(parts)
        counts = metric.counts(comparison)
        entries = [entry for entry in self._entries if names.items() <= entry.items()]
        if metric.per_document:  # alone, a fold that lacks a class has other columns
            ends = np.cumsum([part.n_groups for part in parts])
            for entry, own in zip(entries, np.split(counts, ends[:-1]), strict=True):
                replace_counts(self._out / entry["folder"], own)
        kinds = set.intersection(*(set(entry["scores"]) for entry in entries))
        means = {kind: fmean(entry["scores"][kind] for entry in entries) for kind in sorted(kinds)}
        self._pooled.append(
            {
                **names,
                "folds": len(entries),
                "trials": sum(entry["trials"] for entry in entries),
                "seconds": sum(entry["seconds"] for entry in entries),
                "scored_on": entries[0]["scored_on"],
                "chosen_by": sorted({kind for entry in entries for kind in entry["chosen_by"]}),
                "scores": means | {"test": metric.score(counts.sum(axis=0))},
                "test": last.model.scores(comparison),
            }
        )

    def _write(self) -> dict[str, Any]:
        content = {
            "format": FORMAT,
            "metaopt": __version__,
            "name": self._experiment.file.name,
            "metric": self._experiment.metric.name,
            "settings": self._experiment.file.model_dump(exclude_none=True),
            "results": self._entries,
            "pooled": self._pooled,
            "significance": self._significance,
            "report": self._report,
        }
        write_text(self._out / RESULTS, json.dumps(content, indent=2, default=str) + "\n")
        return content


def _fold_facts(problem: Problem, seed: int) -> dict[str, float]:
    splits = Splits(problem.task, problem.folds, seed)
    has_folds = splits.can_validate and not problem.task.dev
    return problem.task.fold_facts(splits.held_out) if has_folds else {}


def _write_files(result: Result, folder: Path) -> dict[str, str | None]:
    model, response = folder / "model.metaopt", None
    result.model.save(model)
    if result.test:
        response = result.model.reader.write_response(result.test.response, folder / "response")
    return {"model": str(model), "response": str(response) if response else None}
