"""Each metric as a goal: how metaopt is asked for it, a careful user's recipe, and its measure.

The recipe is a soft vote of LightGBM, extra trees and logistic regression, decoded for the metric.
All measures are scikit-learn's or plain sums, in percent, and higher is better.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from peers import Table
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import metaopt

PRECISION = 0.8
_BOOSTER = {"learning_rate": 0.05, "n_estimators": 150, "num_leaves": 15, "reg_lambda": 1.0}


class Goal(NamedTuple):
    metric: Any
    recipe: Callable[[], np.ndarray]  # its predictions for the held-out rows
    measure: Callable[[np.ndarray], float]
    needs_probabilities: bool = False


def encoded(model: Any) -> Any:
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (indicators, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(columns, model)


def vote() -> Any:
    members = [
        ("boosting", LGBMClassifier(**_BOOSTER, n_jobs=1, verbosity=-1)),
        ("trees", ensemble.ExtraTreesClassifier(200, random_state=0)),
        ("linear", LogisticRegression(max_iter=500)),
    ]
    return encoded(ensemble.VotingClassifier(members, voting="soft"))


def calibrated(table: Table) -> np.ndarray:
    model = CalibratedClassifierCV(vote(), method="temperature", ensemble=False)
    return model.fit(table.X, table.y).predict_proba(table.X_held_out)


def thresholded(table: Table, measure: Callable[..., float]) -> np.ndarray:
    thresholds = np.r_[np.geomspace(0.0005, 0.05, 30), np.linspace(0.06, 0.99, 70)]
    scoring = metrics.make_scorer(measure)
    model = TunedThresholdClassifierCV(vote(), scoring=scoring, thresholds=thresholds)
    return model.fit(table.X, table.y).predict(table.X_held_out)


def decided(table: Table, measure: Callable[..., float], prior_power: float) -> np.ndarray:
    """With several classes, the probabilities are divided by a power of the classes' shares."""
    if table.is_binary:
        return thresholded(table, measure)
    return (calibrated(table) / np.bincount(table.y) ** prior_power).argmax(axis=1)


def by_decisions(table: Table, name: str, measure: Any, prior_power: float) -> Goal:
    recipe = partial(decided, table, measure, prior_power)
    return Goal(name, recipe, lambda found: 100 * measure(table.y_held_out, found))


def cost(table: Table, of_a_miss: float) -> Goal:
    """Missing the rarest class costs `of_a_miss`, and each more frequent one less, down to 1.

    The measure is the share that is saved of the cost of the best constant answer.
    """
    count, names = len(table.names), table.names
    ranks = np.argsort(np.argsort(-np.bincount(table.y), kind="stable"))
    matrix = (1 - np.eye(count)) * (of_a_miss ** (ranks / (count - 1)))[:, np.newaxis]
    costs = {
        true: dict(zip(names, row, strict=True)) for true, row in zip(names, matrix, strict=True)
    }

    def recipe() -> np.ndarray:
        if table.is_binary:
            return thresholded(table, lambda truth, found: -matrix[truth, found].mean())
        return (calibrated(table) @ matrix).argmin(axis=1)

    def saved(found: np.ndarray) -> float:
        constant = matrix[table.y_held_out, matrix[table.y].sum(axis=0).argmin()].sum()
        return 100 * (1 - matrix[table.y_held_out, found].sum() / constant)

    return Goal(metaopt.get_metric("cost", costs=costs), recipe, saved)


def recall_at_precision(table: Table) -> Goal:
    """The measure is the recall, or 0 if the precision is missed."""

    def measure(truth: np.ndarray, found: np.ndarray) -> float:
        holds = metrics.precision_score(truth, found, zero_division=0) >= PRECISION
        return holds * metrics.recall_score(truth, found)

    metric = metaopt.get_metric("recall_at_precision", precision=PRECISION)
    return by_decisions(table, metric, measure, 0)


def kappa(table: Table, order: list[str]) -> Goal:
    """The recipe predicts the rank as a number, and cuts it at the classes' quantiles."""
    ranks = np.array([order.index(name) for name in table.names])

    def recipe() -> np.ndarray:
        members = [
            ("boosting", LGBMRegressor(**_BOOSTER, n_jobs=1, verbosity=-1)),
            ("trees", ensemble.ExtraTreesRegressor(200, max_features=0.5, random_state=0)),
            ("linear", Ridge()),
        ]
        model, truth = encoded(ensemble.VotingRegressor(members)), ranks[table.y]
        unseen = cross_val_predict(model, table.X, truth, cv=KFold(5, shuffle=True, random_state=0))
        cuts = np.quantile(unseen, np.cumsum(np.bincount(truth))[:-1] / len(truth))
        found = np.searchsorted(cuts, model.fit(table.X, truth).predict(table.X_held_out))
        return np.argsort(ranks)[found]

    def measure(found: np.ndarray) -> float:
        sides = ranks[table.y_held_out], ranks[found]
        return 100 * metrics.cohen_kappa_score(*sides, weights="quadratic")

    return Goal("kappa", recipe, measure)


def auc(table: Table) -> Goal:
    def measure(found: np.ndarray) -> float:
        return 100 * metrics.roc_auc_score(table.y_held_out, found[:, 1])

    return Goal("auc", partial(calibrated, table), measure, needs_probabilities=True)


def log_loss(table: Table) -> Goal:
    """The measure is the share that is saved of the loss of the classes' shares."""
    shares = np.tile(np.bincount(table.y) / len(table.y), (len(table.y_held_out), 1))

    def saved(found: np.ndarray) -> float:
        return 100 * (1 - table.loss(found) / table.loss(shares))

    return Goal("log_loss", partial(calibrated, table), saved, needs_probabilities=True)
