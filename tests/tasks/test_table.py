import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.naive_bayes import GaussianNB

import metaopt
from metaopt import Notice, Problem, Table, UserError
from metaopt.metrics import Comparison
from metaopt.search.splits import Splits
from strategies import MMST2010
from strategies.mmst import FalseNegatives, FalsePositives
from tests.searching import quietly, trial_of


def table(rows=300, classes=("no", "yes"), seed=0):
    rng = np.random.default_rng(seed)
    shares = np.arange(len(classes), 0, -1) ** 2.0
    truth = rng.choice(len(classes), rows, p=shares / shares.sum())
    return pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(truth, 0.7)),
            "colour": np.array(["red", "green", "blue"])[(truth + (rng.random(rows) < 0.3)) % 3],
            "noise": rng.random(rows),
            "label": np.array(classes)[truth],
        }
    )


def fitted(task, learner="c45", metric=None):
    return quietly(Problem(task, learner, metric), "default").model


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "forest"])
def test_a_saved_model_scores_as_scikit_learn_says(tmp_path, learner, classes):
    fitted(Table(table(classes=classes)), learner).save(tmp_path / "model")
    model, test = metaopt.load_model(tmp_path / "model"), table(classes=classes, seed=1)
    predicted = model.resolve(test.drop(columns="label").iloc[:, ::-1])["label"]
    scores = model.evaluate(test)
    averaged = {"pos_label": "yes"} if len(classes) == 2 else {"average": "macro"}
    assert scores["fbeta"]["f1"] == pytest.approx(
        oracle.f1_score(test.label, predicted, **averaged)
    )
    assert scores["accuracy"]["score"] == pytest.approx((test.label == predicted).mean())
    assert scores["accuracy"]["score"] > (test.label == classes[0]).mean()


def test_scorers_and_functions_of_scikit_learn_are_metrics():
    train, test = table().dropna(), table(seed=1).dropna()
    task, numeric = Table(train, dev=test, ignore="colour"), ["size", "noise"]
    own = GaussianNB().fit(train[numeric], train.label)
    predicted = own.predict(test[numeric])
    cases = [
        ("roc_auc", oracle.roc_auc_score(test.label, own.predict_proba(test[numeric])[:, 1])),
        ("recall", oracle.recall_score(test.label, predicted, pos_label="yes")),
        ("pairwise", oracle.f1_score(test.label, predicted, pos_label="yes")),
        (
            oracle.make_scorer(oracle.recall_score, pos_label="no"),
            oracle.recall_score(test.label, predicted, pos_label="no"),
        ),
        (oracle.matthews_corrcoef, oracle.matthews_corrcoef(test.label, predicted)),
        (
            metaopt.get_metric("fbeta", beta=2),
            oracle.fbeta_score(test.label, predicted, beta=2, pos_label="yes"),
        ),
    ]
    for metric, expected in cases:
        assert trial_of(Problem(task, GaussianNB(), metric), {}).score == pytest.approx(expected)


def test_folds_are_stratified_and_a_trial_is_small():
    frame = table(20_000, ("a", "b", "c"))
    frame.loc[:1, "label"] = "rare"
    task = Table(frame, features=["colour"])
    splits = Splits(task, 3, seed=1)
    sizes = np.array([np.bincount(task.rows(s.test, {}).labels, minlength=4) for s in splits.folds])
    assert sizes.sum() == len(frame)
    assert sorted(sizes[:, 3]) == [0, 1, 1]
    np.testing.assert_allclose(sizes[:, :3] / sizes[:, :3].sum(axis=0), 1 / 3, atol=0.01)
    held_out = np.bincount(task.rows(splits.holdout(0.25).test, {}).labels)
    np.testing.assert_allclose(held_out[:3] / sizes[:, :3].sum(axis=0), 0.25, atol=0.02)
    trial = trial_of(Problem(task, "c45"), {})
    assert len(trial.counts) <= 600 and len(trial.on[0].train) < 200


