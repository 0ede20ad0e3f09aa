"""The cost of a trial with a learner that costs nothing, against RandomizedSearchCV and Optuna.

    python experiments/benchmarks/trials.py [--trials N] [--rows N] [--folds N] [--repeats N]

Each program draws the same number of random values of one parameter, and scores each by its
cross-validated accuracy on one core. metaopt also writes its journal and result files, and logs to
a SQLite store of MLflow. The others keep their trials in memory. Bare Optuna has the least that an
objective can do: slice, fit, predict and compare, without `cross_val_score`.

A time is that of the whole call, divided by the trials, and is the median over the repeats. The
programs take turns, after a first call that imports the libraries and creates the store.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from common import peak_megabytes
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold, cross_val_score

import metaopt
from metaopt.learners import Learner
from strategies import RandomSearch

COLUMNS = 20
PEER = "RandomizedSearchCV"
Search = Callable[[int, int], float]  # from the number of trials and a seed to the best cut


class Cut(ClassifierMixin, BaseEstimator):
    """Learns nothing, and says yes where the first column is above `cut`."""

    def __init__(self, cut: float = 0.0) -> None:
        self.cut = cut

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X: Any) -> Any:
        return (X[:, 0] > self.cut).astype(int)


def table(rows: int, seed: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(seed)
    X = rng.random((rows, COLUMNS))
    return X, (X[:, 0] + rng.normal(0, 0.15, rows) > 0.6).astype(int)


def contenders(X: Any, y: Any, folds: int) -> dict[str, Search]:
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    learner = Learner("cut", Cut(), metaopt.Space({"learner.cut": metaopt.Real(0, 1, default=0.0)}))
    problem = metaopt.Problem(metaopt.Table(frame), learner, "accuracy", folds=folds)
    splits = list(StratifiedKFold(folds).split(X, y))

    def randomized(trials: int, seed: int) -> float:
        search = RandomizedSearchCV(
            Cut(), {"cut": uniform()}, n_iter=trials, cv=folds, random_state=seed
        )
        return search.fit(X, y).best_params_["cut"]

    def by_hand(model: Cut) -> float:
        return np.mean([np.mean(model.fit(X[a], y[a]).predict(X[b]) == y[b]) for a, b in splits])

    def by_sklearn(model: Cut) -> float:
        return cross_val_score(model, X, y, cv=splits).mean()

    def with_optuna(score: Callable[[Cut], float], trials: int, seed: int) -> float:
        sampler = optuna.samplers.RandomSampler(seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(lambda trial: score(Cut(trial.suggest_float("cut", 0, 1))), trials)
        return study.best_params["cut"]

    def with_metaopt(trials: int, seed: int, **options: Any) -> float:
        strategy = RandomSearch(trials=trials, groups=("learner",))
        with tempfile.TemporaryDirectory() as out:
            options = {"out": out, "seed": seed, "jobs": 1, "progress": False} | options
            result = metaopt.optimize(problem, strategy, **options)
        return result.best.candidate.values.number("learner.cut")

    return {
        PEER: randomized,
        "Optuna, bare": partial(with_optuna, by_hand),
        "Optuna, cross_val_score": partial(with_optuna, by_sklearn),
        'metaopt, child_runs="all"': partial(with_metaopt, child_runs="all"),
        'metaopt, child_runs="best"': partial(with_metaopt, child_runs="best"),
        "metaopt, no journal or MLflow": partial(with_metaopt, out=None, tracking=False),
    }


def measure(search: Search, trials: int, seed: int, unseen: tuple[Any, Any]) -> dict[str, float]:
    cuts, wall, cpu = [], time.perf_counter(), time.process_time()
    megabytes = peak_megabytes(lambda: cuts.append(search(trials, seed)))
    return {
        "wall ms": 1000 * (time.perf_counter() - wall) / trials,
        "CPU ms": 1000 * (time.process_time() - cpu) / trials,
        "peak MB": megabytes,
        "held-out accuracy": 100 * np.mean(Cut(*cuts).predict(unseen[0]) == unseen[1]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searches = contenders(*table(arguments.rows, 0), arguments.folds)
    unseen = table(20_000, 1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for search in searches.values():
            search(2, 0)
        runs = pd.DataFrame(
            {"program": name, **measure(search, arguments.trials, seed, unseen)}
            for seed in range(arguments.repeats)
            for name, search in searches.items()
        )
    medians = runs.groupby("program", sort=False).median()
    for clock in ("wall", "CPU"):
        medians[f"{clock} ratio"] = medians[f"{clock} ms"] / medians[f"{clock} ms"][PEER]
    print(vars(arguments), medians.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
