"""`metaopt fit` and `metaopt predict`."""

import json
import tomllib

import pandas as pd
import pytest

from tests.tasks.test_targets import houses

pytestmark = pytest.mark.slow


def test_a_file_becomes_a_model_a_report_and_an_experiment(cli, tmp_path):
    sold = pd.date_range("2020-01-01", periods=200).strftime("%d %b %Y")
    houses().assign(sold=sold, row_id=range(200)).to_csv(tmp_path / "houses.csv", index=False)
    houses(9, seed=1).assign(sold=sold[-9:]).to_csv(tmp_path / "new.csv", index=False)
    assert '--label "row_id"' in cli("fit", "houses.csv").stderr
    assert not (tmp_path / "results").exists()

    (folder := tmp_path / "results/houses").mkdir(parents=True)
    (folder / "experiment.toml").write_text("# mine")
    options = "--label price --metric mae --test new.csv --jobs 1 --set budget.max_trials=2"
    done = cli("fit", "houses.csv", *options.split())
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    for text in (
        "Left out as an identifier: row_id",
        "Expected",
        "sorted by 'sold'",
        "report.html",
    ):
        assert text in done.stdout
    assert (folder / "experiment.toml").read_text() == "# mine"
    assert tomllib.loads((folder / "experiment-2.toml").read_text())["budget"]["max_trials"] == 2

    again = cli("run", folder / "experiment-2.toml", "--jobs", "1", "--json")
    (result,) = json.loads(again.stdout)["results"]
    assert result["model"] in done.stdout and not (folder / "earlier").exists()
    assert cli("predict", result["model"], "new.csv", "--out", "prices.csv").returncode == 0
    errors = pd.read_csv(tmp_path / "prices.csv").price - houses(9, seed=1).price
    assert errors.abs().mean() == pytest.approx(result["scores"]["test"])
