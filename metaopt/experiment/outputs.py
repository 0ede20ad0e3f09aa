"""What an experiment leaves in its output folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from metaopt._utils.files import write_text
from metaopt._version import __version__
from metaopt.experiment import entries
from metaopt.experiment.entries import Entry
from metaopt.experiment.loading import Experiment
from metaopt.experiment.names import Names
from metaopt.experiment.pooling import Pool
from metaopt.model import CombinedModel
from metaopt.report.study.paired import paired_tests
from metaopt.report.study.storage import FORMAT, RESULTS, load_study, replace_counts, store_search
from metaopt.search import Problem, Result
from metaopt.search.run import tested_on
from metaopt.tracking.delivery import log_report


class Results:
    """`results.json`, which is whole after every search, each search's files, and the report."""

    def __init__(self, experiment: Experiment, out: Path) -> None:
        self._experiment, self._out = experiment, out
        self._searches: list[Entry] = []
        self._combined: list[Entry] = []
        self._pool = Pool(experiment.metric, experiment.file.validation.outer_folds)
        self._combined_pool = Pool(experiment.metric, experiment.file.validation.outer_folds)
        self._significance: list[dict[str, Any]] | None = None
        self._report: str | None = None

    def add(self, names: Names, result: Result, problem: Problem) -> None:
        method = self._experiment.strategies[names.strategy].name
        store_search(result, problem, method, self._out / names.folder)
        self._searches.append(entry := entries.of_search(names, result, problem, self._out))
        if result.test:
            shares = self._pool.add(names, entry, result.test.comparison, result.model.scores)
            for folder, counts in shares.items():  # alone, a fold that lacks a class has others
                replace_counts(self._out / folder, counts)
        self._write()

    def combine(self, names: Names, specialists: Sequence[Result], test: Any) -> None:
        """The winners for the three NP types as one resolver."""
        metric, model = self._experiment.metric, CombinedModel(each.model for each in specialists)
        tested = None if test is None else tested_on(test, model, metric)
        entry = entries.of_combined(names, model, tested, specialists, metric, self._out)
        self._combined.append(entry)
        if tested:
            self._combined_pool.add(names, entry, tested.comparison, model.scores)
        self._write()

    def finish(self) -> dict[str, Any]:
        """Test the differences, write the report, and log it."""
        from metaopt.report.study.page import write_report  # and with it matplotlib

        datasets = load_study(self._out).datasets
        self._significance = [paired_tests(each, self._experiment.metric) for each in datasets]
        self._write()
        self._report = str(write_report(self._out))
        content = self._write()
        last = [entry for entry in self._searches if entry["fold"] == self._searches[-1]["fold"]]
        log_report(self._report, [entry["run_id"] for entry in reversed(last)])
        return content

    def _write(self) -> dict[str, Any]:
        content = {
            "format": FORMAT,
            "metaopt": __version__,
            "name": self._experiment.file.name,
            "metric": self._experiment.metric.name,
            "settings": self._experiment.file.model_dump(exclude_none=True),
            "results": self._searches,
            "pooled": self._pool.pooled,
            "combined": {"results": self._combined, "pooled": self._combined_pool.pooled},
            "significance": self._significance,
            "report": self._report,
        }
        write_text(self._out / RESULTS, json.dumps(content, indent=2, default=str) + "\n")
        return content
