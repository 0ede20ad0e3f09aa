"""Searches on held-out data, on one core.

    python experiments/auto/benchmark.py PART [--systems NAME ...] [--datasets NAME ...]

Each run is added to results.csv beside this file, and is not repeated; summary.py has the tables.
A portfolio never comes from the data set that it is tested on. Runs with a time limit need an idle
core. The peers need `pip install "flaml[automl]"` and, in an environment of its own,
`pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"`. The system "0.1" needs that
release of metaopt.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import peers
import recipes
from data import LARGE, SMALL, TEXTS, Draw, load, split_table, tables
from portfolios import portfolio_without
from threadpoolctl import threadpool_limits

import metaopt
from strategies import Auto

RESULTS = Path(__file__).with_name("results.csv")
KEYS = ["part", "system", "dataset", "draw"]
FIGURES = ["held_out", "search", "expected", "low", "high", "trials", "seconds", "cpu"]
LOSSES = ("log_loss", "rmse")
ORDERS = {
    "wine-white": list("345678"),
    "abalone": ["1-8", "9-10", "11+"],
    "car": ["unacc", "acc", "good", "vgood"],
    "student-dropout": ["Dropout", "Enrolled", "Graduate"],
    "hall-of-fame": list("021"),
}

Row = dict[str, float]
System = Callable[[str, int], Row]
quietly = partial(metaopt.optimize, jobs=1, tracking=False, progress=False)


class Part(NamedTuple):
    datasets: Iterable[str]
    draws: int
    systems: dict[str, System]


def timed(work: Callable[[], Any]) -> tuple[Any, Row]:
    began, cpu = time.perf_counter(), time.process_time()
    outcome = work()
    return outcome, {"seconds": time.perf_counter() - began, "cpu": time.process_time() - cpu}


def search(draw: Draw, learner: Any, metric: Any, strategy: Any, **options: Any) -> Row:
    problem = metaopt.Problem(draw.task, learner, metric)
    result, row = timed(lambda: quietly(problem, strategy, **options))
    counts = problem.metric.counts(result.model.apply(draw.held_out).comparison)
    scores = {
        "held_out": problem.metric.score(counts.sum(axis=0)) * (-1 if metric in LOSSES else 1)
    }
    scores["search"] = result.scores[result.best.scored_on]
    if expected := result.expected:
        scores |= {"expected": expected.score, "low": expected.low, "high": expected.high}
    return row | scores | {"trials": len(result.trials)}


def auto(name: str, size: int, **options: Any) -> Auto:
    pool = "pairs" if name in TEXTS else "small" if size == SMALL else "large"
    return Auto(portfolio=portfolio_without(pool, name), **options)


def ours(learner: Any = "auto", strategy: Any = None, size: int = SMALL, **options: Any) -> System:
    """For F1, R² or CoNLL F1, and on large tables for the log loss or the RMSE."""

    def run(name: str, draw: int) -> Row:
        data = load(name, draw, size)
        metrics = LOSSES if size == LARGE else ("f1", "r2")
        metric = "conll" if name in TEXTS else metrics[tables().kind[name] == "numbers"]
        return search(data, learner, metric, strategy or auto(name, size), seed=draw, **options)

    return run


def peer(tuner: Callable[[peers.Table, float], float], seconds: float, size: int) -> System:
    def run(name: str, draw: int) -> Row:
        score, row = timed(partial(tuner, peers.Table(name, draw, size), seconds))
        return row | {"held_out": score}

    return run


def peers_at(size: int, *limits: int) -> dict[str, System]:
    tuners = {"Optuna": peers.optuna_lightgbm, "FLAML": peers.flaml}
    found = {f"{n} {s} s": peer(tuner, s, size) for n, tuner in tuners.items() for s in limits}
    return found | {"AutoGluon 60 s": peer(peers.autogluon, 60, size)}


def cpu_of(*key: Any) -> float:
    return pd.read_csv(RESULTS).set_index(KEYS).cpu[key]


def beside_lightgbm(times: int, name: str, draw: int) -> Row:
    seconds = times * max(cpu_of("large", "LightGBM", name, draw), 3)
    return ours(size=LARGE, max_seconds=seconds)(name, draw)


def on_noise(metric: str, learner: str, strategy: str, trials: int, name: str, draw: int) -> Row:
    """Real features with random labels, so that every model's score is one half."""
    rng = np.random.default_rng([draw, *name.encode()])
    train, held_out = (
        rows.assign(**{"class": rng.permutation(len(rows)) % 2})
        for rows in split_table(name, draw, 300)
    )
    data = Draw(metaopt.Table(train, "class"), held_out)
    return search(data, learner, metric, strategy, max_trials=trials) | {"held_out": 0.5}


def named(datasets: Iterable[str], draws: int, learner: str) -> Part:
    systems = {
        "0.1": ours(learner, "default", tune_decoding=True),
        "default, tuned": ours(learner, "threshold"),
        **{each: ours(learner, each, max_trials=60) for each in ("mmst", "genetic", "optuna")},
    }
    return Part(datasets, draws, systems)