def test_groups_stay_whole():
    frame = table().assign(site=np.arange(300) % 7)
    task = Table(frame, groups="site")
    sites = [set(frame.site[task.rows(s.test, {}).ids]) for s in Splits(task, 3, 0).folds]
    assert sum(map(len, sites)) == 7
    assert len(trial_of(Problem(task, "c45"), {}).counts) == 7
    with pytest.warns(Notice, match="7 of 7 test groups"):
        task.check_unseen(table(seed=1).assign(site=frame.site))


def test_a_memory_does_not_recall_the_row_that_it_scores():
    frame = table().assign(label=np.arange(300) % 2)
    problem = Problem(Table(frame, features=["noise"]), "memory")
    assert trial_of(problem, {}, on="training").score < 0.65


@pytest.mark.parametrize("scheme", ["random", "true-negatives"])
def test_sampling_leaves_scored_rows_alone(scheme):
    frame, values = table(), {"sampling.scheme": scheme, "sampling.negatives": 0.2}
    problem = Problem(Table(frame), "c45")
    trial = trial_of(problem, values)
    assert trial.counts[:, 1].sum() == len(frame)
    weights = problem.trainer(0).weights(trial.candidate, problem.task.training)
    assert weights[frame.label == "yes"].all() and weights.mean() < 0.6


def test_mmst_takes_errors_by_the_rarity_of_their_classes():
    frame = pd.DataFrame({"x": range(6), "label": list("aaabbc")})
    task = Table(frame)
    outcome = task.rows(task.training, {}).outcome(np.eye(3)[[0, 1, 0, 2, 1, 1]], {})
    assert FalsePositives(1.0)(outcome)[0].tolist() == [1, 3]
    assert FalseNegatives(1.0)(outcome)[0].tolist() == [5]
    result = quietly(Problem(Table(table(classes=("a", "b", "c"))), "c45"), MMST2010())
    assert result.best.score > result.trials[0].score


@pytest.mark.parametrize(
    "strategy", ["genetic", "optuna", "grid", "random", "backward", "bidirectional"]
)
def test_searches_take_several_classes(strategy):
    result = quietly(Problem(Table(table(90, ("a", "b", "c"))), "c45"), strategy, max_trials=4)
    assert len(result.trials) > 1 and not any(trial.error for trial in result.trials)


@pytest.mark.parametrize("strategy", ["soon", "mmst-links", "downsample"])
def test_a_strategy_that_makes_no_sense_says_so(strategy):
    with pytest.raises(UserError, match=f"{strategy} needs .* table"):
        quietly(Problem(Table(table(90, ("a", "b", "c"))), "c45"), strategy)


def test_one_class_can_be_set_against_the_rest():
    frame = table(classes=("a", "b", "c"))
    model = quietly(Problem(Table(frame, positive="b"), "c45", metric="f1"), "threshold").model
    expected = oracle.f1_score(frame.label == "b", model.resolve(frame).label == "b")
    assert model.evaluate(frame)["fbeta"]["f1"] == pytest.approx(expected)


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
def test_unseen_classes_count_as_errors(classes):
    model, test = fitted(Table(table(classes=classes))), table(classes=classes, seed=1)
    test.loc[:9, "label"], test.loc[5, "colour"] = "new", "pink"
    with pytest.warns(Notice, match="no training row has the class 'new'"):
        applied = model.apply(test)
    accuracy = (applied.response.label == test.label).mean()
    assert model.scores(applied.comparison)["accuracy"]["score"] == pytest.approx(accuracy)


@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "forest"])
def test_a_missing_value_in_test_changes_no_other_row(learner):
    """It turns a matrix of bytes into one of floats."""
    frame = table().assign(size=lambda f: f["size"].fillna(0).add(5).round()).drop(columns="noise")
    model, gappy = fitted(Table(frame), learner), frame.copy()
    gappy.loc[0, ["size", "colour"]] = np.nan
    assert model.resolve(gappy).label[1:].equals(model.resolve(frame).label[1:])


