"""Held-out F1 of `MetaSearchCV` with `auto` and of three other searches, on a user's own pipeline.

All get the same pipeline, space, five folds and number of candidates, within `--fits` fits in all.
Optuna and the genetic search also begin at the pipeline's own values, as `auto` does. With two
classes, each peer is scored again after `TunedThresholdClassifierCV`, as a careful user would.

The peers need `pip install optuna-integration sklearn-genetic-opt`. Each result is appended to
`--out`, and the same command resumes.
"""

import argparse
import json
import random
import time
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import pandas as pd
from data import rarer_class, split_table
from lightgbm import LGBMClassifier
from optuna.distributions import FloatDistribution, IntDistribution
from optuna_integration import OptunaSearchCV
from scipy.stats import loguniform, randint
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn_genetic import GASearchCV
from sklearn_genetic.space import Continuous, Integer

from metaopt import MetaSearchCV

FOLDS = 5
FINAL_FITS = 10  # the most members of a blend; a peer's refit and threshold take seven
POPULATION = 10  # GASearchCV's own 50 would leave no generation within the budget
TABLES = [
    *("adult", "bank-marketing", "churn", "credit-g", "cylinder-bands", "jm1", "magic"),
    *("online-shoppers", "pc4", "abalone", "cmc", "student-dropout"),
]
# A classifier, and each parameter's bounds. Whole bounds are uniform, and others log-uniform.
LEARNERS: dict[str, tuple[Any, dict[str, tuple[float, float]]]] = {
    "lightgbm": (
        LGBMClassifier(reg_lambda=0.01, n_jobs=1, verbose=-1, random_state=0),
        {
            "learning_rate": (0.01, 0.3),
            "num_leaves": (4, 64),
            "min_child_samples": (2, 60),
            "colsample_bytree": (0.2, 1.0),
            "reg_lambda": (0.01, 30.0),
        },
    ),
    "svm": (SVC(gamma=0.02), {"C": (0.01, 1000.0), "gamma": (0.0001, 1.0)}),
}


class Counted(Pipeline):
    fits = 0

    def fit(self, X: Any, y: Any = None, **params: Any) -> Any:
        Counted.fits += 1
        return super().fit(X, y, **params)


class Setting(NamedTuple):
    pipeline: Pipeline
    bounds: dict[str, tuple[Any, Any]]
    X: pd.DataFrame
    y: pd.Series
    scoring: str
    trials: int
    seed: int

    @property
    def options(self) -> dict[str, Any]:
        cv = StratifiedKFold(FOLDS, shuffle=True, random_state=self.seed)
        return {"scoring": self.scoring, "cv": cv}

    @property
    def start(self) -> dict[str, Any]:
        return {name: self.pipeline.get_params()[name] for name in self.bounds}

    def space(self, whole: Any, real: Any) -> dict[str, Any]:
        bounds = self.bounds.items()
        return {
            k: (whole if isinstance(low, int) else real)(low, high) for k, (low, high) in bounds
        }

    def scipy_space(self) -> dict[str, Any]:
        return self.space(lambda low, high: randint(low, high + 1), loguniform)


def auto(s: Setting) -> Any:
    options = {"max_trials": s.trials, "max_members": FINAL_FITS, "random_state": s.seed}
    return MetaSearchCV(s.pipeline, s.scipy_space(), **s.options, **options).fit(s.X, s.y)


def randomized(s: Setting) -> Any:
    options = {"n_iter": s.trials, "random_state": s.seed}
    search = RandomizedSearchCV(s.pipeline, s.scipy_space(), **s.options, **options)
    return search.fit(s.X, s.y).best_estimator_


