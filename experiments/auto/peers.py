"""Other tuners on a table, set up as a careful user would. Each returns its held-out F1."""

import time
from typing import Any

import lightgbm
import numpy as np
import optuna
import pandas as pd
from data import rarer_class, split_table
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import StratifiedKFold

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Table:
    def __init__(self, name: str, draw: int, max_rows: int) -> None:
        train, held_out = split_table(name, draw, max_rows)
        both, positive = pd.concat([train, held_out]), rarer_class(train)
        texts = both.columns.difference(both.select_dtypes("number").columns)
        both = both.astype(dict.fromkeys(texts, "category"))
        classes = both.pop("class")
        y = np.asarray(classes == positive if positive else classes.cat.codes, int)
        self.is_binary, self.size = positive is not None, len(train)
        self.X, self.X_held_out = both.iloc[: self.size], both.iloc[self.size :]
        self.y, self.y_held_out = y[: self.size], y[self.size :]

    def f1(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return f1_score(truth, predicted, average="binary" if self.is_binary else "macro")


def best_f1(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The highest F1 at any threshold, and that threshold."""
    precision, recall, thresholds = precision_recall_curve(truth, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    return float(f1.max()), float(thresholds[f1.argmax()])


def optuna_lightgbm(table: Table, seconds: float) -> float:
    """TPE on five folds, from LightGBM's defaults, with each trial at its best threshold."""
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(table.X, table.y))
    fixed = {"verbosity": -1, "num_threads": 1, "objective": "binary"}
    if not table.is_binary:
        fixed |= {"objective": "multiclass", "num_class": table.y.max() + 1}
    sides = [(table.X.iloc[train], table.y[train], table.X.iloc[test]) for train, test in folds]
    truth = np.concatenate([table.y[test] for _, test in folds])

    def scores(settings: dict, X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
        return lightgbm.train(fixed | settings, lightgbm.Dataset(X, y)).predict(new)

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_int("n_estimators", 20, 400, log=True)
        trial.suggest_float("learning_rate", 0.02, 0.3, log=True)
        trial.suggest_int("num_leaves", 4, 64, log=True)
        trial.suggest_int("min_child_samples", 2, 100, log=True)
        trial.suggest_float("reg_lambda", 1e-3, 30, log=True)
        trial.suggest_float("colsample_bytree", 0.3, 1.0)
        found = np.concatenate([scores(trial.params, *side) for side in sides])
        if not table.is_binary:
            return table.f1(truth, found.argmax(axis=1))
        f1, threshold = best_f1(truth, found)
        trial.set_user_attr("threshold", threshold)
        return f1

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    defaults = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 31, "reg_lambda": 1e-3}
    study.enqueue_trial(defaults | {"min_child_samples": 20, "colsample_bytree": 1.0})
    study.optimize(objective, timeout=seconds)
    found = scores(study.best_params, table.X, table.y, table.X_held_out)
    threshold = study.best_trial.user_attrs.get("threshold")
    return table.f1(table.y_held_out, found >= threshold if table.is_binary else found.argmax(1))


def flaml(table: Table, seconds: float) -> float:
    """With two classes, each fold is scored at its best threshold. The model gets their mean."""
    from flaml import AutoML

    def loss(X: pd.DataFrame, y: np.ndarray, estimator: Any, *_: Any, **__: Any) -> Any:
        f1, threshold = best_f1(y, estimator.predict_proba(X)[:, 1])
        return 1 - f1, {"threshold": threshold}

    model, metric = AutoML(), loss if table.is_binary else "macro_f1"
    options = {"task": "classification", "n_jobs": 1, "verbose": 0, "seed": 0}
    model.fit(table.X, table.y, metric=metric, time_budget=seconds, **options)
    if not table.is_binary:
        return table.f1(table.y_held_out, model.predict(table.X_held_out))
    threshold = model.metrics_for_best_config[1]["threshold"]
    return table.f1(table.y_held_out, model.predict_proba(table.X_held_out)[:, 1] >= threshold)


def autogluon(table: Table, seconds: float) -> float:
    from autogluon.tabular import TabularPredictor

    metric, path = "f1" if table.is_binary else "f1_macro", f"results/auto/ag-{time.time_ns()}"
    model = TabularPredictor("class", eval_metric=metric, verbosity=0, path=path)
    frame = table.X.assign(**{"class": table.y})
    model.fit(frame, time_limit=seconds, num_cpus=1, num_bag_folds=5)
    return table.f1(table.y_held_out, model.predict(table.X_held_out))
