"""What each release stored opens whole in this one. `make.py` writes the archives."""

import csv
import json
import tarfile
import warnings
from pathlib import Path

import pytest

import metaopt
from metaopt.experiment import load_experiment, run_experiment
from metaopt.report.study.page import write_report

pytestmark = pytest.mark.slow

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    """The release's results.json, with its files in the current folder."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "stored")
    return json.loads(Path("out/results.json").read_text())["results"]


def figures(scores):
    return {name: pytest.approx(each) for name, each in scores.items() if name != "signature"}


def exported_scores():
    with Path("out/report/scores.csv").open() as file:
        return list(csv.DictReader(file))


def test_models_give_the_scores_that_they_gave(stored):
    cases = [(f"out/{e['folder']}/model.metaopt", "test.csv", e["test"]) for e in stored]
    documents = metaopt.read_corpus("documents.conllu")
    for name, data in (("pairs", ("pairs.csv", "gold.csv")), ("coreference", documents)):
        cases.append((f"{name}.metaopt", data, json.loads(Path(f"{name}.json").read_text())))
    for path, data, expected in cases:
        scores = metaopt.load_model(path).evaluate(data)
        assert {name: scores[name] for name in figures(expected)} == figures(expected), path


def test_results_give_a_frame_and_a_report(stored):
    frame = metaopt.read_results("out")
    assert frame["strategy"].tolist() == [
        entry["strategy"].replace("mmst", "mmst-2010") for entry in stored
    ]
    for kind in ("train", "folds", "test"):
        assert frame[f"score_{kind}"].tolist() == [entry["scores"][kind] for entry in stored]
    assert frame["test/fbeta_f1"].tolist() == [entry["test"]["fbeta"]["f1"] for entry in stored]
    assert frame["optimistic"].tolist()[:3] == ["", "score_train score_folds", "score_folds"]
    assert all(Path(folder, "trials.csv").is_file() for folder in frame["folder"])
    write_report(Path("out"))
    shown = [float(row["Test"]) / 100 for row in exported_scores()]
    assert shown == pytest.approx(frame["score_test"].tolist(), abs=1e-6)


def test_a_rerun_keeps_the_results_of_the_published_mmst_apart(stored):
    before = metaopt.read_results("out")
    with warnings.catch_warnings(record=True, action="always") as caught:
        study = load_experiment(Path("study.toml"), ["learners=['c45']"])
        results = run_experiment(study, Path("out"), jobs=1)
    assert any("They are now in" in str(each.message) for each in caught)
    kept = metaopt.read_results("out/earlier/1")
    assert kept.drop(columns="folder").equals(before.drop(columns="folder"))
    default, mmst, _ = results["results"]
    (trial,) = json.loads(Path("out", default["folder"], "search.json").read_text())["trials"]
    assert trial["elapsed"] == stored[0]["seconds"]  # so its journal was resumed
    assert (mmst["strategy"], mmst["scored_on"]) == ("mmst", "folds")
