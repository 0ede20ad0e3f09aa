"""What a user's program stored with each release opens whole in this one, and resumes."""

import importlib
import json
import pickle
import shutil
import sqlite3
import tarfile
import warnings
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest

import metaopt
from metaopt.search.journal import read_records
from tests.versions import are_same

pytestmark = pytest.mark.slow

RETRAINED = ("boosting", "logistic")  # they now fit otherwise
OTHER_TRIALS = ("mmst-links", "sklearn-one-hot", "sklearn-pipeline")  # tuned, or with a new space

HERE = Path(__file__).parent
with pytest.MonkeyPatch.context() as patch:  # stored files know the module by this name
    patch.syspath_prepend(HERE)
    program = importlib.import_module("program")


@pytest.fixture(scope="module", params=sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder / "stored"


@pytest.fixture
def expected(unpacked, monkeypatch):
    """What the release gave, with its files in the current folder."""
    monkeypatch.chdir(unpacked)
    return json.loads(Path("expected.json").read_text())


def assert_same_scores(now, before):
    figures = {name: pytest.approx(each) for name, each in before.items() if name != "signature"}
    assert figures
    assert {name: now[name] for name in figures} == figures


def trials_in(journal):
    records = map(json.loads, journal.read_text().splitlines()[1:])
    return [record for record in records if not record["aside"]]


def resumed(case, folder, **options):
    """The result of running a stored search again, checked against its journal."""
    (journal,) = folder.glob("journal-*.jsonl")
    records = trials_in(journal)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = case.run(folder, **options)
    notices = [str(each.message) for each in caught if "since the last run" in str(each.message)]
    is_upgrade = len(list(folder.glob("journal-*.jsonl"))) > 1
    assert [each.endswith("the search resumes.") for each in notices] == [True] * is_upgrade, (
        notices
    )

    now = {trial.digest: trial for trial in result.trials}
    repeated = list(takewhile(lambda record: record["trial"] in now, records))
    assert repeated
    for record in repeated:
        trial = now[record["trial"]]
        assert list(map(repr, trial.candidate.steps)) == record["steps"]
        if record["error"] is None:
            assert (trial.score, trial.seconds) == (record["score"], record["seconds"])
    return result


@pytest.mark.parametrize("name", [name for name, case in program.CASES.items() if case.has_model])
def test_a_model_gives_the_scores_that_it_gave(expected, name):
    case, path = program.CASES[name], f"{name}/model.metaopt"
    if case.trust:
        with pytest.raises(metaopt.UserError, match="trust"):
            metaopt.load_model(path)
    scores = metaopt.load_model(path, trust=case.trust).evaluate(program.unseen(case.task()))
    assert_same_scores(scores, expected["searches"][name]["test"])


def test_a_combined_resolver_gives_the_scores_that_it_gave(expected):
    model = metaopt.load_model("combined.metaopt")
    assert isinstance(model, metaopt.CombinedModel)
    assert_same_scores(model.evaluate(program.documents("test")), expected["combined"])


@pytest.mark.parametrize("name", program.LEARNERS)
def test_a_pickled_estimator_predicts_what_it_did(expected, name):
    estimator = pickle.loads(Path(f"{name}.pickle").read_bytes())
    (X, _), before = program.matrix("test"), expected["estimators"][name]
    assert isinstance(estimator, type(metaopt.get_learner(name).estimator))
    assert estimator.predict(X).tolist() == before["classes"]
    assert estimator.predict_proba(X) == pytest.approx(np.array(before["scores"]))
    refitted = estimator.fit(*program.matrix("train")).predict(X)
    assert np.mean(refitted == before["classes"]) >= (0.8 if name in RETRAINED else 1)


@pytest.mark.parametrize("name", program.CASES)
def test_a_journal_is_read_whole_and_resumes_if_its_learner_is_unchanged(expected, name, tmp_path):
    case, folder = program.CASES[name], shutil.copytree(name, tmp_path / name)
    (journal,) = folder.glob("journal-*.jsonl")
    assert len(read_records(journal)) == len(journal.read_text().splitlines()) - 1
    if name.endswith(RETRAINED + OTHER_TRIALS) or not are_same(case.needs, expected["versions"]):
        content = journal.read_bytes()
        with pytest.warns(metaopt.Notice, match="since the last run"):
            case.run(folder)
        assert journal.read_bytes() == content
    else:
        resumed(case, folder)


def test_an_mlflow_store_gives_its_model_and_keeps_its_runs(expected, tmp_path, monkeypatch):
    import mlflow

    if not are_same(["mlflow"], expected["versions"]):
        pytest.skip("MLflow opens only a store of its own schema")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "moved"))
    with closing(sqlite3.connect("mlflow.db")) as store, store:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            change = f"UPDATE {table} SET {column} = replace({column}, '/moved', ?)"
            store.execute(change, [str(Path.cwd())])
    uri, run_id = f"sqlite:///{Path.cwd()}/mlflow.db", expected["tracked"]["run_id"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client = mlflow.MlflowClient(uri)

    def runs():
        found = client.search_runs([client.get_experiment_by_name("metaopt").experiment_id])
        return {run.info.run_id: run.data.metrics["score_folds"] for run in found}

    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    assert model.predict("test.csv")["class"].tolist() == expected["tracked"]["classes"]
    before = runs()
    result = resumed(program.TRACKED, Path("tracked"), tracking=True)
    after = runs()  # after an upgrade, the search gets a run beside the earlier one
    assert after.items() >= before.items()
    assert after[result.run_id] == before[run_id]
