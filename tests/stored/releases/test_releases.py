"""What each release stored opens whole in this one, and the code of its manual still runs."""

import json
import os
import pickle
import re
import runpy
import subprocess
import sys
import tarfile
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.experiment import load_experiment
from metaopt.report.study.page import write_report
from metaopt.resolvers.named import file_of
from tests.searching import quietly
from tests.test_docs import OFFLINE_PIP, file_name

pytestmark = pytest.mark.slow

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder / "stored"


@pytest.fixture
def expected(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    return json.loads(Path("expected.json").read_text())


def test_table_models_predict_what_they_did(expected):
    for name, (classes, probabilities) in expected["models"].items():
        model = metaopt.load_model(f"{name}.metaopt", trust=name != "classes")
        assert model.predict("test.csv").tolist() == classes, name
        np.testing.assert_allclose(model.predict_proba("test.csv"), probabilities, atol=1e-9)
    for name, numbers in expected.get("numbers", {}).items():
        predicted = metaopt.load_model(f"{name}.metaopt").predict("raw.csv")
        np.testing.assert_allclose(predicted, numbers, atol=1e-5)


def test_a_coreference_blend_scores_what_it_did(expected):
    model = metaopt.load_model("coreference.metaopt")
    scores = model.evaluate(metaopt.read_corpus("documents.conllu"))
    assert len(model.members) > 1
    for name in expected["coreference"].keys() - {"signature"}:
        assert scores[name] == pytest.approx(expected["coreference"][name]), name


def test_pickled_searches_predict_what_they_did(expected):
    X = pd.read_csv("test.csv")[["x", "n"]].to_numpy()
    for name, predictions in expected["searches"].items():
        search = pickle.loads(Path(f"{name}.pickle").read_bytes())
        assert search.predict(X).tolist() == pytest.approx(predictions)
        assert repr(search.result_) and search.result_.to_frame().size


@pytest.mark.parametrize("study", ["blend", "nested"])
def test_results_keep_their_scores_and_give_a_report(expected, study):
    stored = json.loads(Path(study, "results.json").read_text())
    frame = metaopt.read_results(study, by_fold=True)
    assert frame["score_test"].tolist() == [each["scores"]["test"] for each in stored["results"]]
    assert ("mmst" in set(frame["strategy"])) == (study == "nested" and stored["format"] > 2)
    assert write_report(Path(study)).stat().st_size
    if study == "blend":
        (entry,) = stored["results"]
        model = metaopt.load_model(Path(study, entry["folder"], "model.metaopt"))
        assert model.evaluate("test.csv")["fbeta"] == pytest.approx(entry["test"]["fbeta"])


def blocks(page, language):
    text = page.read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.M)


@pytest.fixture
def manual(unpacked, tmp_path, monkeypatch):
    """Its pages, less those that are still the same, whose code `test_docs.py` runs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    root, today = unpacked / "manual", Path(__file__).parents[3]

    def is_unchanged(page):
        own = today / page.relative_to(root)
        return own.exists() and blocks(own, r"\w+") == blocks(page, r"\w+")

    return {
        page.relative_to(root).with_suffix("").as_posix(): page
        for page in sorted(root.rglob("*.md"))
        if not is_unchanged(page)
    }


def test_the_manuals_python_runs(manual, sample, tmp_path):
    if not find_spec("en_core_web_sm"):
        pytest.skip("needs en_core_web_sm")
    task = metaopt.Coreference(sample[0][:4], "predicted", annotate="en_core_web_sm")
    quietly(metaopt.Problem(task, "c45"), "soon").model.save(file_of("en"))
    for name, page in manual.items():
        if name not in ("docs/tutorial", "docs/extending") and (code := blocks(page, "python")):
            os.chdir(tempfile.mkdtemp(dir=tmp_path))
            Path("page.py").write_text("\n".join(code))
            runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("name", ["tutorial", "extending"])
def test_the_manuals_commands_run(manual, tmp_path, name):
    if not (page := manual.get(f"docs/{name}")):
        pytest.skip("test_docs.py runs the same code")
    for block in filter(file_name, blocks(page, "(?:python|toml)")):
        (file := tmp_path / file_name(block)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(block)
    (tmp_path / "page.py").write_text(
        "\n".join(b for b in blocks(page, "python") if not file_name(b))
    )
    script = [OFFLINE_PIP, *blocks(page, "sh"), "python page.py" * (name == "tutorial")]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "capture_output": True}
    done = subprocess.run(["bash", "-ec", "\n".join(script)], text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manuals_toml_is_valid(manual):
    for page in manual.values():
        for block in blocks(page, "toml"):
            if not file_name(block):
                data = "" if re.search(r"^\[data\]", block, re.M) else '[data]\ntrain = "a"\n'
                Path("block.toml").write_text(block + data)
                load_experiment(Path("block.toml"))
