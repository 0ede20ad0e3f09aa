"""Probabilities from any scikit-learn classifier, including one that gives only margins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners.parameters import parameters_of

_LARGEST_PLAIN_MARGIN = 15.0  # from about 37, the logistic function rounds to 1


def probabilities_of(classifier: Any, X: Any, classes: NDArray[Any], **keywords: Any) -> Floats:
    """A column for each of the `classes` that the classifier was fitted on.

    They come from `predict_proba`, which gets the `keywords`, or else from the margins, or else
    from `predict`. The likeliest class is the one that the classifier predicts.
    """
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X, **keywords), float)
    if hasattr(classifier, "decision_function") and (len(classes) == 2 or not _is_ovo(classifier)):
        margins = np.asarray(classifier.decision_function(X), float)
        scores = scores_from_margins(margins.ravel() if margins.shape[1:] == (1,) else margins)
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
    return np.asarray(np.reshape(classifier.predict(X), (-1, 1)) == classes, float)


def scores_from_margins(margins: ArrayLike) -> Floats:
    """The logistic function of a vector of margins, or the softmax of each row of a matrix.

    Large margins are compressed first, so that scores stay inside (0, 1) and keep their order.
    """
    margins = np.asarray(margins, float)
    if margins.ndim < 2:
        return np.asarray(1 / (1 + np.exp(-_compressed(margins))))
    odds = np.exp(_compressed(margins - margins.max(axis=1, keepdims=True)))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def margins_from_scores(scores: ArrayLike) -> Floats:
    """The inverse of `scores_from_margins`. In a matrix, each row's largest margin is 0."""
    scores = np.asarray(scores, float).clip(0, 1)  # a mean or a tuned threshold may lie outside
    with np.errstate(divide="ignore"):
        rival = np.log1p(-scores) if scores.ndim < 2 else np.log(scores.max(axis=1, keepdims=True))
        return _expanded(np.log(scores) - rival)


def _compressed(margins: Floats) -> Floats:
    plain = margins.clip(-_LARGEST_PLAIN_MARGIN, _LARGEST_PLAIN_MARGIN)
    excess = np.abs(margins - plain).clip(max=1e300)
    return np.asarray(plain + np.sign(margins) * np.log1p(np.log1p(excess)))


def _expanded(log_odds: Floats) -> Floats:
    plain = log_odds.clip(-_LARGEST_PLAIN_MARGIN, _LARGEST_PLAIN_MARGIN)
    excess = np.abs(log_odds - plain).clip(max=np.log1p(np.log1p(1e300)))
    return np.asarray(plain + np.sign(log_odds) * np.expm1(np.expm1(excess)))


def _is_ovo(classifier: Any) -> bool:
    """An SVC may give a margin for each pair of classes, and three classes make three pairs."""
    settings = parameters_of(classifier, deep=True).items()
    return "ovo" in [value for name, value in settings if name.endswith("decision_function_shape")]
