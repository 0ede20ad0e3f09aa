"""What one search did, as files for its output folder and for MLflow."""

import json
from pathlib import Path

from metaopt.corpus.storage import write_text
from metaopt.report.reweighting import write_reweighting
from metaopt.report.tables import write_csv
from metaopt.search import Result, Trial
from metaopt.search.trial import trial_rows


def write_search_files(result: Result, folder: Path) -> None:
    write_best(result.best, folder)
    write_csv(folder / "trials.csv", trial_rows(result.trials))
    for name, rows in result.tables.items():
        write_csv(folder / "tables" / f"{name}.csv", rows)
    write_reweighting(result, folder)
    if description := result.model.describe():
        write_text(folder / "classifier.txt", description + "\n")


def write_best(best: Trial, folder: Path) -> None:
    content = {
        "score": best.score,
        "scored_on": best.scored_on,
        "values": dict(best.candidate.values),
        "steps": [repr(step) for step in best.candidate.steps],
    }
    write_text(folder / "best.json", json.dumps(content, indent=2, default=repr) + "\n")
