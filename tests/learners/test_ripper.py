import operator
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaopt.errors import Notice, UserError
from metaopt.learners import Ripper, storage
from tests.learners.tables import NOMINAL, byte_table, float_table

COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge}


@parametrize_with_checks([Ripper()])
def test_estimator_checks(estimator, check):
    check(estimator)


def fit(X, y, weights=None, **options):
    return Ripper(categorical_features=NOMINAL, **options).fit(X, y, weights)


def overlapping(rows=4000, seed=0):
    """A rare class whose chance rises smoothly, so that costs decide where the rules end."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [5, 30, 8, 2, 30], (rows, 5)).astype(np.uint8)
    return X, rng.random(rows) < (X[:, 1] / 29 * X[:, 4] / 29) ** 2


def follow(text, X):
    """Apply printed rules. Yields each one's class, printed coverage and errors, and rows."""
    left = np.ones(len(X), bool)
    for line in text.splitlines():
        rows = left.copy()
        for column, symbol, value in re.findall(r"x(\d+) (\S+) (\S+)", line):
            values = X[:, int(column)].round(9)
            rows &= COMPARISONS[symbol](values, np.round(float(value), 9)) & ~np.isnan(values)
        label, covered, wrong = re.search(r"(\d+) \(covers (\S+), (\S+) wrong\)$", line).groups()
        yield int(label), float(covered), float(wrong), rows
        left &= ~rows


