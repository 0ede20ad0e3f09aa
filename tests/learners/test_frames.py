"""A pipeline that selects or encodes columns scores as it does in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from metaopt import Coreference, OwnPairs, Problem, Table, load_model
from tests.searching import quietly, trial_of

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.Notice")


def table(seed):
    rng, n = np.random.default_rng(seed), 120
    label = rng.integers(2, size=n)
    noisy = label ^ (rng.random((2, n)) < 0.2)
    words = rng.integers(40, size=(n, 3))
    return pd.DataFrame(
        {
            "town": np.array(["Ede", "Best", "Goes", "Apen"])[noisy[0] + 2 * (words[:, 0] % 2)],
            "visits": rng.poisson(2 + label),
            "size": rng.normal(label, 2).round(3),
            "member": rng.random(n) < 0.3 + 0.4 * label,
            "note": [
                f"{('bad', 'good')[good]} w{a} w{b}"
                for good, (_, a, b) in zip(noisy[1], words, strict=True)
            ],
            "label": label,
        }
    )


TRAIN, DEV = table(0), table(1)


def columns(*steps):
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


def by_dtype():
    return columns(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        (StandardScaler(), make_column_selector(dtype_include="int64")),
    )


def by_name():
    towns = OneHotEncoder(categories=[["Ede", "Goes"]], handle_unknown="ignore")
    text = TfidfVectorizer(max_df=0.9)
    return columns((towns, ["town"]), (StandardScaler(), ["size"]), (text, "note"))


def loss_of(estimator, names):
    scores = estimator.fit(TRAIN[names], TRAIN.label).predict_proba(DEV[names])
    return pytest.approx(-log_loss(DEV.label, scores), abs=1e-4)


def score(estimator, values=None, train=TRAIN, dev=DEV, **options):
    problem = Problem(Table(train, dev=dev, **options), estimator, "neg_log_loss")
    return trial_of(problem, values or {}).score


def own_step(function):
    return make_pipeline(FunctionTransformer(function), LogisticRegression())


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        by_dtype(),
        by_name(),
        CalibratedClassifierCV(by_dtype(), cv=2),
        columns((OneHotEncoder(), [0]), ("passthrough", [2])),
        own_step(lambda X: X[["size", "member"]].assign(ede=X["town"] == "Ede")),
    ],
)
def test_a_pipeline_gets_the_columns_as_they_came(estimator, as_files, tmp_path):
    train, dev = TRAIN, DEV
    if as_files:
        TRAIN.to_csv(train := tmp_path / "train.csv", index=False)
        DEV.to_csv(dev := tmp_path / "dev.csv", index=False)
    names = list(TRAIN)[:-1]
    assert score(estimator, train=train, dev=dev) == loss_of(estimator, names)


def test_a_table_may_hold_only_texts():
    texts = make_pipeline(TfidfVectorizer(), LogisticRegression())
    names = ["note", "label"]
    assert score(texts, train=TRAIN[names], dev=DEV[names]) == loss_of(texts, "note")


@pytest.mark.parametrize("off", ["town", "size", "note"])
def test_a_feature_that_a_step_names_can_be_switched_off(off):
    without = by_name()
    without[0].transformers = [each for each in without[0].transformers if off not in each[2]]
    assert score(by_name(), {f"features.{off}": False}) == loss_of(without, list(TRAIN)[:-1])


def test_a_coreference_feature_that_a_step_names_can_be_switched_off(sample):
    task = Coreference(sample[0][:3], features=["sentence_distance", "head_match"])
    pipeline = columns((StandardScaler(), ["sentence_distance", "head_match"]))
    assert trial_of(Problem(task, pipeline), {"features.sentence_distance": False}).score > 0.3


@pytest.mark.parametrize("step", [StandardScaler(), SimpleImputer()])
def test_a_pipeline_that_takes_only_numbers_gets_indicators(step):
    pipeline = make_pipeline(step, LogisticRegression())
    model = quietly(Problem(Table(TRAIN, ignore="note"), pipeline), "default").model
    assert model.fitted.estimator[0].n_features_in_ == 4 + 3


def test_an_own_step_gets_an_array_if_the_user_gave_one():
    X, pipeline = TRAIN[["visits", "size"]].to_numpy(), own_step(lambda X: X[:, 1:])
    model = quietly(Problem(Table(X, TRAIN.label), pipeline), "default").model
    assert np.allclose(model.predict_proba(X), pipeline.fit(X, TRAIN.label).predict_proba(X))


@pytest.mark.parametrize("names", [(0, 1, 2), ("c", "a", "b"), (10, 9, -1)])
def test_a_classifier_gets_the_users_classes(names):
    X, y = TRAIN[["size"]], np.array(names)[np.digitize(TRAIN.visits, [1, 3])]
    own = LogisticRegression(class_weight={names[0]: 9})
    model = quietly(Problem(Table(X, y), own), "default").model
    assert np.allclose(model.predict_proba(X), own.fit(X, y).predict_proba(X))
    assert np.array_equal(model.classes_, own.classes_)


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=5, monotonic_cst=[0, 0, 0, 0, -1, 0]),
        HistGradientBoostingClassifier(max_iter=5, monotonic_cst={"size": -1}),
        RandomForestClassifier(5, monotonic_cst=[0, 0, 0, 0, -1, 0]),
    ],
)
@pytest.mark.parametrize("start", [{}, {"features.town": False}])
def test_a_constraint_finds_its_column_after_an_id_a_date_and_a_category(estimator, start):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(TRAIN.index * 37 % 500, "D")
    X = pd.DataFrame({"id": TRAIN.index, "day": days}).join(
        TRAIN[["town", "visits", "size", "note"]]
    )
    y = (X["size"] < 0) ^ (X["size"] < -1.5) ^ (X.visits > 5)
    model = quietly(Problem(Table(X, y), estimator, start=start), "default").model
    rises = np.diff(model.predict_proba(X.iloc[[0] * 30].assign(size=np.linspace(-4, 4, 30)))[:, 1])
    assert rises.max() <= 1e-12 and rises.min() < 0


def test_positions_count_an_id_that_is_left_out():
    train, dev = (each.reset_index(names="row_id") for each in (TRAIN, DEV))
    expected = loss_of(columns((StandardScaler(), [1, 2])), ["town", "visits", "size"])
    assert score(columns((StandardScaler(), [2, 3])), train=train, dev=dev) == expected


def test_a_file_gives_a_pipeline_the_types_and_the_zone_of_the_frame(tmp_path):
    seen = []
    times = pd.Timestamp("2020-03-20", tz="Europe/Oslo") + pd.to_timedelta(TRAIN.visits * 70, "h")
    X = TRAIN[["town", "visits", "member"]].astype({"town": "category"}).assign(time=times)
    pipeline = own_step(lambda X: seen.append(X) or X[["visits"]])
    model = quietly(Problem(Table(X, TRAIN.label), pipeline), "default").model
    X.assign(time=times.dt.tz_convert("UTC"), member=X.member * 1).to_csv(tmp_path / "new.csv")
    model.predict(tmp_path / "new.csv")
    assert seen[-1].to_dict("list") == X.to_dict("list") and seen[-1].town.dtype == X.town.dtype
    assert (
        seen[-1].time.dt.hour.tolist() == times.dt.hour.tolist() and seen[-1].member.dtype == bool
    )


def test_a_classifier_may_name_its_categories():
    boosting = HistGradientBoostingClassifier(max_iter=3, categorical_features=["town"])
    assert score(boosting, features=["town", "size"]) == loss_of(boosting, ["town", "size"])


def test_sampled_and_repeated_rows_keep_their_columns():
    pipeline = make_pipeline(by_dtype()[0], KNeighborsClassifier())
    values = {"sampling.scheme": "true-negatives", "sampling.negatives": 0.5}
    problem = Problem(Table(TRAIN), pipeline, start=values)
    assert quietly(problem, "mmst", max_trials=3).model.evaluate(DEV)["accuracy"]["score"] > 0.6


def test_a_saved_model_reads_a_file_as_it_read_the_frame(tmp_path):
    def dated(rows):
        days = pd.to_timedelta(rows["visits"] * 24, "h")
        return rows.assign(day=pd.Timestamp("2020-01-01") + days, visits=rows.visits.astype(str))

    pipeline = columns(
        (FunctionTransformer(lambda X: X["day"].dt.day.to_frame()), ["day"]),
        (OneHotEncoder(handle_unknown="ignore"), ["visits", "member"]),
        (TfidfVectorizer(), "note"),
    )
    quietly(Problem(Table(dated(TRAIN)), pipeline), "default").model.save(tmp_path / "model")
    dated(DEV).to_csv(tmp_path / "new.csv", index=False)
    response = load_model(tmp_path / "model", trust=True).resolve(tmp_path / "new.csv")
    expected = pipeline.fit(dated(TRAIN), TRAIN.label).predict(dated(DEV))
    assert response["label"].tolist() == expected.tolist()


def test_pairs_get_their_columns_too():
    items = np.arange(2 * len(TRAIN))
    pairs = TRAIN.drop(columns="label").assign(left=items[::2], right=items[1::2])
    clusters = pd.DataFrame({"item": items, "cluster": items - items % 2 * TRAIN.label.repeat(2)})
    task = OwnPairs(pairs, clusters, ids=("left", "right"))
    expected = log_loss(TRAIN.label, by_name().fit(pairs, TRAIN.label).predict_proba(pairs))
    trial = trial_of(Problem(task, by_name(), "neg_log_loss"), {}, on="training")
    assert trial.score == pytest.approx(-expected, abs=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "trees", [DecisionTreeClassifier(), RandomForestClassifier(5), ExtraTreesClassifier(5)]
)
def test_the_trees_of_scikit_learn_get_indicators_in_every_version(trees, classes):
    town = np.arange(1500) % 45
    rows = pd.DataFrame({"town": [f"t{each}" for each in town], "label": town % classes})
    model = quietly(Problem(Table(rows), trees), "default").model
    assert model.fitted.estimator.n_features_in_ == 45
    assert model.evaluate(rows)["accuracy"]["score"] > 0.97