def with_optuna(s: Setting) -> Any:
    space = s.space(IntDistribution, lambda low, high: FloatDistribution(low, high, log=True))
    sampler = optuna.samplers.TPESampler(seed=s.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(s.start)
    search = OptunaSearchCV(s.pipeline, space, n_trials=s.trials, study=study, **s.options)
    return search.fit(s.X, s.y).best_estimator_


class Spent(Exception):
    """`GASearchCV` can stop only between generations, so its scorer ends it."""


def genetic(s: Setting) -> Any:
    tried: list[dict[str, Any]] = []
    scores: list[float] = []

    def scorer(pipeline: Any, X: Any, y: Any) -> float:
        tried.append({name: pipeline.get_params()[name] for name in s.bounds})
        scores.append(get_scorer(s.scoring)(pipeline, X, y))
        if len(scores) == FOLDS * s.trials:
            raise Spent
        return scores[-1]

    random.seed(s.seed)  # it draws from both global generators
    np.random.seed(s.seed)
    search = GASearchCV(
        clone(s.pipeline),
        cv=s.options["cv"],
        scoring=scorer,
        param_grid=s.space(Integer, lambda low, high: Continuous(low, high, "log-uniform")),
        population_size=POPULATION,
        generations=s.trials,
        warm_start_configs=[s.start],
        error_score="raise",
        refit=False,
        verbose=False,
    )
    search.return_train_score = False  # its constructor ignores this argument
    with suppress(Spent):
        search.fit(s.X, s.y)
    assert Counted.fits == len(scores) == FOLDS * s.trials
    best = tried[FOLDS * np.reshape(scores, (-1, FOLDS)).mean(axis=1).argmax()]
    return clone(s.pipeline).set_params(**best).fit(s.X, s.y)


SEARCHES = {
    "auto": auto,
    "RandomizedSearchCV": randomized,
    "OptunaSearchCV": with_optuna,
    "GASearchCV": genetic,
}


def run(table: str, seed: int, learner: str, fits: int, search: str) -> dict[str, Any]:
    train, test = split_table(table, seed)
    positive = rarer_class(train)
    (X, y), held_out = (
        (rows.drop(columns="class"), (rows["class"] == positive) * 1 if positive else rows["class"])
        for rows in (train, test)
    )
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0,
    )
    classifier, bounds = LEARNERS[learner]
    pipeline = Counted([("columns", columns), ("clf", classifier)])
    bounds = {f"clf__{name}": each for name, each in bounds.items()}
    scoring = "f1" if positive else "f1_macro"
    setting = Setting(pipeline, bounds, X, y, scoring, (fits - FINAL_FITS) // FOLDS, seed)

    Counted.fits, began = 0, time.process_time()
    model = careful = SEARCHES[search](setting)
    if positive and search != "auto":
        careful = TunedThresholdClassifierCV(model, **setting.options).fit(X, y)
    return {
        "fits_used": Counted.fits,
        "seconds": time.process_time() - began,
        "score": get_scorer(scoring)(model, *held_out),
        "with_threshold": get_scorer(scoring)(careful, *held_out),
        "expected": getattr(model, "expected_score_", None),
    }


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Seeds are averaged first, so that the standard errors are over the tables."""
    means = results.groupby(["search", "table"]).mean(numeric_only=True)
    rows = means[["fits_used", "seconds"]].groupby("search").mean()
    for kind in ("score", "with_threshold"):
        by_table = 100 * means[kind].unstack("search")
        leads = by_table.rsub(by_table["auto"], axis=0)
        rows[kind], rows[f"lead_{kind}"], rows[f"se_{kind}"] = (
            by_table.mean(),
            leads.mean(),
            leads.sem(),
        )
    return rows.round(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--learner", choices=LEARNERS, default="lightgbm")
    parser.add_argument("--fits", type=int, default=160)
    parser.add_argument("--out", type=Path, default=Path("results/search_cv.jsonl"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.touch()
    done = list(map(json.loads, arguments.out.read_text().splitlines()))
    results = []
    for seed, table, search in product(arguments.seeds, arguments.tables, SEARCHES):
        key = {
            "table": table,
            "seed": seed,
            "learner": arguments.learner,
            "fits": arguments.fits,
            "search": search,
        }
        if (result := next((each for each in done if key.items() <= each.items()), None)) is None:
            result = key | run(**key)
            with arguments.out.open("a") as file:
                print(json.dumps(result), file=file)
            print(f"{table}, seed {seed}, {search}: {100 * result['score']:.1f}", flush=True)
        results.append(result)
    print(summary(pd.DataFrame(results)).to_string())


if __name__ == "__main__":
    main()
