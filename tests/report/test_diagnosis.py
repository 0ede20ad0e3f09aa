import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from metaopt import Document, Mention, get_metric
from metaopt.metrics import Comparison, Decisions, compare
from metaopt.results.diagnosis import diagnose


def diagnosed(labels, predicted, scores, metric, **more):
    rows = Decisions(labels, predicted, np.zeros(len(labels), int), 1, scores, **more)
    return diagnose(Comparison.from_decisions(rows), get_metric(metric))


def test_two_classes_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, weights = rng.random(500), rng.random(500)
    labels = (rng.random(500) < scores**2).astype(int)
    sides = labels, (scores > 0.3).astype(int)
    found = diagnosed(*sides, scores, "mcc", classes=("n", "y"), weights=weights)
    cells = sorted(found["confusion"], key=lambda each: (each["true"], each["predicted"]))
    expected = metrics.confusion_matrix(*sides, sample_weight=weights).ravel()
    assert [each["rows"] for each in cells] == pytest.approx(expected)
    oracles = metrics.recall_score, metrics.precision_score, metrics.matthews_corrcoef
    for threshold, *own in list(zip(*found["thresholds"].values(), strict=True))[::9]:
        expected = [each(labels, scores > threshold, sample_weight=weights) for each in oracles]
        assert own == pytest.approx(expected)
    bins = diagnosed(*sides, scores, "auc")["calibration"]
    own = [[each[key] for each in bins] for key in ("observed", "predicted")]
    np.testing.assert_allclose(own, calibration_curve(labels, scores, n_bins=10))


def test_of_many_classes_only_the_commonest_errors_are_kept():
    labels = np.arange(400) % 40
    predicted = np.where(labels == 7, 3, np.where(np.arange(400) < 40, (labels + 1) % 40, labels))
    names = {"classes": tuple(f"c{k}" for k in range(40)), "has_positive": False}
    found = diagnosed(labels, predicted, np.eye(40)[predicted], "accuracy", **names)
    assert found["classes"] is None and len(found["confusion"]) == 15
    assert found["confusion"][0] == {"true": "c7", "predicted": "c3", "rows": 10, "of": 10}


@pytest.mark.parametrize(("size", "bins"), [(9, 0), (25, 2), (5000, 10)])
def test_residuals_are_of_ten_rows_at_least(size, bins):
    predicted = np.arange(size, dtype=float)
    found = diagnosed(predicted + 3, predicted, predicted, "rmse", has_positive=False)["residuals"]
    assert [each["quantiles"] for each in found] == [[3] * 5] * bins


def test_each_error_of_a_resolver_has_its_kind():
    words = ("Ann", "met", "Bob", "and", "she", "told", "him", "it", "rained")
    ann, bob, she, him, it = (Mention(n, n + 1) for n in (0, 2, 4, 6, 7))
    key = Document("story", words, (0,), ((ann, she), (bob, him)))
    found = diagnose(compare(key, key.with_chains(((ann, bob), (she, him, it)))), get_metric("muc"))
    assert {(each["error"], each["type"], each["mentions"]) for each in found["errors"]} == {
        ("Linked, but starts an entity", "proper", 1),
        ("Not linked to its entity", "pronoun", 1),
        ("Linked to another entity", "pronoun", 1),
        ("In a chain, but not in the key", "pronoun", 1),
    }
