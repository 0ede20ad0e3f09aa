"""Searches decode their scores for the metric. The oracle is the rule that made the data."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import metaopt
from metaopt import Problem, Real, Table, UserError, get_metric
from tests.searching import quietly


def two_classes(rows, bias, seed=0):
    rng = np.random.default_rng([seed, rows])
    X = rng.normal(size=(rows, 3))
    chances = expit(2 * X[:, 0] + X[:, 1] + bias)
    return X, (rng.random(rows) < chances).astype(int), chances


def three_classes(rows):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, 3))
    logits = X + np.array([2, 0, -1])
    return X, (logits + rng.gumbel(size=X.shape)).argmax(axis=1), softmax(logits, axis=1)


def tuned(X, y, metric, learner="logistic", **options):
    return quietly(Problem(Table(X, y), learner, metric, **options), "threshold")


@pytest.mark.parametrize("miss", [5, 100, 1000])
def test_any_ratio_of_costs_gets_nearly_the_least_cost(miss):
    (X, y, _), (new, _, chances) = two_classes(4000, -5), two_classes(20_000, -5)
    model = tuned(X, y, get_metric("cost", costs={0: {1: 1}, 1: {0: miss}})).model

    def expected_cost(found):
        return np.where(found == 1, 1 - chances, miss * chances).mean()

    assert expected_cost(model.predict(new)) < 1.1 * expected_cost(chances > 1 / (1 + miss))


def test_a_threshold_stays_in_the_users_range():
    cost, space = get_metric("cost", costs={0: {1: 1}, 1: {0: 100}}), Real(0.2, 0.6)
    result = tuned(*two_classes(1000, -3)[:2], cost, space={"decoding.threshold": space})
    assert result.model.values["decoding.threshold"] == 0.2


def test_several_classes_get_the_decision_of_least_cost():
    (X, y, _), (new, _, chances) = three_classes(1500), three_classes(10_000)
    matrix = np.array([[0, 1, 1], [4, 0, 1], [30, 8, 0]])
    costs = {true: dict(enumerate(row)) for true, row in enumerate(matrix.tolist())}
    found, risks = tuned(X, y, get_metric("cost", costs=costs)).model.predict(new), chances @ matrix
    assert risks[np.arange(len(new)), found].mean() < 1.03 * risks.min(axis=1).mean()


def test_offsets_find_the_rare_classes_for_balanced_accuracy():
    (X, y, _), (new, truth, chances) = three_classes(1500), three_classes(10_000)
    best = metrics.balanced_accuracy_score(truth, (chances / chances.mean(axis=0)).argmax(axis=1))
    found = tuned(X, y, "balanced_accuracy").model.predict(new)
    assert metrics.balanced_accuracy_score(truth, found) > best - 0.02


def test_cut_points_beat_the_likeliest_class_in_kappa():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = np.digitize(X[:, 0] + rng.normal(size=6000), [-2, -0.7, 0.7, 2])
    scores = [
        metrics.cohen_kappa_score(y[1000:], found, weights="quadratic")
        for metric in ("kappa", "accuracy")
        for found in [tuned(X[:1000], y[:1000], metric).model.predict(X[1000:])]
    ]
    assert scores[0] > scores[1] + 0.03


def test_a_required_precision_holds_on_new_data():
    new, truth, _ = two_classes(20_000, -1)
    metric = get_metric("recall_at_precision", precision=0.8)
    results = [tuned(*two_classes(1200, -1, seed)[:2], metric) for seed in range(10)]
    found = [each.model.predict(new) for each in results]
    assert sum(metrics.precision_score(truth, each) >= 0.8 for each in found) >= 9
    assert min(metrics.recall_score(truth, each) for each in found) > 0.3
    assert all(0.8 < each.expected.chance < 1 for each in results)


def test_a_precision_that_cannot_be_had_is_reported():
    X, y, _ = two_classes(500, -1)
    with pytest.warns(metaopt.Notice, match="precision of 0.95 cannot be had"):
        result = tuned(X[:, 2:], y, get_metric("recall_at_precision", precision=0.95))
    assert "cannot be had" in result.warnings[-1]


def test_overconfident_probabilities_are_calibrated_for_the_log_loss(tmp_path):
    (X, y, _), (new, truth, chances) = two_classes(1200, 0), two_classes(5000, 0)
    echoes = [0, 1] * 4  # naive Bayes counts each as new evidence
    X, new = (rows[:, echoes] + np.arange(8) for rows in (X, new))
    tuned(X, y, "log_loss", GaussianNB()).model.save(tmp_path / "m")
    found = metaopt.load_model(tmp_path / "m", trust=True).predict_proba(new)
    assert metrics.log_loss(truth, found) < 1.03 * metrics.log_loss(truth, chances)


def test_a_scorer_gets_margins_as_scikit_learn_gives_them():
    X, y, _ = two_classes(300, 0)
    hinge = metrics.make_scorer(
        metrics.hinge_loss, greater_is_better=False, response_method="decision_function"
    )
    result = quietly(Problem(Table(X, y), LinearSVC(), hinge), "default", test=(X[:50] + 1, y[:50]))
    assert abs(result.test.score) == pytest.approx(
        -hinge(LinearSVC().fit(X, y), X[:50] + 1, y[:50])
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda a, b: np.mean(a != b), "higher for wrong"), (lambda a, y_prob: 0.0, "probabilities")],
)
def test_a_plain_function_is_not_maximised_wrongly(function, message):
    with pytest.raises(UserError, match=message):
        Problem(Table(*two_classes(50, 0)[:2]), LogisticRegression(), function)
