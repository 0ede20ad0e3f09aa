"""A logged model, as MLflow's own tools use it."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import metaopt
from metaopt.tracking.models import environment, write_model
from tests.resolving import TEXT, needs_pipeline, trained

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": RNG.normal(size=80),
        "count": RNG.integers(0, 9, 80),
        "colour": pd.Categorical(RNG.choice(["red", "blue"], 80)),
        "born": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, 80), "D"),
        "note": [" ".join(RNG.choice(["so", "very", "good", "bad", "dull"], 7)) for _ in range(80)],
    }
)
PRICES = (X["size"] + (X["colour"] == "red") + X["count"] / 4 + RNG.normal(size=80)).to_numpy()
CLASSES = np.where(PRICES > 1.5, "keep", "sell")


def years(frame):
    return frame["born"].dt.year.to_frame() - 2020


def pipeline(last):
    encoders = (OneHotEncoder(), ["colour"]), (FunctionTransformer(years), ["born"])
    kept = ("passthrough", ["size", "count"])
    return make_pipeline(make_column_transformer(*encoders, kept), last)


@pytest.fixture
def load(client):
    import mlflow.pyfunc

    return lambda uri, **options: mlflow.pyfunc.load_model(uri, suppress_warnings=True, **options)


def uri_of(task, learner, strategy="default", **options):
    result = metaopt.optimize(metaopt.Problem(task, learner), strategy, progress=False, **options)
    return f"runs:/{result.run_id}/model", result.model


def searched(estimator, space, X, y):
    search = metaopt.MetaSearchCV(estimator, space, strategy="grid", cv=2, tracking=True).fit(X, y)
    return f"runs:/{search.result_.run_id}/model", search


def post(model, body, kind="application/json"):
    from mlflow.pyfunc.scoring_server import invocations

    text = body if isinstance(body, str) else json.dumps(body, sort_keys=True)
    answer = invocations(text, kind, model, model.metadata.get_input_schema()).response
    return json.loads(answer, parse_constant=pytest.fail)["predictions"]


def answers(model, frame):
    """To the four forms of JSON, whose keys are sorted, and to CSV."""
    records = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
    columns = {name: [row[name] for row in records] for name in frame}
    split = {"columns": list(frame), "data": [list(row.values()) for row in records]}
    forms = {"dataframe_records": records, "dataframe_split": split}
    forms |= {"instances": records, "inputs": columns}
    csv = post(model, frame.to_csv(index=False), "text/csv")
    return [csv, *(post(model, {key: content}) for key, content in forms.items())]


def folder_of(uri):
    import mlflow

    return Path(mlflow.artifacts.download_artifacts(uri))


def assert_takes_its_example(model, uri):
    assert len(post(model, (folder_of(uri) / "serving_input_example.json").read_text())) == 1
    assert len(model.predict(model.input_example)) == 1


@pytest.mark.parametrize("y", [CLASSES, PRICES])
def test_a_table_s_model_answers_every_form_of_request_as_it_predicts(load, y):
    uri, own = uri_of(metaopt.Table(X, y), "boosting", "random", max_trials=3, select="blend")
    model, new = load(uri), X[:20].assign(size=X["size"][:20].mask(X.index[:20] == 3))
    assert all(answer == pytest.approx(own.predict(new).tolist()) for answer in answers(model, new))
    assert model.predict(new).tolist() == own.predict(new).tolist()
    assert_takes_its_example(model, uri)
    assert not any(X[name].eq(cell).any() for name, cell in model.input_example.iloc[0].items())
    if y is CLASSES:
        probabilities = model.predict(new, params={"probabilities": True})
        assert list(probabilities) == ["keep", "sell"]
        assert np.array_equal(probabilities, own.predict_proba(new))


@pytest.mark.filterwarnings("error:.*should be")
def test_the_example_suits_every_kind_of_column_in_a_file(load):
    raw = pd.DataFrame({"note": X["note"], "born": X["born"].dt.strftime("%d/%m/%Y")})
    raw["size"] = X["size"].map("{:.2f}".format).str.replace(".", ",")
    raw["weight"] = [f"{number} kg" for number in RNG.integers(1, 900, 80)]
    raw["took"] = pd.to_timedelta(RNG.integers(1, 9000, 80), "s").astype(str)
    raw["tags"] = ["|".join(RNG.choice([*"abcdefghijkl"], 4)) for _ in range(80)]
    raw.assign(label=CLASSES).to_csv("raw.csv", index=False, sep=";")
    uri, own = uri_of(metaopt.Table("raw.csv"), "logistic")
    assert len(set(own.reader.input_types.values())) == len(raw.columns)
    assert_takes_its_example(model := load(uri), uri)
    assert answers(model, raw) == [own.predict("raw.csv").tolist()] * 5


def test_a_table_of_texts_alone_and_one_from_an_array(load):
    uri, own = uri_of(metaopt.Table(X[["colour"]], CLASSES), "c45")
    assert answers(load(uri), X[["colour"]]) == [own.predict(X).tolist()] * 5
    wide = RNG.normal(size=(80, 12)) + np.outer(PRICES, np.arange(12) == 10)
    uri, own = uri_of(metaopt.Table(wide, CLASSES), "logistic")
    model, expected = load(uri), own.predict(wide).tolist()
    assert model.predict(wide).tolist() == post(model, {"inputs": wide.tolist()}) == expected
    records = pd.DataFrame(wide).rename(columns=str).to_dict("records")
    assert post(model, {"dataframe_records": records}) == expected
    assert_takes_its_example(model, uri)


def test_mlflow_evaluates_it(load):
    import mlflow

    uri, own = uri_of(metaopt.Table(X, PRICES), "linear")
    settings = {"evaluator_config": {"log_model_explainability": False}, "model_type": "regressor"}
    found = mlflow.models.evaluate(uri, X.assign(y=PRICES), targets="y", **settings)
    assert found.metrics["mean_absolute_error"] == pytest.approx(
        abs(own.predict(X) - PRICES).mean()
    )


def test_own_pairs_get_an_answer_for_each_pair(load):
    pairs = pd.DataFrame([(a, b) for a in range(30) for b in range(a)], columns=["left", "right"])
    pairs["gap"] = abs(pairs["left"] // 3 - pairs["right"] // 3) + RNG.normal(0, 0.2, len(pairs))
    clusters = pd.DataFrame({"item": range(30), "cluster": np.arange(30) // 3})
    uri, own = uri_of(metaopt.OwnPairs(pairs, clusters), "c45")
    expected = own.resolve(pairs, probabilities=True)["same_cluster"].tolist()
    assert answers(load(uri), pairs) == [expected] * 5 and any(expected)
    assert_takes_its_example(load(uri), uri)


@pytest.mark.parametrize(
    ("estimator", "space", "data"),
    [
        (pipeline(LogisticRegression()), {"logisticregression__C": [1]}, X),
        (LogisticRegression(), {"C": [1]}, X[["size", "count"]].to_numpy()),
        (LogisticRegression(), {"C": [1]}, csr_matrix(X[["size", "count"]])),
        (
            make_pipeline(CountVectorizer(), LogisticRegression()),
            {"logisticregression__C": [1]},
            X["note"].tolist(),
        ),
    ],
)
def test_a_plain_estimator_needs_nothing_of_metaopt(load, estimator, space, data):
    import mlflow.sklearn

    uri, search = searched(estimator, space, data, CLASSES)
    model, expected = load(uri), search.predict(data).tolist()
    assert model.predict(data).tolist() == expected
    assert mlflow.sklearn.load_model(uri).predict(data).tolist() == expected
    assert np.allclose(model.predict(data, {"probabilities": True}), search.predict_proba(data))
    if data is X:
        assert answers(model, X) == [expected] * 5
    assert len(post(model, (folder_of(uri) / "serving_input_example.json").read_text())) == 1
    assert not (folder_of(uri) / "packages").exists()
    assert "metaopt" not in (folder_of(uri) / "requirements.txt").read_text()


def test_a_model_brings_metaopt_and_the_user_s_code_and_names_its_libraries(load, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    learner = pipeline(lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1))
    uri, own = uri_of(metaopt.Table(X, PRICES), learner)
    lines = (folder_of(uri) / "requirements.txt").read_text().split()
    assert f"lightgbm=={lightgbm.__version__}" in lines and "metaopt" not in " ".join(lines)
    assert_takes_its_example(load(uri), uri)
    X.to_pickle("new.pickle")
    code = (
        "import sys, mlflow.pyfunc, pandas\n"
        f"print(mlflow.pyfunc.load_model({uri!r}).predict(pandas.read_pickle('new.pickle')).tolist())\n"
        "print(sys.modules['metaopt'].__file__)"
    )
    # Without `site`, an editable installation is not found.
    libraries = {"PYTHONPATH": str(Path(pd.__file__).parents[1]), "NUMBA_DISABLE_JIT": "1"}
    said = subprocess.check_output([sys.executable, "-S", "-c", code], env=os.environ | libraries)
    predictions, origin = said.decode().splitlines()
    assert json.loads(predictions) == own.predict(X).tolist()
    assert origin != metaopt.__file__ or "site-packages" in origin


def test_a_library_in_a_folder_of_its_own_is_required_and_not_copied(load, tmp_path, monkeypatch):
    (record := tmp_path / "site/small_library-1.2.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: small-library\nVersion: 1.2\n")
    (record / "top_level.txt").write_text("small_library\n")
    source = "from sklearn.naive_bayes import GaussianNB\nclass Bayes(GaussianNB): pass\n"
    (tmp_path / "site/small_library.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path / "site")
    environment._providers.cache_clear()
    uri, _ = searched(
        import_module("small_library").Bayes(), {"var_smoothing": [1]}, X[["size"]], CLASSES
    )
    assert "small-library==1.2" in (folder_of(uri) / "requirements.txt").read_text().split()


def test_a_resolver_of_gold_mentions_takes_documents(load, small_task, sample):
    uri, own = uri_of(small_task, "c45", "soon")
    assert load(uri).predict(sample[1]) == metaopt.to_json(own.resolve(sample[1]))["documents"]


@needs_pipeline
def test_texts_in_every_wrapping(load, sample):
    task = metaopt.Coreference(sample[0][:3], "predicted", annotate="en_core_web_sm")
    uri, own = uri_of(task, "c45")
    model, texts = load(uri), [TEXT, "Anna left. She ran."]
    documents = metaopt.to_json(own.resolve(texts))["documents"]
    frame = pd.DataFrame({"id": [7, 8], "text": texts})
    for data in (texts, frame, frame["text"], pd.DataFrame(texts), {"text": texts}):
        assert model.predict(data) == documents
    assert model.predict(TEXT)[0]["chains"] == documents[0]["chains"]
    as_json = json.loads(json.dumps(documents))
    assert [post(model, {"inputs": texts}), *answers(model, frame)] == [as_json] * 6
    assert_takes_its_example(model, uri)
    with pytest.raises(metaopt.UserError, match="a column called 'text'"):
        model.predict(frame.rename(columns={"text": "body"}))


def test_a_pickle_is_refused_where_mlflow_refuses_pickles(load, tmp_path, sample, monkeypatch):
    write_model(trained(learner=GaussianNB()), None, tmp_path / "model", is_local=True)
    assert load("model").predict(sample[1][0])[0]["chains"]
    with pytest.raises(metaopt.UserError, match="holds a pickled GaussianNB"):
        load("model", model_config={"trust": False})
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    with pytest.raises(Exception, match="pickle"):
        load("model")


def test_a_model_that_release_0_1_logged_still_loads(load, tmp_path, sample):
    trained().save(tmp_path / "model/model.metaopt")
    flavour = {"loader_module": "metaopt.tracking.pyfunc", "data": "model.metaopt"}
    flavour["config"] = {"trust": False, "annotate": ""}
    (tmp_path / "model/MLmodel").write_text(json.dumps({"flavors": {"python_function": flavour}}))
    assert load("model").predict(sample[1][0])[0]["chains"]
