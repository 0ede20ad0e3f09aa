import io
import json
import pickle
import sys
import zipfile
from operator import attrgetter

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from metaopt.errors import UserError
from metaopt.learners import C45, get_learner, load_fitted
from tests.learners.tables import COLUMNS, byte_table, float_table

NAMES = ["c45", "ripper", "memory", "boosting", "logistic", "forest", "bagging", "kernel"]


def fit(spec, X, y, **options):
    small = {"n_estimators": 5} if spec in ("boosting", "forest") else {}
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
        (b'"format": 1', b'"format": 2', "Upgrade metaopt"),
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


def test_a_tree_that_points_outside_itself_is_refused():
    fitted = fit("boosting", *byte_table())
    fitted.estimator.trees_.nodes.children[0] = 10**6
    with pytest.raises(UserError, match="damaged"):
        load_fitted(saved(fitted), "learner/")


INDICES = {
    "c45": ["tree_.tests", "tree_.parents", "encoding_.starts", "encoding_.sizes"],
    "ripper": ["rules_.starts", "rules_.tests", "rules_.labels"],
    "bagging": ["trees_.starts", "binning_.starts"],
    "kernel": ["one_hot_.source"],
    "logistic": ["one_hot_.source"],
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


@pytest.mark.parametrize("name", ["c45", "ripper", "memory", "logistic", "bagging", "kernel"])
def test_the_smallest_models_pass_the_checks(name):
    X, y = byte_table()
    fitted = fit(name, np.zeros_like(X), y)
    assert np.array_equal(load_fitted(saved(fitted), "learner/").scores(X), fitted.scores(X))


@pytest.mark.parametrize("name", NAMES)
def test_the_header_names_no_module(name):
    header = json.dumps(json.loads(saved(fit(name, *byte_table())).read("learner/learner.json")))
    assert not any(word in header for word in ("metaopt", "sklearn", "lightgbm"))