def for_goal(part: str, goal_of: Callable[..., recipes.Goal], datasets: Iterable[str]) -> Part:
    """`auto` gets the CPU time that the recipe took."""

    def recipe(name: str, draw: int) -> Row:
        goal = goal_of(peers.Table(name, draw, SMALL), name)
        found, row = timed(goal.recipe)
        return row | {"held_out": goal.measure(found)}

    def optimised(metric: str | None, name: str, draw: int) -> Row:
        goal = goal_of(table := peers.Table(name, draw, SMALL), name)
        (train, held_out), seconds = (
            split_table(name, draw, SMALL),
            cpu_of(part, "recipe", name, draw),
        )
        options = {"positive": table.names[1]} if table.is_binary else {}
        if goal.metric == "kappa" and not metric:
            options["order"] = ORDERS[name]
        problem = metaopt.Problem(
            metaopt.Table(train, "class", **options), metric=metric or goal.metric
        )
        result, row = timed(partial(quietly, problem, auto(name, SMALL), max_seconds=seconds))
        model, places = result.model, table.names.index
        if goal.needs_probabilities:
            found = model.predict_proba(held_out)[:, np.argsort([*map(places, model.classes_)])]
        else:
            found = np.array([*map(places, model.predict(held_out))])
        says_no = any("cannot be had" in each for each in result.warnings)
        return row | {"held_out": goal.measure(found), "expected": 0 if says_no else np.nan}

    usual = "accuracy" if part == "macro-f1" else "f1"
    systems = {"auto": partial(optimised, None), f"auto for {usual}": partial(optimised, usual)}
    return Part(datasets, 1, {"recipe": recipe, **systems})


def goals(two: pd.Index, many: pd.Index) -> dict[str, Part]:
    scorers, every = recipes.metrics, two.union(many)

    def decisions(metric: str, measure: Any, prior_power: float) -> Any:
        return lambda table, _: recipes.by_decisions(table, metric, measure, prior_power)

    found = {
        "cost-5": (lambda table, _: recipes.cost(table, 5), two),
        "cost-100": (lambda table, _: recipes.cost(table, 100), two),
        "cost-1000": (lambda table, _: recipes.cost(table, 1000), two),
        "cost-matrix": (lambda table, _: recipes.cost(table, 10), many),
        "balanced": (decisions("balanced_accuracy", scorers.balanced_accuracy_score, 1), every),
        "mcc": (decisions("mcc", scorers.matthews_corrcoef, 0), every),
        "macro-f1": (decisions("f1", partial(scorers.f1_score, average="macro"), 0.3), many),
        "kappa": (lambda table, name: recipes.kappa(table, ORDERS[name]), ORDERS),
        "precision": (lambda table, _: recipes.recall_at_precision(table), two),
        "auc": (lambda table, _: recipes.auc(table), two),
        "log-loss": (lambda table, _: recipes.log_loss(table), every),
    }
    return {part: for_goal(part, *each) for part, each in found.items()}


@cache
def parts() -> dict[str, Part]:
    def having(condition: str) -> pd.Index:
        return tables().query(condition).index

    two, many = having("classes == 2"), having("classes > 2")
    small, large = two.union(many), having("rows >= 15000")
    ten_trials = partial(ours, max_trials=10)
    return {
        "small": Part(
            small,
            1,
            {f"auto {s} s": ours(max_seconds=s) for s in (1, 3, 10)} | peers_at(SMALL, 10, 60),
        ),
        "large": Part(
            large,
            1,
            {
                "LightGBM": peer(peers.one_lightgbm, 0, LARGE),
                "auto in its time": partial(beside_lightgbm, 1),
                "auto in five times that": partial(beside_lightgbm, 5),
                "auto 60 s": ours(size=LARGE, max_seconds=60),
                **peers_at(LARGE, 60),
            },
        ),
        "classes": Part(small, 1, {"auto": ten_trials()}),
        "many-rows": Part(large, 1, {"auto": ours(size=LARGE, max_seconds=3)}),
        "numbers": Part(having("kind == 'numbers' and time != time"), 1, {"auto": ten_trials()}),
        "raw": Part(
            having("is_raw and kind != 'numbers' and time != time"), 3, {"auto": ten_trials()}
        ),
        "in-time": Part(having("time == time"), 12, {"auto": ten_trials()}),
        "coreference": Part(TEXTS, 4, {"auto": ten_trials()}),
        "noise": Part(
            two,
            1,
            {
                "genetic": partial(on_noise, "accuracy", "c45", "genetic", 600),
                "auto": partial(on_noise, "accuracy", "auto", "auto", 20),
                "auto for AUC": partial(on_noise, "auc", "auto", "auto", 20),
            },
        ),
        **{
            f"gum-{each}": named(["gum"], draws, each)
            for each, draws in (("c45", 4), ("boosting", 2))
        },
        **{
            f"tables-{each}": named(two, draws, each)
            for each, draws in (("c45", 6), ("boosting", 1))
        },
        **goals(two, many),
    }


def main() -> None:
    global RESULTS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts())
    parser.add_argument("--systems", nargs="+")
    parser.add_argument("--datasets", nargs="+")
    parser.add_argument("--first-draw", type=int, default=0, help="100 or more to develop on")
    parser.add_argument("--draws", type=int)
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if not (RESULTS := arguments.results).exists():
        RESULTS.write_text(",".join([*KEYS, *FIGURES]) + "\n")
    done = set(pd.read_csv(RESULTS, dtype={"system": str})[KEYS].itertuples(index=False, name=None))
    search(load("cmc", 0, 100), "auto", "f1", Auto(trials=12))  # so that no timed run imports
    for part in arguments.parts:
        datasets, draws, systems = parts()[part]
        chosen = [
            each for each in systems if each in (arguments.systems or systems.keys() - {"0.1"})
        ]
        for draw in range(arguments.first_draw, arguments.first_draw + (arguments.draws or draws)):
            for dataset in (each for each in datasets if each in (arguments.datasets or datasets)):
                for key in ((part, system, dataset, draw) for system in chosen):
                    if key not in done:
                        row = dict(zip(KEYS, key, strict=True)) | systems[key[1]](dataset, draw)
                        frame = pd.DataFrame([row], columns=[*KEYS, *FIGURES])
                        frame.to_csv(
                            RESULTS, mode="a", header=False, index=False, float_format="%.5g"
                        )
                        print(frame.to_string(header=False, index=False), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
