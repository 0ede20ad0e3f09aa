"""Other tuners on a table, set up as a careful user would. Each returns its held-out score.

On small tables they optimise F1, and on large ones the log loss or the RMSE.
"""

import tempfile
from typing import Any

import lightgbm
import numpy as np
import optuna
import pandas as pd
from data import SMALL, rarer_class, split_table, tables
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, train_test_split

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Table:
    """Text columns are categories, and classes are numbers. Of two, the rarer one is 1."""

    def __init__(self, name: str, draw: int, max_rows: int) -> None:
        (train, held_out), about = split_table(name, draw, max_rows), tables().loc[name]
        both, size = pd.concat([train, held_out]), len(train)
        truth, self.names = both.pop(about.label), []
        texts = both.columns.difference(both.select_dtypes("number").columns)
        both = both.astype(dict.fromkeys(texts, "category"))
        if about.kind != "numbers":
            positive = rarer_class(train[about.label])
            self.names = sorted(set(truth), key=lambda each: (each == positive, each))
            truth = truth.map(self.names.index)
        self.X, self.X_held_out = both.iloc[:size], both.iloc[size:]
        self.y, self.y_held_out = truth.to_numpy()[:size], truth.to_numpy()[size:]
        self.is_binary, self.is_small = len(self.names) == 2, max_rows <= SMALL

    def f1(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return metrics.f1_score(truth, predicted, average="binary" if self.is_binary else "macro")

    def loss(self, predicted: np.ndarray) -> float:
        if not self.names:
            return metrics.root_mean_squared_error(self.y_held_out, predicted)
        return metrics.log_loss(self.y_held_out, predicted, labels=range(len(self.names)))

    @property
    def for_lightgbm(self) -> dict[str, Any]:
        classes = len(self.names)
        objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
        fixed = {"verbosity": -1, "num_threads": 1, "objective": objective}
        return fixed | ({"num_class": classes} if classes > 2 else {})


def stopped_early(table: Table, settings: dict[str, Any], trees: int) -> lightgbm.Booster:
    strata = table.y if table.names else None
    X, X_stop, y, y_stop = train_test_split(
        table.X, table.y, test_size=0.1, stratify=strata, random_state=0
    )
    train = lightgbm.Dataset(X, y)
    stopping = {"valid_sets": [train.create_valid(X_stop, y_stop)]}
    settings = table.for_lightgbm | {"early_stopping_round": 20} | settings
    return lightgbm.train(settings, train, trees, **stopping)


def one_lightgbm(table: Table, seconds: float) -> float:
    """A penalty of 1 keeps it from diverging on rare classes."""
    settings = {"num_leaves": 63, "reg_lambda": 1.0}
    return table.loss(stopped_early(table, settings, 600).predict(table.X_held_out))


def best_f1(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The highest F1 at any threshold, and that threshold."""
    precision, recall, thresholds = metrics.precision_recall_curve(truth, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    return float(f1.max()), float(thresholds[f1.argmax()])


def tuned(objective: Any, most_leaves: int, start: dict[str, Any], seconds: float) -> optuna.Study:
    def suggesting(trial: optuna.Trial) -> float:
        if "n_estimators" in start:
            trial.suggest_int("n_estimators", 20, 400, log=True)
        trial.suggest_float("learning_rate", 0.02, 0.3, log=True)
        trial.suggest_int("num_leaves", 4, most_leaves, log=True)
        trial.suggest_int("min_child_samples", 2, 100, log=True)
        trial.suggest_float("reg_lambda", 1e-3, 30, log=True)
        trial.suggest_float("colsample_bytree", 0.3, 1.0)
        return objective(trial)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    usual = {"learning_rate": 0.1, "min_child_samples": 20, "colsample_bytree": 1.0}
    study.enqueue_trial(usual | start)
    study.optimize(suggesting, timeout=seconds)
    return study


def optuna_lightgbm(table: Table, seconds: float) -> float:
    """On a large table, TPE from `one_lightgbm`, with every trial stopped early."""
    if table.is_small:
        return _optuna_on_folds(table, seconds)
    models = []

    def objective(trial: optuna.Trial) -> float:
        models.append(model := stopped_early(table, trial.params, 2000))
        (loss,) = model.best_score["valid_0"].values()
        return -loss

    study = tuned(objective, 255, {"num_leaves": 63, "reg_lambda": 1.0}, seconds)
    return table.loss(models[study.best_trial.number].predict(table.X_held_out))


def _optuna_on_folds(table: Table, seconds: float) -> float:
    """TPE on five folds, from LightGBM's defaults, with each trial at its best threshold."""
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(table.X, table.y))
    sides = [(table.X.iloc[train], table.y[train], table.X.iloc[test]) for train, test in folds]
    truth = np.concatenate([table.y[test] for _, test in folds])

    def scores(settings: dict, X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
        return lightgbm.train(table.for_lightgbm | settings, lightgbm.Dataset(X, y)).predict(new)

    def objective(trial: optuna.Trial) -> float:
        found = np.concatenate([scores(trial.params, *side) for side in sides])
        if not table.is_binary:
            return table.f1(truth, found.argmax(axis=1))
        f1, threshold = best_f1(truth, found)
        trial.set_user_attr("threshold", threshold)
        return f1

    start = {"n_estimators": 100, "num_leaves": 31, "reg_lambda": 1e-3}
    study = tuned(objective, 64, start, seconds)
    found = scores(study.best_params, table.X, table.y, table.X_held_out)
    threshold = study.best_trial.user_attrs.get("threshold")
    return table.f1(table.y_held_out, found >= threshold if table.is_binary else found.argmax(1))


def flaml(table: Table, seconds: float) -> float:
    """For binary F1, each fold is scored at its best threshold. The model gets their mean."""
    from flaml import AutoML

    def loss(X: pd.DataFrame, y: np.ndarray, estimator: Any, *_: Any, **__: Any) -> Any:
        f1, threshold = best_f1(y, estimator.predict_proba(X)[:, 1])
        return 1 - f1, {"threshold": threshold}

    model, new = AutoML(), table.X_held_out
    task = "classification" if table.names else "regression"
    options = {"task": task, "n_jobs": 1, "verbose": 0, "seed": 0, "time_budget": seconds}
    if not table.is_small:
        model.fit(table.X, table.y, metric="log_loss" if table.names else "rmse", **options)
        return table.loss(model.predict_proba(new) if table.names else model.predict(new))
    model.fit(table.X, table.y, metric=loss if table.is_binary else "macro_f1", **options)
    if not table.is_binary:
        return table.f1(table.y_held_out, model.predict(new))
    threshold = model.metrics_for_best_config[1]["threshold"]
    return table.f1(table.y_held_out, model.predict_proba(new)[:, 1] >= threshold)


def autogluon(table: Table, seconds: float) -> float:
    """With five bagging folds on a small table, and its usual holdout on a large one."""
    from autogluon.tabular import TabularPredictor

    metric = "log_loss" if table.names else "rmse"
    if table.is_small:
        metric = "f1" if table.is_binary else "f1_macro"
    kind = {0: "regression", 2: "binary"}.get(len(table.names), "multiclass")
    frame, new = table.X.assign(truth=table.y), table.X_held_out
    with tempfile.TemporaryDirectory() as path:
        model = TabularPredictor("truth", kind, metric, path, verbosity=0)
        model.fit(frame, time_limit=seconds, num_cpus=1, num_bag_folds=5 * table.is_small)
        if table.is_small:
            return table.f1(table.y_held_out, model.predict(new))
        return table.loss(np.asarray((model.predict_proba if table.names else model.predict)(new)))
