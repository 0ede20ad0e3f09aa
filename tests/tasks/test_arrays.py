"""Tables as scikit-learn has them: X and y, splitters, `predict` and `predict_proba`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt import Notice, Problem, Table, UserError
from strategies import RandomSearch
from tests.searching import Scripted, quietly

X, Y = make_classification(120, 5, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)
GROUPS = np.random.default_rng(0).integers(14, size=120)
STUMP = DecisionTreeClassifier(max_depth=2, random_state=1)


def model_of(task, **options):
    return quietly(Problem(task, STUMP, **options), "default").model


@pytest.mark.parametrize(
    "y",
    [
        Y,
        Y > 0,
        Y * 0.5,
        np.array(["10", "2", " c"])[Y],
        np.array(["yes", "no"])[Y % 2].tolist(),
        pd.Series(Y, index=range(120, 0, -1), dtype="category", name="kind"),
    ],
)
def test_a_saved_model_predicts_as_its_classifier_does(y, tmp_path):
    model_of(Table(X, y)).save(tmp_path / "model")
    model = metaopt.load_model(tmp_path / "model", trust=True)
    own = STUMP.__sklearn_clone__().fit(X, np.asarray(y).astype(str))
    assert np.array_equal(model.classes_, np.unique(y))
    assert np.array_equal(model.predict(X).astype(str), own.predict(X))
    assert np.allclose(model.predict_proba(X), own.predict_proba(X))
    assert model.evaluate((X, y))["accuracy"]["score"] == np.mean(model.predict(X) == np.asarray(y))


def test_every_form_of_the_features_is_the_same_table():
    frame = pd.DataFrame(X)
    forms = [Table(each, Y) for each in (X, X.tolist(), sparse.csr_matrix(X), frame)]
    assert all(each.describe() == Table(frame.assign(target=Y)).describe() for each in forms)
    assert frame.shape == X.shape


def test_arrays_follow_the_training_columns_and_frames_their_names():
    frame = pd.DataFrame(X, columns=list("abcde"))
    task = Table(frame[:90], Y[:90], features=["e", "a"], groups=np.arange(90) // 3)
    result = quietly(Problem(task, STUMP), "default", test=(X[90:], Y[90:]))
    assert result.test.score == np.mean(result.model.predict(frame[90:][["a", "e"]]) == Y[90:])
    assert Table(X[:90], Y[:90], dev=(X[90:], Y[90:])).dev
    with pytest.raises(UserError, match="X has 4 columns"):
        result.model.predict(X[:, 1:])


def test_predict_uses_the_threshold_and_a_blend_averages():
    problem = Problem(Table(X, Y == 0), "c45", "f1")
    model = quietly(problem, RandomSearch(8), select="blend").model
    mean = sum(weight * member.predict_proba(X) for member, weight in model.members)
    assert len(model.members) > 1 and np.allclose(model.predict_proba(X), mean)
    threshold = model.values["decoding.threshold"]
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > threshold)


def test_predict_answers_for_every_row():
    frame = pd.DataFrame({"kind": np.array(["a", "b", "c"])[GROUPS % 3], "size": X[:, 0]})
    model = model_of(Table(frame, Y))
    frame.loc[119] = "Total", X[:-1, 0].sum()
    assert len(model.predict(frame)) == len(model.resolve(frame)) == 120


def test_wrong_arrays_are_refused():
    frame = pd.DataFrame(X).assign(kind=Y)
    for given, message in [
        ((X, Y[1:]), "each of the 120 rows"),
        ((X[:, 0], Y), "X has the shape"),
        ((frame, frame.kind), "gives y away"),
    ]:
        with pytest.raises(UserError, match=message):
            Table(*given)


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    "splitter",
    [
        ms.TimeSeriesSplit(4, gap=3, max_train_size=50),
        ms.GroupKFold(3),
        ms.LeaveOneGroupOut(),
        ms.GroupShuffleSplit(3, random_state=1),
        ms.StratifiedGroupKFold(3),
        ms.StratifiedShuffleSplit(3, random_state=2),
        ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=3),
        ms.PredefinedSplit(np.arange(120) % 3 - 1),
        [(np.arange(50), np.arange(60, 120))],
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_splitter_divides_the_rows_as_in_scikit_learn(splitter, from_file, tmp_path):
    y, groups = np.array([10, 9, 100])[Y], GROUPS if "Group" in type(splitter).__name__ else None
    task = Table(X, y, groups=groups)
    if from_file:
        frame = pd.DataFrame(X, columns=list("abcde")).assign(site=GROUPS, y=y)
        frame.to_csv(path := tmp_path / "t.csv", index=False)
        task = Table(path, groups=None if groups is None else "site", features=list("abcde"))
    problem = Problem(task, STUMP, folds=splitter)
    best = quietly(problem, "default").best
    own = ms.cross_validate(STUMP, X, y, groups=groups, cv=splitter, return_indices=True)
    for side in ("train", "test"):
        rows = [problem.task.rows(getattr(split, side), {}).ids.tolist() for split in best.on]
        assert rows == [sorted(each) for each in own["indices"][side]]
    accuracies = [problem.metric.score(counts.sum(axis=0)) for counts in best.split_counts]
    assert accuracies == pytest.approx(own["test_score"]) and best.scored_on == "folds"


def test_the_splits_identify_the_journal():
    def described(splitter):
        return Problem(Table(X, Y), "c45", folds=splitter).describe()

    assert described(ms.KFold(shuffle=True)) == described(ms.KFold(shuffle=True))
    assert described(ms.KFold(shuffle=True)) != described(ms.KFold(shuffle=True, random_state=1))


def test_a_splitter_divides_documents(small_task):
    best = quietly(Problem(small_task, "c45", folds=ms.TimeSeriesSplit(2)), "default").best
    assert [(s.train, s.test) for s in best.on] == [((0, 1), (2, 3)), ((0, 1, 2, 3), (4, 5))]


def test_a_holdout_respects_the_splitter():
    problem = Problem(Table(X, Y), STUMP, folds=ms.TimeSeriesSplit(3))
    strategy = Scripted(lambda run: run.evaluate([run.start], on=[run.holdout(0.3)])[0])
    (split,) = quietly(problem, strategy).best.on
    assert problem.task.rows(split.test, {}).ids.tolist() == list(range(90, 120))


def test_misleading_folds_are_refused_or_warned_of():
    for folds, message in [
        (ms.GroupKFold(), "Give the table its groups"),
        ([([0, 1], [1, 2])], "a row twice"),
        ([([0], [500])], "cannot divide the 120 rows"),
        (ms.PredefinedSplit([0, 1]), "2 entries for 120"),
        (ms.KFold, "or a splitter"),
        ([], "no split"),
    ]:
        with pytest.raises(UserError, match=message):
            Problem(Table(X, Y), "c45", folds=folds)
    with pytest.raises(UserError, match="dev set and repeats"):
        Problem(Table(X, Y), "c45", folds=ms.KFold(), repeats=2)
    with pytest.raises(UserError, match="left out"):
        Problem(Table(X, [None, *Y[1:]]), "c45", folds=[([1, 2], [3])])
    with pytest.warns(Notice, match="also trains on"):
        assert Problem(Table(X, Y, groups=GROUPS), "c45", folds=ms.KFold()).task.warnings


def test_a_parameter_starts_at_the_learners_own_value():
    space = {"learner.max_depth": [1, 2, None], "learner.max_leaf_nodes": [4, 8]}
    start = Problem(Table(X, Y), STUMP, space=space).space.complete({}).group("learner")
    assert (start["max_depth"], start["max_leaf_nodes"]) == (2, 4)
