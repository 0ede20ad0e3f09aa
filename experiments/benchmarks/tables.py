"""Helpers for the learners' benchmarks: tables as matrices, losses, and the usual peer."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.learners import Column, Fitted, get_learner
from metaopt.learners.targets import for_numbers

Array = NDArray[Any]

CLASSES = [
    "adult",
    "magic",
    "jm1",
    "online-shoppers",
    "letter",
    "pendigits",
    "nursery",
    "shuttle",
    "kddcup",
]
NUMBERS = ["pol", "cal-housing", "elevators", "house8l", "fried"]


class Split(NamedTuple):
    X: Array
    y: Array  # floats for numbers
    new: Array
    truth: Array
    nominal: Array

    def fit(self, name: str, loss: str = "squared", **settings: Any) -> tuple[Fitted, float]:
        """The fitted learner and its CPU seconds. A quantile is 0.9."""
        learner: Any = get_learner(name, **settings)
        learner = for_numbers(learner, loss, 0.9) if self.y.dtype == float else learner
        columns = [Column(str(j), nominal) for j, nominal in enumerate(self.nominal)]
        began = time.process_time()
        return learner.fit({}, self.X, self.y, columns=columns), time.process_time() - began

    def loss(self, predictions: Array) -> float:
        """RMSE, or the log loss plus 0.01, which steadies ratios on nearly solved tables."""
        if self.y.dtype == float:
            return float(np.sqrt(np.mean((self.truth - predictions) ** 2)))
        table = (
            predictions
            if predictions.ndim == 2
            else np.column_stack([1 - predictions, predictions])
        )
        return 0.01 - np.log(table[np.arange(len(table)), self.truth].clip(1e-15)).mean()


def predict(fitted: Fitted, X: Array) -> Array:
    return fitted.scores(X) if fitted.predicts_numbers else fitted.probabilities(X)


def read_split(folder: Path, name: str, seed: int, rows: int | None = None) -> Split:
    """Three quarters to train on, or `rows`, from NAME.csv.* in a subfolder."""
    path = next(folder.glob(f"*/{name}.csv.*"))
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    labels = table.pop("target" if "target" in table else "class")
    nominal = np.array([not pd.api.types.is_numeric_dtype(table[each]) for each in table])
    for each in table.columns[nominal]:
        table[each] = np.where(table[each].isna(), np.nan, pd.factorize(table[each])[0])
    X = table.to_numpy(float)
    train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [3 * len(X) // 4])
    train, y = train[:rows], labels.to_numpy()
    if name in NUMBERS:
        return Split(X[train], y[train] * 1.0, X[test], y[test] * 1.0, nominal)
    seen = np.unique(y[train])
    test = test[np.isin(y[test], seen)]
    return Split(
        X[train], seen.searchsorted(y[train]), X[test], seen.searchsorted(y[test]), nominal
    )


def early_stopped_lightgbm(
    X: Array, y: Array, nominal: Array, weights: Any = None, groups: Any = None, **settings: Any
) -> tuple[Any, float]:
    """63 leaves and up to 600 trees, stopped 20 rounds after its best on a tenth of the rows."""
    began, classes = time.process_time(), 0 if y.dtype == float else y.max() + 1
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    held = np.random.default_rng(0).permutation(units.max() + 1)[units] % 10 == 0
    usual = {"num_leaves": 63, "verbosity": -1, "num_threads": 1}
    usual["objective"] = {0: "l2", 2: "binary"}.get(classes, "multiclass")
    usual["num_class"] = classes if classes > 2 else 1
    train, valid = (
        lightgbm.Dataset(
            X[rows],
            y[rows],
            weight=None if weights is None else weights[rows],
            categorical_feature=np.flatnonzero(nominal).tolist(),
        )
        for rows in (~held, held)
    )
    stopping = lightgbm.early_stopping(20, verbose=False)
    booster = lightgbm.train(usual | settings, train, 600, [valid], callbacks=[stopping])
    return booster, time.process_time() - began


def summary(gaps: Any, ratios: Any) -> str:
    """Mean differences in the logarithm of a loss, as percentages, and ratios of times."""
    gaps = 100 * np.asarray(gaps)
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return (
        f"loss {gaps.mean():+.1f}% ± {error:.1f}, median {np.median(gaps):+.1f}%, worst "
        f"{gaps.max():+.1f}%, lower on {np.sum(gaps < 0)} of {len(gaps)}; "
        f"time {np.exp(np.log(ratios).mean()):.2f}, at most {np.max(ratios):.2f}"
    )
