"""What a user's program stored with each release opens whole in this one, and resumes."""

import importlib
import json
import pickle
import shutil
import sqlite3
import tarfile
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import metaopt
from tests.versions import skip_unless_same

pytestmark = pytest.mark.slow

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
    assert now.keys() == {record["trial"] for record in records}
    for record in records:
        trial = now[record["trial"]]
        assert dict(trial.candidate.values) == record["values"]
        assert list(map(repr, trial.candidate.steps)) == record["steps"]
        assert trial.error == record["error"]
        if trial.error in (None, "dropped by racing"):  # after an upgrade, failures run again
            assert trial.seconds == record["seconds"]  # so it did not run again
        if trial.error is None:
            assert trial.score == record["score"]
    return result


@pytest.mark.parametrize("name", [name for name, case in program.CASES.items() if case.has_model])
def test_a_model_gives_the_scores_that_it_gave(expected, name):
    case, path = program.CASES[name], f"{name}/model.metaopt"
    if case.trust:  # only pickles depend on versions
        with pytest.raises(metaopt.UserError, match="trust"):
            metaopt.load_model(path)
        skip_unless_same(case.needs, expected["versions"])
    scores = metaopt.load_model(path, trust=case.trust).evaluate(program.unseen(case.task()))
    assert_same_scores(scores, expected["searches"][name]["test"])


def test_a_combined_resolver_gives_the_scores_that_it_gave(expected):
    model = metaopt.load_model("combined.metaopt")
    assert isinstance(model, metaopt.CombinedModel)
    assert_same_scores(model.evaluate(program.documents("test")), expected["combined"])


@pytest.mark.parametrize("name", program.LEARNERS)
def test_a_pickled_estimator_predicts_what_it_did(expected, name):
    skip_unless_same(program.LEARNERS[name], expected["versions"])
    estimator = pickle.loads(Path(f"{name}.pickle").read_bytes())
    (X, _), before = program.matrix("test"), expected["estimators"][name]
    assert isinstance(estimator, type(metaopt.get_learner(name).estimator))
    assert estimator.predict(X).tolist() == before["classes"]
    assert estimator.predict_proba(X) == pytest.approx(np.array(before["scores"]))
    assert estimator.fit(*program.matrix("train")).predict(X).tolist() == before["classes"]


@pytest.mark.parametrize("name", program.CASES)
def test_a_journal_resumes_without_repeating_a_trial(expected, name, tmp_path):
    case, before = program.CASES[name], expected["searches"][name]
    skip_unless_same(case.needs, expected["versions"])
    result = resumed(case, shutil.copytree(name, tmp_path / name))
    assert result.best == result.trials[before["best"]]
    assert result.scores == pytest.approx(before["scores"])


@pytest.mark.parametrize(
    ("name", "field", "text"),
    [
        ("mmst", "steps", "FalsePositives("),
        ("mmst", "steps", "FalseNegatives("),
        ("mmst-links", "steps", "BestLinks("),
        ("mmst-links", "steps", "OtherPairs("),
        ("racing", "error", "dropped by racing"),
        ("failed-trial", "error", "ValueError"),
    ],
)
def test_the_journals_hold_each_kind_of_trial(expected, name, field, text):
    (journal,) = Path(name).glob("journal-*.jsonl")
    assert any(text in str(record[field]) for record in trials_in(journal))


def test_an_mlflow_store_gives_its_model_and_keeps_its_runs(expected, tmp_path, monkeypatch):
    import mlflow

    skip_unless_same(["mlflow"], expected["versions"])  # MLflow opens only its own schema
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
    assert len(before) == 1 + len(result.trials)
    assert after.items() >= before.items()
    assert after[result.run_id] == before[run_id]
