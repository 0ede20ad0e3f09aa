import csv

import pytest

from metaopt import read_results
from metaopt.experiment import load_experiment, run_experiment

pytestmark = pytest.mark.slow

TABLE = """
learners = ["c45", "memory"]
strategies = ["default"]
data = {task = "table", train = "rows.csv", label = "class"}
metric = "fbeta"
validation = {folds = 2, outer_folds = 3}
"""


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
def test_the_report_pools_outer_folds_as_the_results_do(tmp_path, monkeypatch):
    """The class with one row is missing from the training data of one outer fold."""
    rows = [f"{n % 7},{n % 5},{'abc'[n % 7 // 3]}" for n in range(60)]
    (tmp_path / "rows.csv").write_text("\n".join(["x,y,class", *rows, "9,9,rare"]))
    (tmp_path / "table.toml").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    results = run_experiment(load_experiment(tmp_path / "table.toml"), tmp_path / "out", jobs=1)
    with (tmp_path / "out/report/scores.csv").open() as file:
        shown = [float(row["Test"]) / 100 for row in csv.DictReader(file)]
    pooled = [entry["scores"]["test"] for entry in results["pooled"]]
    assert shown == pytest.approx(pooled, abs=1e-6)
    (test,) = results["significance"][0]["tests"]
    assert abs(test["difference"]) == pytest.approx(abs(pooled[0] - pooled[1]))
    assert read_results(tmp_path / "out")["score_test"].tolist() == pooled
    assert read_results(tmp_path / "out", by_fold=True)["fold"].tolist() == [0, 0, 1, 1, 2, 2]
