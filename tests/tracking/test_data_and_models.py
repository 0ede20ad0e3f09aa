"""What MLflow's Datasets filter and its Models page are given."""

import json
import math
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import metaopt
from metaopt.experiment.names import Names
from metaopt.tracking import views
from metaopt.tracking.records import Destination, RunRecord, SearchRecord

pytestmark = pytest.mark.filterwarnings("ignore:.*alone tells the right answer")

ROWS = pd.DataFrame({"x": [*range(30)] * 2, "class": [int(x > 19) for x in range(30)] * 2})
NOISY = ROWS.assign(x=ROWS["x"] + ROWS.index * 7 % 13)


@pytest.fixture
def search(client, request):
    def run(rows=ROWS, **options):
        problem = metaopt.Problem(metaopt.Table(rows), "c45", folds=2)
        options = {"max_trials": 2, "tracking": request.node.name, "progress": False} | options
        return metaopt.optimize(problem, "random", **options)

    return run


def models(client, result):
    return client.search_logged_models([client.get_run(result.run_id).info.experiment_id])


def assert_loads(uri, result):
    import mlflow.pyfunc

    model = mlflow.pyfunc.load_model(uri)
    assert model.predict(ROWS[["x"]]).tolist() == result.model.predict(ROWS).tolist()
    assert len(model.get_raw_model().members) == len(result.model.members)


@pytest.mark.parametrize(
    ("experiment", "title", "name"),
    [
        ("study", Names("Bob's wine", "c45", "auto", 3, None).title, "Bob_s wine"),
        ("study", Names("wine", "c45", "my c45 seed 3", 3, 1).title, "wine fold 1"),
        ("study", Names(None, "c45", "auto", 3, 0).title, "study fold 0"),
        ("study", "my c45 search", "study"),
        ("metaopt", "c45 auto seed 3", "table"),
    ],
)
def test_the_name_of_a_data_set(experiment, title, name):
    params = {"digest.data": "0", "task": "table", "learner": "c45", "seed": "3"}
    assert (
        SearchRecord(Destination(experiment), RunRecord("key", title, params=params)).data.name
        == name
    )


@pytest.mark.slow
def test_a_data_set_selects_its_searches_and_their_trials(client, search):
    search(ROWS.assign(x=-ROWS["x"]))  # the same name and labels, but other features
    first = search(out="out", max_trials=1)
    search(out="out", name="renamed c45 random seed 0")
    second = search(seed=1)

    run = client.get_run(first.run_id)
    (data,) = [each.dataset for each in run.inputs.dataset_inputs]
    query = f"dataset.name IN ('{data.name}') AND dataset.digest IN ('{data.digest}')"
    found = client.search_runs([run.info.experiment_id], query)
    searches = [each.data.tags.get("mlflow.parentRunId", each.info.run_id) for each in found]
    assert sorted(searches) == sorted([first.run_id, second.run_id] * 3)


@pytest.mark.slow
def test_the_model_is_stored_once_and_listed_once_after_resuming(client, search):
    search = partial(search, NOISY, out="out")
    blend = search(max_trials=6, select="blend", tune_decoding=True)
    (first,) = models(client, blend)
    assert first.tags["members"].count("c45 (trial") == len(blend.members) > 1
    assert_loads(f"runs:/{blend.run_id}/model", blend)
    assert first.name == "c45 random seed 0"
    search(out=None, tracking="another")
    search(out=None, tracking="another", seed=1)
    for name in ("1/**/model.metaopt", "2/**/*metaopt.tar.gz"):
        assert len({path.stat().st_ino for path in Path("mlruns").glob(name)}) == 1

    search(max_trials=6, select="blend", tune_decoding=True)
    assert [model.model_id for model in models(client, blend)] == [first.model_id]

    single = search(max_trials=1, tune_decoding=True)
    (model,) = models(client, single)
    assert model.status == "READY" and model.source_run_id == blend.run_id
    scores = {metric.key: metric.value for metric in model.metrics}
    assert scores["score_folds"] == single.best.score and not any(map(math.isnan, scores.values()))
    assert "members" not in client.get_run(single.run_id).data.tags.keys() | model.tags.keys()
    for uri in (model.model_uri, f"runs:/{single.run_id}/model"):
        assert_loads(uri, single)


@pytest.mark.slow
def test_a_registered_model_outlasts_the_resuming_of_its_search(client, search):
    import mlflow

    search = partial(search, NOISY, out="out")
    blend = search(max_trials=6, select="blend")
    mlflow.register_model(f"runs:/{blend.run_id}/model", "kept")
    single = search(max_trials=1)
    assert search(max_trials=1).run_id == single.run_id != blend.run_id
    assert_loads("models:/kept/1", blend)
    assert_loads(f"runs:/{single.run_id}/model", single)


@pytest.mark.slow
def test_the_output_folder_has_the_model_and_keeps_any_other(search):
    search = partial(search, NOISY, out="out", tracking=False)
    Path("out").mkdir()
    Path("out/model.metaopt").write_text("the user's own")
    for _ in range(2):
        blend = search(max_trials=6, select="blend")
    search(max_trials=1)
    first, second = sorted(Path("out/earlier").iterdir())
    assert first.read_text() == "the user's own"
    assert len(metaopt.load_model(second).members) == len(blend.members) > 1
    assert not metaopt.load_model("out/model.metaopt").members


@pytest.mark.slow
def test_the_first_view_shows_the_columns_that_a_search_fills(client, search):
    def columns(result):
        views.save_views(client, experiment := client.get_run(result.run_id).info.experiment_id)
        view = client.get_experiment(experiment).tags[f"mlflow.sharedViewState.{views.FIRST}"]
        return set(json.loads(json.loads(view)["state"])["selectedColumns"])

    plain = columns(search())
    assert "metrics.`expected`" in plain
    test = NOISY[:20].assign(x=NOISY["x"] + 0.5)
    blend = search(NOISY, max_trials=6, select="blend", tune_decoding=True, test=test)
    assert {"tags.`members`", "metrics.`score_test`"} <= columns(blend) - plain
    client.set_tag(blend.run_id, "warnings", "a leak")
    assert "tags.`warnings`" in columns(blend)


@pytest.mark.slow
def test_lost_answers_duplicate_no_model(client, search, monkeypatch):
    def lose_one_answer(name):
        def call(*arguments, **options):
            monkeypatch.setattr(type(client), name, real)
            real(*arguments, **options)
            raise ConnectionError

        real = getattr(type(client), name)
        monkeypatch.setattr(type(client), name, call)

    for name in ("create_logged_model", "log_outputs", "finalize_logged_model"):
        lose_one_answer(name)
    result = search()
    (model,) = models(client, result)
    outputs = client.get_run(result.run_id).outputs.model_outputs
    assert [output.model_id for output in outputs] == [model.model_id]
    assert_loads(model.model_uri, result)


@pytest.mark.slow
def test_without_logged_models_the_run_holds_the_model(client, search, monkeypatch):
    from mlflow.exceptions import RestException

    def missing(*_):
        raise RestException({"error_code": "ENDPOINT_NOT_FOUND"})

    monkeypatch.setattr(type(client), "search_logged_models", missing)
    result = search()
    assert client.get_run(result.run_id).info.status == "FINISHED"
    assert_loads(f"runs:/{result.run_id}/model", result)
