import json
import os
import shutil

import pytest

import metaopt
from metaopt.corpus import SAMPLE_FOLDER

pytestmark = pytest.mark.slow

STUDY = """
name = "study"
learners = ["c45"]
seeds = [0]

[data]
train = "data/train"
test = "data/test"

[metric]
name = "my_metrics:chain_ratio"

[budget]
max_trials = 3

[[strategies]]
name = "soon"

[[strategies]]
name = "mmst-2010"
label = "=MMST/2"
"""
METRIC = "def chain_ratio(key, response):\n    return min(len(key) / len(response), 1)\n"


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "a project"
    shutil.copytree(SAMPLE_FOLDER, folder / "data")
    (folder / "my_metrics.py").write_text(METRIC)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def test_the_demo_prints_a_table_and_logs_where_mlflow_looks(cli, tmp_path):
    done = cli("demo")
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("c45")]
    assert [row[1] for row in rows] == ["default", "mmst", "genetic", "optuna", "auto"]
    assert all(40 < float(cell.rstrip("*")) <= 100 for row in rows for cell in row[5:8])
    assert ["".join(row).count("*") for row in rows] == [0, 1, 1, 1, 1]
    assert all(float(row[7]) >= float(rows[0][7]) for row in rows)
    assert "warning" not in (done.stdout + done.stderr).lower()
    assert "best conll" in done.stderr and "model-labelled" in done.stderr
    assert (tmp_path / "mlflow.db").exists()


def test_json_results_match_the_files_that_they_name(cli, study, tmp_path):
    done = cli("run", study, "--json", "--out", "out", "--set", "data.mentions=predicted")
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    assert printed == json.loads((tmp_path / "out" / "results.json").read_text())
    soon, mmst = printed["results"]
    assert (soon["scored_on"], mmst["scored_on"], mmst["trials"]) == ("folds", "train", 3)
    assert soon["best"]["sampling.scheme"] == "soon" and soon["run_id"] != mmst["run_id"]

    key = metaopt.read_corpus(study.parent / "data" / "test")
    for result in (soon, mmst):
        rescored = metaopt.score(key, metaopt.read_corpus(result["response"]))
        assert rescored.items() <= result["test"].items()
        assert metaopt.load_model(result["model"]).evaluate(key)["conll"] == rescored["conll"]
        assert result["scores"]["test"] == result["test"]["chain_ratio"]["score"]


def test_outer_folds_test_each_document_once(cli, study):
    study.write_text(
        STUDY.replace('test = "data/test"', "").partition('[[strategies]]\nname = "mm')[0]
    )
    done = cli(
        "run", study, "--json", "--set", "validation.outer_folds=2", "--set", "metric.name=b3"
    )
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    response = metaopt.read_corpus([result["response"] for result in printed["results"]])
    pooled = metaopt.score(metaopt.read_corpus(study.parent / "data" / "train"), response)
    for metric in ("muc", "b3", "ceafe", "blanc", "lea"):
        assert printed["pooled"][0]["test"][metric] == pytest.approx(pooled[metric])


def test_a_chain_marks_every_score_that_it_chose_by(cli, study):
    chain = '[{name = "chain", steps = [{name = "random", trials = 2}, "mmst-2010"]}]'
    done = cli("run", study, "--set", f"strategies={chain}", "--set", "budget.max_trials=5")
    (row,) = (line.split() for line in done.stdout.splitlines() if line.startswith("c45"))
    assert [cell.endswith("*") for cell in row[5:8]] == [True, True, False]


def test_a_mistake_ends_with_status_2_before_any_work(cli, study, tmp_path):
    done = cli("run", study, "--set", "data.test=data/tests")
    assert done.returncode == 2 and "Traceback" not in done.stderr and not done.stdout
    assert "study.toml, at data.test" in done.stderr
    assert not (tmp_path / "mlflow.db").exists()


def test_list_shows_every_kind_of_part(cli):
    printed = cli("list").stdout
    assert cli("list").stdout == printed != cli("list", "metrics").stdout  # now from the cache
    for word in ("ripper", "loss_ratio", "beam_size = 6", "b3-all", "positional"):
        assert word in printed


NOISY = """
import ctypes, os, sys
from sklearn.neural_network import MLPClassifier

print("imported")

class Noisy(MLPClassifier):
    def fit(self, X, y):
        print("Python")
        print("past a redirection", file=sys.__stdout__)
        ctypes.CDLL(None).puts(b"buffered by C")
        os.system("echo a subprocess")
        return super().fit(X, y)
"""
LAYERS = """
strategies = [{name = "random", trials = 3}]
data = {task = "table", train = "rows.csv"}
start = {"learner.hidden_layer_sizes" = [3, 2]}
space = {"learner.hidden_layer_sizes" = [[2], [3, 2]], "learner.random_state" = ["none", 1]}
learners = [{name = "noisy:Noisy", max_iter = 3}]
"""


def test_json_is_alone_on_standard_output_whatever_a_learner_prints(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("x,class\n" + "1.5,a\n2.5,b\n3.5,b\n" * 9)
    (tmp_path / "noisy.py").write_text(NOISY)
    (tmp_path / "layers.toml").write_text(LAYERS)
    done = cli("run", "layers.toml", "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert result["best"]["learner.hidden_layer_sizes"] in ([2], [3, 2])
    assert all(text in done.stderr for text in ("past a", "buffered by C", "a subprocess"))


def test_output_that_is_not_utf_8_gets_escapes(cli):
    done = cli("list", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "\\u03b2" in done.stdout and "ripper" in done.stdout
