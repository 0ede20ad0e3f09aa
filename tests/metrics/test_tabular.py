"""The metrics of tables against scikit-learn's, on random rows with weights, ties and groups."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from metaopt import Comparison, get_metric
from metaopt.metrics import Decisions

NAMES = ("b", "c", "a", "d")
COSTS = {true: {found: i * 3 + j for j, found in enumerate(NAMES)} for i, true in enumerate(NAMES)}


def values(metric, rng, truth, predicted, weights, **facts):
    """The value from the counts of seven groups, and that of `scores` for several totals."""
    rows = Decisions(
        truth, predicted, rng.integers(7, size=len(truth)), 7, weights=weights, **facts
    )
    totals = metric.counts(Comparison.from_decisions(rows)).sum(axis=0)
    return [metric.value(totals), metric.scale.value(metric.scores(np.array([totals] * 2))[1])]


def constrained(required, other, truth, found, sample_weight):
    options = {"sample_weight": sample_weight, "zero_division": 0}
    return other(truth, found, **options) * (required(truth, found, **options) >= 0.5)


def mean_cost(truth, found, sample_weight):
    return np.average(truth * 3 + found, weights=sample_weight)


def auc(truth, table, sample_weight):
    return metrics.roc_auc_score(truth, table, multi_class="ovr", sample_weight=sample_weight)


OF_CLASSES = {
    "accuracy": ({}, metrics.accuracy_score),
    "balanced_accuracy": ({}, metrics.balanced_accuracy_score),
    "mcc": ({}, metrics.matthews_corrcoef),
    "kappa": ({}, partial(metrics.cohen_kappa_score, weights="quadratic")),
    "cost": ({"costs": COSTS}, mean_cost),
    "auc": ({}, auc),
    "log_loss": ({}, metrics.log_loss),
    "brier": ({}, metrics.brier_score_loss),
    "recall_at_precision": (
        {"precision": 0.5},
        partial(constrained, metrics.precision_score, metrics.recall_score),
    ),
    "precision_at_recall": (
        {"recall": 0.5},
        partial(constrained, metrics.recall_score, metrics.precision_score),
    ),
}
OF_NUMBERS = {
    "rmse": ({}, metrics.root_mean_squared_error),
    "rmsle": ({}, metrics.root_mean_squared_log_error),
    "mae": ({}, metrics.mean_absolute_error),
    "mape": ({}, metrics.mean_absolute_percentage_error),
    "r2": ({}, metrics.r2_score),
    "pinball": ({"quantile": 0.9}, partial(metrics.mean_pinball_loss, alpha=0.9)),
}


@pytest.mark.parametrize("name", OF_CLASSES)
def test_a_metric_of_classes_equals_its_oracle(name):
    options, oracle = OF_CLASSES[name]
    for seed in range(24):
        rng, count = np.random.default_rng(seed), 2 if "_at_" in name else 2 + seed % 3
        truth = np.r_[np.arange(count), rng.integers(count, size=rng.integers(5, 60))]
        table = rng.integers(1, 4, (len(truth), count)) + np.eye(count)[truth] * (seed % 2)
        table /= table.sum(axis=1, keepdims=True)
        weights = rng.uniform(0.1, 5, len(truth)) if seed % 4 else None
        scores, found = table[:, 1] if count == 2 else table, table.argmax(axis=1)
        facts = {"classes": NAMES[:count], "order": NAMES[:count], "has_positive": count == 2}
        given = scores if name in ("auc", "log_loss", "brier") else found
        ours = values(
            get_metric(name, **options), rng, truth, found, weights, scores=scores, **facts
        )
        assert ours == pytest.approx([oracle(truth, given, sample_weight=weights)] * 2, abs=1e-9)


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_a_metric_of_numbers_equals_its_oracle(name):
    options, oracle = OF_NUMBERS[name]
    for seed in range(24):
        rng = np.random.default_rng(seed)
        truth, found = rng.lognormal(seed % 5, 1, (2, rng.integers(3, 60)))
        weights = rng.uniform(0.1, 5, len(truth)) if seed % 4 else None
        ours = values(get_metric(name, **options), rng, truth, found, weights, has_positive=False)
        assert ours == pytest.approx([oracle(truth, found, sample_weight=weights)] * 2)


def test_resampling_the_counts_of_auc_gives_its_true_spread():
    rng, metric = np.random.default_rng(0), get_metric("auc")

    def counts():
        truth = rng.random(400) < 0.3
        scores = 1 / (1 + np.exp(-truth.astype(float) - rng.normal(size=400)))
        rows = Decisions(truth.astype(int), scores > 0.5, np.arange(400), 400, scores, ("n", "y"))
        return metric.counts(Comparison.from_decisions(rows))

    fresh = [metric.score(counts().sum(axis=0)) for _ in range(300)]
    resampled = metric.scores(rng.multinomial(400, np.full(400, 1 / 400), 300) @ counts())
    assert resampled.std() == pytest.approx(np.std(fresh), rel=0.2)
