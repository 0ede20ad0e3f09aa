"""Other systems on a raw table, each set up as its careful user would. Each returns predictions.

AutoGluon pins its own libraries, so it runs as this file, in the Python that AUTOGLUON names.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def skrub(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, metric: str) -> Any:
    from skrub import tabular_pipeline

    return (
        tabular_pipeline("classifier" if metric == "f1_macro" else "regressor")
        .fit(X, y)
        .predict(new)
    )


def optuna_lightgbm(
    X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, metric: str, seconds: float, *, in_order: bool
) -> Any:
    """skrub encodes the columns. Trees stop early, on three folds or on a large table's holdout."""
    import lightgbm
    import optuna
    from sklearn.model_selection import KFold, TimeSeriesSplit
    from skrub import TableVectorizer, ToCategorical

    began = time.process_time()
    encoder = TableVectorizer(low_cardinality=ToCategorical()).fit(X)
    X, new = (encoder.transform(each).rename(columns=lambda n: f"c{hash(n)}") for each in (X, new))
    is_large = len(X) > 5000
    splitter = (
        TimeSeriesSplit(3)
        if in_order
        else KFold(5 if is_large else 3, shuffle=True, random_state=0)
    )
    folds = list(splitter.split(X))[-1 if is_large else 0 :]
    fixed = {"objective": {"rmse": "l2", "mae": "l1"}[metric], "metric": metric, "verbose": -1}
    fixed |= {"num_threads": 1, "bagging_freq": 1, "feature_pre_filter": False}
    data = lightgbm.Dataset(X, y, free_raw_data=False)

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_float("learning_rate", 0.02, 0.3, log=True)
        trial.suggest_int("num_leaves", 4, 255, log=True)
        trial.suggest_int("min_data_in_leaf", 2, 100, log=True)
        trial.suggest_float("feature_fraction", 0.3, 1)
        trial.suggest_float("bagging_fraction", 0.5, 1)
        trial.suggest_float("lambda_l2", 1e-3, 100, log=True)
        stop = lightgbm.early_stopping(30, verbose=False)
        losses = lightgbm.cv(fixed | trial.params, data, 2000, folds, callbacks=[stop])
        trial.set_user_attr("trees", len(losses[f"valid {metric.replace('mae', 'l1')}-mean"]))
        return float(losses[f"valid {metric.replace('mae', 'l1')}-mean"][-1])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    start = {"learning_rate": 0.1, "num_leaves": 31, "min_data_in_leaf": 20, "lambda_l2": 1e-3}
    study.enqueue_trial(start | {"feature_fraction": 1.0, "bagging_fraction": 1.0})
    while not study.trials[0].value or time.process_time() - began < seconds:
        study.optimize(objective, 1)
    return lightgbm.train(
        fixed | study.best_params, data, study.best_trial.user_attrs["trees"]
    ).predict(new)


def autogluon(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, metric: str, seconds: float) -> Any:
    with tempfile.TemporaryDirectory() as name:
        X.assign(**{y.name: y}).to_parquet(Path(name, "train.parquet"))
        new.to_parquet(Path(name, "new.parquet"))
        command = [os.environ["AUTOGLUON"], __file__, name, y.name, metric, str(seconds)]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})
        return np.asarray(pd.read_parquet(Path(name, "predicted.parquet")).iloc[:, 0])


def _autogluon_here(folder: Path, label: str, metric: str, seconds: float) -> None:
    """Its libraries are imported outside its time. If no model fits in that, it gets more."""
    import catboost  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401
    from autogluon.tabular import TabularPredictor

    train = pd.read_parquet(folder / "train.parquet")
    kind = "multiclass" if metric == "f1_macro" else "regression"
    for factor in (1, 2, 4, 8, 16):
        model = TabularPredictor(label, kind, metric, str(folder / str(factor)), verbosity=0)
        model.fit(train, time_limit=factor * seconds, num_cpus=1, raise_on_no_models_fitted=False)
        if model.model_names():
            break
    predicted = model.predict(pd.read_parquet(folder / "new.parquet"))
    predicted.to_frame().to_parquet(folder / "predicted.parquet")


if __name__ == "__main__":
    _autogluon_here(Path(sys.argv[1]), sys.argv[2], sys.argv[3], float(sys.argv[4]))