@pytest.mark.parametrize("seed", range(40))
def test_printed_rules_predictions_and_probabilities_agree(seed):
    rng = np.random.default_rng(seed)
    make, classes = rng.choice([byte_table, float_table]), rng.choice([2, 3])
    X, y = make(int(rng.choice([9, 64, 700, 5000])), seed, classes)
    y = np.where(rng.random(len(y)) < 0.15, rng.permutation(y), y).astype(int)
    weights = [np.ones(len(y)), rng.integers(0, 4, len(y)), rng.random(len(y)) * 3][seed % 3]
    model = fit(
        X,
        y,
        weights,
        class_order=rng.choice(["+freq", "-freq", "mdl"]),
        negative_tests=rng.random() < 0.5,
        passes=rng.integers(3),
        loss_ratio=rng.choice([0.05, 0.3, 1, 4]),
    )
    rules = list(follow(model.to_text(), X))
    predicted, probabilities = model.predict(X), model.predict_proba(X)
    assert sum(rows.sum() for *_, rows in rules) == len(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    for k, (label, covered, wrong, rows) in enumerate(rules):
        assert (predicted[rows] == label).all()
        assert covered == pytest.approx(weights[rows].sum(), abs=0.006)
        assert wrong == pytest.approx(weights[rows & (y != label)].sum(), abs=0.006)
        if k < len(rules) - 1:
            assert model.loss_ratio * wrong < covered - wrong + 0.01
        if k < len(rules) - 1 or classes == 2:
            assert (probabilities[rows].max(axis=1).astype(np.float32) > 0.5).all()


def test_finds_a_planted_concept_under_noise():
    model = fit(*byte_table(4000))
    X, y = byte_table(4000, seed=1, noise=0)
    assert model.score(X, y) > 0.99
    assert len(model.to_text().splitlines()) == 3


def test_learns_no_rule_from_noise():
    X, _ = byte_table(3000)
    y = np.random.default_rng(1).random(3000) < 0.2
    assert fit(X, y).to_text() == f"otherwise False (covers 3000, {y.sum()} wrong)"


def test_probabilities_are_class_shares_adjusted_for_cost():
    X = np.repeat([[0], [1]], [900, 100], axis=0)
    y = np.repeat([0, 1, 0, 1], [891, 9, 60, 40])
    assert Ripper().fit(X, y).predict([[1]]) == 0
    scores = Ripper(loss_ratio=0.25).fit(X, y).predict_proba([[0], [1]])[:, 1]
    assert scores == pytest.approx([9 / (9 + 891 / 4), 40 / (40 + 60 / 4)])


def test_lower_loss_ratio_raises_recall():
    (X, y), (X_new, y_new) = overlapping(), overlapping(seed=1)
    recalls = [
        np.mean([fit(X, y, loss_ratio=r, random_state=s).predict(X_new)[y_new] for s in range(5)])
        for r in (2, 1, 0.5, 0.1)
    ]
    assert (np.diff(recalls) > 0).all()
    assert recalls[-1] > recalls[1] + 0.1


def test_weights_on_positives_raise_recall():
    X, y = overlapping()
    assert fit(X, y, 1 + 3 * y).predict(X)[y].mean() > fit(X, y).predict(X)[y].mean() + 0.2


def test_simplification_shortens_the_rules():
    X, y = overlapping()
    tests = [
        sum(fit(X, y, simplification=s, random_state=k).to_text().count("x") for k in range(5))
        for s in (0.1, 1, 10)
    ]
    assert tests[0] > tests[1] > tests[2]


def test_passes_shorten_the_rules_and_lose_no_accuracy():
    train, test = byte_table(2000, noise=0.15), byte_table(4000, seed=1, noise=0)
    raw, optimised = ([fit(*train, passes=p, random_state=s) for s in range(5)] for p in (0, 2))
    assert sum(len(m.to_text()) for m in optimised) < sum(len(m.to_text()) for m in raw)
    assert sum(m.score(*test) for m in optimised) >= sum(m.score(*test) for m in raw)


def test_min_coverage_counts_growing_positives():
    X, y = np.repeat([[0], [1]], [200, 6], axis=0), np.repeat([0, 1], [200, 6])
    assert Ripper(min_coverage=4).fit(X, y).predict([[1]]) == 1
    assert Ripper(min_coverage=5).fit(X, y).predict([[1]]) == 0


def test_class_order_decides_the_default():
    x = np.repeat(np.arange(10), 40)
    y = np.select([x < 5, x % 2 == 1], ["common", "scattered"], "rare")
    X = pd.DataFrame({"x": x.astype(str), "low": x < 5})

    def order(how):
        text = Ripper(class_order=how).fit(X, y).to_text()
        return list(dict.fromkeys(re.findall(r"(\w+) \(covers", text)))

    assert order("+freq") == ["rare", "scattered", "common"]
    assert order("-freq") == ["common", "scattered", "rare"]
    assert order("mdl") == ["common", "rare", "scattered"]


def test_negative_tests_pass_unseen_values_but_not_missing_ones():
    X = pd.DataFrame({"word": np.repeat([*"abcde", None], [300, 20, 20, 20, 20, 30])})
    y = X.word.isin([*"bcde"])
    new = pd.DataFrame({"word": ["a", "b", "z", None]})
    assert Ripper().fit(X, y).predict(new).tolist() == [False, True, False, False]
    negating = Ripper(negative_tests=True).fit(X, y)
    assert negating.predict(new).tolist() == [False, True, True, False]
    assert negating.to_text().startswith("if word != a then True (covers 80, 0 wrong)\n")


def test_text_uses_the_given_names():
    X = np.array([[colour, size] for colour in range(3) for size in range(10)] * 9, np.uint8)
    model = Ripper(categorical_features=[0]).fit(X, (X[:, 0] == 1) & (X[:, 1] <= 6))
    assert model.to_text(["colour", "size"], [["red", "green", "blue"], None]) == (
        "if colour = green and size <= 6 then True (covers 63, 0 wrong)\n"
        "otherwise False (covers 207, 0 wrong)"
    )


def test_more_distinct_values_than_two_bytes_hold():
    x = np.random.default_rng(0).normal(size=(70_000, 1))
    model = Ripper().fit(x, x[:, 0] > 1)
    assert model.predict([[0.99], [1.01], [np.nan]]).tolist() == [False, True, False]


def test_row_order_and_zero_weight_rows_change_nothing_but_the_seed_does():
    X, y = overlapping()
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    rows = np.random.default_rng(1).permutation(np.flatnonzero(weights))
    text = fit(X, y, weights).to_text()
    assert fit(X[rows], y[rows], weights[rows]).to_text() == text
    assert fit(X, y, weights, random_state=1).to_text() != text


def test_one_class_and_an_empty_column():
    X = np.array([[np.nan, 1], [np.nan, 2], [np.nan, 3]])
    assert Ripper().fit(X, [7, 7, 7]).predict_proba(X).tolist() == [[1], [1], [1]]
    assert Ripper().fit(X, [0, 1, 1], [0, 1, 1]).predict(X).tolist() == [1, 1, 1]


def test_saves_without_pickle(tmp_path):
    X, y = float_table(classes=3)
    model = fit(X, y)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        storage.save(archive, "", model, {})
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        loaded, _ = storage.load(archive, "", trust=False)
    assert loaded.to_text() == model.to_text()
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


def test_normalised_weights_get_a_notice():
    X, y = byte_table()
    with pytest.warns(Notice, match="Scale the weights"):
        fit(X, y, np.full(len(y), 1 / len(y)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("class_order", "freq"),
        ("negative_tests", "no"),
        ("simplification", -1),
        ("min_coverage", 0),
        ("passes", 1.5),
        ("loss_ratio", float("nan")),
        ("random_state", "x"),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(UserError, match=name):
        fit(*byte_table(), **{name: value})
