import io
import json
import pickle
import subprocess
import sys
import zipfile
from operator import attrgetter

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from metaopt.errors import UserError
from metaopt.learners import C45, Column, get_learner
from metaopt.learners.fitted import load_fitted
from metaopt.learners.targets import for_numbers
from tests.learners.tables import COLUMNS, byte_table, float_table, number_table

NAMES = [
    "c45",
    "ripper",
    "memory",
    "boosting",
    "logistic",
    "forest",
    "bagging",
    "kernel",
    "network",
]


def fit(spec, X, y, **options):
    small = {"n_estimators": 5} if spec in ("boosting", "forest", "bagging") else {}
    return get_learner(spec).fit(small, X, y, columns=COLUMNS, **options)


def saved(fitted, change=lambda name, content: content):
    first, second = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(first, "w") as archive:
        fitted.save(archive, "learner/")
    with zipfile.ZipFile(first) as original, zipfile.ZipFile(second, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, change(name, original.read(name)))
    return zipfile.ZipFile(second)


@pytest.mark.parametrize(("table", "classes"), [(byte_table, 2), (float_table, 3)])
@pytest.mark.parametrize("name", NAMES)
def test_named_learners_round_trip_without_pickle(name, table, classes):
    groups = np.arange(600) // 50
    fitted = fit(name, *table(classes=classes), groups=groups)
    archive, X = saved(fitted), table(seed=1)[0]
    assert all(member.endswith((".json", ".npy")) for member in archive.namelist())
    for copy in (load_fitted(archive, "learner/"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.probabilities(X, groups), fitted.probabilities(X, groups))
        assert (copy.describe(), copy.columns) == (fitted.describe(), COLUMNS)


@pytest.mark.parametrize("name", ["boosting", "bagging", "kernel", "linear", "network"])
def test_regressors_round_trip_without_pickle_twice(name):
    X, y = number_table(200)
    learner = for_numbers(get_learner(name), "absolute")
    fitted = learner.fit({"target_transform": "log"}, X, y, columns=COLUMNS)
    copy = load_fitted(saved(load_fitted(saved(fitted), "learner/")), "learner/")
    assert np.array_equal(copy.scores(X), fitted.scores(X))
    assert np.array_equal(copy.estimator.predict(X), fitted.scores(X))
    assert copy.estimator.loss == "absolute" and copy.describe() == fitted.describe()


@pytest.mark.parametrize("name", ["boosting", "logistic", "forest", "bagging", "kernel", "network"])
def test_a_file_holds_no_value_of_a_numeric_column(name):
    X, y = float_table(150)
    archive = saved(fit(name, X, y))
    for member in (each for each in archive.namelist() if each.endswith(".npy")):
        assert not np.isin(X[:, 4], np.load(archive.open(member))).any()


def test_a_columns_source_is_kept():
    columns = [Column("year", False, source="date")]
    fitted = get_learner("c45").fit({}, np.eye(4)[:, :1], np.arange(4) % 2, columns=columns)
    assert load_fitted(saved(fitted), "learner/").columns[0].source == "date"


@pytest.mark.slow
def test_stored_models_predict_without_scikit_learn_or_compiling(tmp_path):
    names = ["boosting", "bagging", "kernel", "logistic", "network"]
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        for name in names:
            fit(name, *float_table(99)).save(archive, name)
        fit("bagging", *float_table(99)).scores(float_table(99)[0])
    script = f"""
import sys, zipfile, numpy
from numba.core.event import install_recorder
from metaopt.learners.fitted import load_fitted
with install_recorder("numba:compile") as compiled:
    for name in {names}:
        load_fitted(zipfile.ZipFile(sys.argv[1]), name).scores(numpy.ones((1, 5)))
print("sklearn" in sys.modules, len(compiled.buffer))
"""
    command = [sys.executable, "-c", script, tmp_path / "models.zip"]
    assert subprocess.check_output(command, text=True).split() == ["False", "0"]


def test_a_constant_model_round_trips():
    X, y = byte_table()
    assert (
        load_fitted(saved(fit(DecisionTreeClassifier(), X, y | True)), "learner/").scores(X).all()
    )


class Mine(C45):
    pass


@pytest.mark.parametrize(
    "estimator",
    [Mine(), make_pipeline(FunctionTransformer(lambda X: -X), DecisionTreeClassifier())],
)
def test_other_classifiers_need_trust(estimator):
    X, y = byte_table()
    fitted = fit(estimator, X, y)
    with pytest.raises(UserError, match="trust=True"):
        load_fitted(saved(fitted), "learner/")
    copy = load_fitted(saved(fitted), "learner/", trust=True)
    assert np.array_equal(copy.scores(X), fitted.scores(X))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format": 2', b'"format": 3', "Upgrade metaopt"),
        (b'"learner": "forest"', b'"learner": "colorsys:hls_to_rgb"', "damaged"),
        (b'"name": "Trees"', b'"name": "colorsys.hls_to_rgb"', "damaged"),
        (b'"number": 0', b'"number": 999', "damaged"),
        (b"}", b"", "damaged"),
    ],
)
def test_a_changed_header_is_refused_and_imports_nothing(old, new, message, monkeypatch):
    fitted = fit("forest", *byte_table())
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    archive = saved(fitted, lambda name, text: text.replace(old, new) if "json" in name else text)
    with pytest.raises(UserError, match=message):
        load_fitted(archive, "learner/")
    assert "colorsys" not in sys.modules


INDICES = {
    "c45": ["tree_.tests", "tree_.parents", "encoding_.starts", "encoding_.sizes"],
    "ripper": ["rules_.starts", "rules_.tests", "rules_.labels"],
    "bagging": ["predictor_.core.trees.starts", "predictor_.core.binning.starts"],
    "boosting": [f"predictor_.core.{name}" for name in ("moves", "move_starts", "leaf_starts")],
    "forest": ["predictor_.core.nodes.children"],
    "kernel": ["predictor_.core.inputs.one_hot.source"],
    "logistic": ["predictor_.core.inputs.one_hot.source"],
    "memory": [
        *(f"store_.metric.{name}" for name in ("columns", "lowest", "starts")),
        *(f"store_.tree.{name}" for name in ("first_child", "child_count", "features")),
        *("store_.tree.feature_starts", "store_.tree.cell_starts", "store_.points"),
    ],
}


@pytest.mark.parametrize("damage", ["large", "negative", "short"])
@pytest.mark.parametrize(("name", "array"), [(n, a) for n in INDICES for a in INDICES[n]])
def test_an_invalid_index_is_refused(name, array, damage):
    fitted = fit(name, *byte_table())
    original = attrgetter(array)(fitted.estimator)
    damaged = original[:-1] if damage == "short" else original.copy()
    if damage != "short":
        damaged.flat[0] = np.int64(2**30 - 1 if damage == "large" else -1).astype(damaged.dtype)
    archive = saved(
        fitted, lambda _, content: npy(damaged) if content == npy(original) else content
    )
    with pytest.raises(UserError, match="damaged"):
        load_fitted(archive, "learner/")


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("name", NAMES)
def test_the_smallest_models_pass_the_checks(name):
    X, y = byte_table()
    fitted = fit(name, np.zeros_like(X), y)
    assert np.array_equal(load_fitted(saved(fitted), "learner/").scores(X), fitted.scores(X))


@pytest.mark.parametrize("name", NAMES)
def test_the_header_names_no_module(name):
    header = json.dumps(json.loads(saved(fit(name, *byte_table())).read("learner/learner.json")))
    assert not any(word in header for word in ("metaopt", "sklearn", "lightgbm"))
