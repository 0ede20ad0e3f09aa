"""What one search did, as files for its output folder and for MLflow."""

import json
from pathlib import Path

from metaopt.report.files import Files, csv_file, replace_files
from metaopt.report.reweighting import reweighting_files
from metaopt.search import Listener, Result, Trial
from metaopt.search.trial import trial_rows

BEST = "best.json"


class SearchFiles(Listener):
    """Makes the files once, since figures are slow to draw. Later listeners find them here."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.files: Files = {}

    def finished(self, result: Result) -> None:
        self.files = {
            BEST: best_file(result.best),
            "trials.csv": csv_file(trial_rows(result.trials)),
            **{f"tables/{name}.csv": csv_file(rows) for name, rows in result.tables.items()},
            **reweighting_files(result),
        }
        if description := result.model.describe():
            self.files["classifier.txt"] = f"{description}\n".encode()
        if self._folder is not None:
            replace_files(self._folder, self.files)


def best_file(best: Trial) -> bytes:
    content = {
        "score": best.score,
        "scored_on": best.scored_on,
        "values": dict(best.candidate.values),
        "steps": [repr(step) for step in best.candidate.steps],
    }
    return (json.dumps(content, indent=2, default=repr) + "\n").encode()