def test_outer_folds_pool_by_the_names_of_classes():
    tests = [table(classes=order, seed=1) for order in (("a", "b", "c"), ("c", "b", "a"))]
    models = [fitted(Table(table(classes=order))) for order in (("a", "b", "c"), ("c", "b", "a"))]
    applied = [model.apply(test) for model, test in zip(models, tests, strict=True)]
    truth, predicted = pd.concat(tests).label, pd.concat(a.response for a in applied).label
    expected = pytest.approx(oracle.f1_score(truth, predicted, average="macro"))
    assert (
        models[0].scores(Comparison.joined([a.comparison for a in applied]))["fbeta"]["f1"]
        == expected
    )
    fbeta = metaopt.get_metric("fbeta")
    assert fbeta.score(sum(fbeta.counts(a.comparison).sum(axis=0) for a in applied)) == expected


def test_ids_are_left_out_and_label_leaks_reported():
    frame = table().sort_values("label")
    ids = {"n": range(300), "name": [f"p{n}" for n in range(300)], "caseID": np.arange(300) // 3}
    assert list(Table(frame.assign(**ids)).reader.input_types) == ["size", "colour", "noise"]
    for leak in (frame.label.str.upper(), (frame.label == "yes") + frame.noise):
        with pytest.warns(Notice, match="'outcome' alone tells"):
            Table(frame.assign(outcome=leak))
    with pytest.warns(Notice, match="30 of 330 test rows repeat"):
        Table(frame).check_unseen(pd.concat([frame[::10], table(seed=1)]))


@pytest.mark.filterwarnings("error::metaopt.Notice")
def test_honest_tables_raise_no_alarm(shared):
    for path in sorted((shared / "corpora/uci").glob("*.arff")):
        assert Table(path).columns
    Table(table()).check_unseen(table(seed=1))


def test_a_tree_names_values_rightly_where_sampling_lost_one():
    colours = ["blue"] + ["green", "red"] * 20
    frame = pd.DataFrame({"colour": colours, "x": 0.5, "label": [c == "red" for c in colours]})
    with pytest.warns(Notice):
        problem = Problem(Table(frame), "c45")
    values = problem.space.complete({"sampling.scheme": "random", "sampling.negatives": 0.5})
    tree = problem.trainer(0).model(metaopt.Candidate(values), problem.task.training).describe()
    assert "red" in tree and "blue" not in tree


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "lable"}, "Did you mean 'label'"),
        ({"label": "noise", "target": "classes"}, "For a quantity, choose"),
        ({"target": "numbers"}, "row 0: the label .label. should be a number"),
        ({"order": ["no"]}, "order lacks the class .yes"),
        ({"weights": "size"}, "must be a number of 0 or more"),
        ({"label": table().label}, "gives y away"),
        ({"groups": table().colour[:3]}, "one value for each"),
        ({"positive": "maybe"}, "unknown positive class"),
        ({"features": ["label"]}, "is the label, so it is no feature"),
        ({"dev": table().drop(columns="size")}, "unknown column 'size'"),
        ({"dev": table(classes=(0, 1))}, "none of the training classes"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(UserError, match=message):
        Table(table(), **options)


def test_a_label_that_was_guessed_among_the_features_is_named():
    with pytest.warns(Notice, match="'class' was taken for the column to predict"):
        Table(table().rename(columns={"colour": "class", "label": "survived"}))


def test_a_positive_class_that_test_data_spells_otherwise_is_missed():
    task = Table(table(classes=("a", "b", "c")), positive="b")
    with pytest.warns(Notice, match="no row has the class 'b'"):
        task.check_unseen(table(classes=("A", "B", "C"), seed=1))


@pytest.mark.filterwarnings("ignore::metaopt.Notice")
@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "kernel"])
def test_a_column_that_was_empty_in_training_may_hold_text_later(tmp_path, learner):
    fitted(Table(table().assign(rare=None)), learner).save(tmp_path / "model")
    model, test = metaopt.load_model(tmp_path / "model"), table(seed=1).assign(rare=None)
    with_text = test.assign(rare=["Y", *[None] * (len(test) - 1)])
    assert model.resolve(with_text)["label"].equals(model.resolve(test)["label"])


def test_a_blend_takes_a_class_that_a_fold_lacks():
    frame = table(90, ("a", "b", "c"))
    frame.loc[0, "label"] = "once"
    model = quietly(Problem(Table(frame), "logistic"), max_trials=4).model
    assert model.predict_proba(frame).shape == (90, 4)
