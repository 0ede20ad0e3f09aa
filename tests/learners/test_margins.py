import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score

from metaopt.learners import Column, get_learner
from metaopt.learners.margins import margins_from_scores, scores_from_margins

SIZES = np.geomspace(1e-3, 1e12, 4000)
MARGINS = np.concatenate([-SIZES[::-1], [0], SIZES])


def test_moderate_margins_give_the_logistic_function_and_the_softmax():
    margins = np.random.default_rng(0).uniform(-7.5, 7.5, (200, 4))
    np.testing.assert_allclose(scores_from_margins(2 * margins[:, 0]), expit(2 * margins[:, 0]))
    np.testing.assert_allclose(scores_from_margins(margins), softmax(margins, axis=1))


def test_any_margins_keep_their_order_and_come_back():
    scores = scores_from_margins(MARGINS)
    assert np.all(np.diff([0, *scores, 1]) > 0)
    np.testing.assert_allclose(margins_from_scores(scores), MARGINS, rtol=1e-5)
    assert np.isfinite(margins_from_scores([0.0, 1.0])).all()


def test_the_margins_of_several_classes_come_back_less_the_largest():
    margins = np.column_stack([MARGINS, MARGINS / 3, np.ones(len(MARGINS))])
    scores = scores_from_margins(margins)
    assert np.array_equal(scores.argmax(axis=1), margins.argmax(axis=1))
    expected = margins - margins.max(axis=1, keepdims=True)
    np.testing.assert_allclose(margins_from_scores(scores), expected, rtol=1e-9, atol=1e-12)


def test_an_adapted_classifier_keeps_the_ranking_of_its_large_margins():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) * 100
    y = X[:, 0] + rng.normal(0, 80, 400) > 0
    fitted = get_learner(SGDClassifier()).fit({}, X, y, columns=[Column(n, False) for n in "ab"])
    margins = fitted.estimator.decision_function(X)
    assert np.median(np.abs(margins)) > 100
    assert roc_auc_score(y, fitted.scores(X)) == pytest.approx(roc_auc_score(y, margins))
    assert np.array_equal(fitted.scores(X) > 0.5, margins > 0)
