"""`auto`, `robust`, `expected` and `history` on held-out data, on one core.

    python experiments/auto/benchmark.py PART [--systems NAME ...] [--datasets NAME ...]
    python experiments/auto/benchmark.py summary

Each run is added to results.csv beside this file, and is not repeated. A portfolio never comes
from the data set that it is tested on. Runs with a time limit need an idle core. The peers need
`pip install "flaml[automl]"` and, in an environment of its own,
`pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"`.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
from data import TEXTS, Draw, load, table_index
from portfolios import portfolio_without

import metaopt
from metaopt.learners.threads import thread_limit
from strategies import Auto, Genetic, OptunaSearch, RandomSearch

RESULTS = Path(__file__).with_name("results.csv")
KEYS = ["part", "system", "dataset", "draw"]
FIGURES = ["held_out", "search", "expected", "low", "high", "trials", "seconds", "cpu"]
JOINT = ("features", "learner", "sampling")
TRIALS = 45

Row = dict[str, float]
System = Callable[[str, int], Row]


def timed(work: Callable[[], Any]) -> tuple[Any, Row]:
    began, cpu = time.perf_counter(), time.process_time()
    outcome = work()
    return outcome, {"seconds": time.perf_counter() - began, "cpu": time.process_time() - cpu}


def search(draw: Draw, learner: Any, strategy: Any, **options: Any) -> tuple[metaopt.Result, Row]:
    problem = draw.problem(learner)
    quietly = partial(metaopt.optimize, jobs=1, tracking=False, progress=False)
    result, row = timed(lambda: quietly(problem, strategy, **options))
    counts = problem.metric.counts(result.model.apply(draw.held_out).comparison)
    scores = {"held_out": problem.metric.score(counts.sum(axis=0))}
    scores["search"] = result.scores[result.best.scored_on]
    if expected := result.expected:
        scores |= {"expected": expected.score, "low": expected.low, "high": expected.high}
    return result, row | {k: 100 * v for k, v in scores.items()} | {"trials": len(result.trials)}


def ours(learner: Any, strategy: Any = None, data: Any = load, **options: Any) -> System:
    """Without a strategy, `auto` with the portfolio that was learned without the data set."""

    def run(name: str, draw: int) -> Row:
        chosen = strategy or Auto(portfolio=portfolio_without(name))
        return search(data(name, draw), learner, chosen, seed=draw, **options)[1]

    return run


def peer(tuner: Callable[[peers.Table, float], float], seconds: float, rows: int = 1000) -> System:
    def run(name: str, draw: int) -> Row:
        score, row = timed(partial(tuner, peers.Table(name, draw, rows), seconds))
        return row | {"held_out": 100 * score}

    return run


def in_a_fifth(name: str, draw: int) -> Row:
    runs = pd.read_csv(RESULTS).set_index(KEYS)
    seconds = runs.loc[("coreference", "boosting threshold", name, draw), "cpu"]
    return ours("auto", max_seconds=seconds / 5)(name, draw)


def noise(name: str, draw: int) -> Draw:
    """Real features with random labels, so that every model's accuracy is 50."""
    table = peers.Table(name, draw, 300)
    rng = np.random.default_rng([draw, *name.encode()])
    train, held_out = (
        X.assign(**{"class": rng.permutation(len(X)) % 2}) for X in (table.X, table.X_held_out)
    )
    return Draw(metaopt.Table(train, "class", features=list(table.X)), held_out, "accuracy", 5)


@cache
def cold_search(name: str, draw: int) -> tuple[metaopt.Result, Row]:
    return search(load(name, draw), "c45", OptunaSearch(TRIALS, ("learner", "decoding")), seed=draw)


def with_history(name: str, draw: int) -> Row:
    """The history is the searches of the six tables that follow this one in the alphabet."""
    names = list(two_classes())
    others = [names[(names.index(name) + step) % len(names)] for step in range(1, 7)]
    history = [cold_search(other, draw)[0] for other in others]
    strategy = OptunaSearch(TRIALS, ("learner", "decoding"))
    return ours("c45", strategy, history=history, max_trials=TRIALS // 3)(name, draw)


def two_classes() -> pd.Index:
    return table_index().query("classes == 2").index


def parts() -> dict[str, tuple[Any, int, dict[str, System]]]:
    """Each part's data sets, number of draws and systems. The first system is the control."""
    tables, larger = table_index(), partial(load, max_rows=10_000)
    optuna, genetic = OptunaSearch(None, JOINT), Genetic(None)
    capped = partial(ours, "c45", max_trials=TRIALS)
    opening = partial(ours, "auto", max_trials=10)
    return {
        "tables": (
            tables.index,
            1,
            {
                "Optuna 10 s": peer(peers.optuna_lightgbm, 10),
                "auto 10 s": ours("auto", max_seconds=10),
                "FLAML 10 s": peer(peers.flaml, 10),
                "Optuna 60 s": peer(peers.optuna_lightgbm, 60),
                "FLAML 60 s": peer(peers.flaml, 60),
                "AutoGluon 60 s": peer(peers.autogluon, 60),
            },
        ),
        "large": (
            tables["rows"].nlargest(8).index,
            1,
            {
                "Optuna 60 s": peer(peers.optuna_lightgbm, 60, 10_000),
                "auto 60 s": ours("auto", data=larger, max_seconds=60),
                "FLAML 60 s": peer(peers.flaml, 60, 10_000),
                "AutoGluon 60 s": peer(peers.autogluon, 60, 10_000),
            },
        ),
        "ablation": (
            tables.index,
            1,
            {
                "auto, 10 trials": opening(),
                "no blend": opening(select="best"),
                "no portfolio": opening(Auto(portfolio=())),
                "no kernel": ours(["bagging", "boosting", "logistic"], max_trials=10),
                "with local search, 30 trials": ours("auto", max_trials=30),
            },
        ),
        "coreference": (
            TEXTS,
            3,
            {
                "boosting threshold": ours("boosting", "threshold"),
                "auto in a fifth of its time": in_a_fifth,
                "auto 45 s": ours("auto", max_seconds=45),
            },
        ),
        "coreference-c45": (
            TEXTS,
            3,
            {
                "optuna 100 trials": ours("c45", optuna, max_trials=100),
                "auto 25 trials": ours("c45", max_trials=25),
            },
        ),
        "robust": (
            tables.index,
            1,
            {
                "random best": capped(RandomSearch(None)),
                "genetic robust": capped(genetic, select="robust"),
                "optuna robust": capped(optuna, select="robust"),
                "optuna best": capped(optuna),
            },
        ),
        "noise": (
            two_classes(),
            1,
            {
                "genetic best": capped(genetic, data=noise),
                "genetic robust": capped(genetic, data=noise, select="robust"),
                "auto": ours("auto", data=noise, max_trials=20),
            },
        ),
        "history": (
            two_classes(),
            1,
            {
                "cold": lambda name, draw: cold_search(name, draw)[1],
                "history, a third of the trials": with_history,
                "cold, a third of the trials": ours(
                    "c45", OptunaSearch(TRIALS, ("learner", "decoding")), max_trials=TRIALS // 3
                ),
            },
        ),
    }


def summary(runs: pd.DataFrame) -> None:
    """Gaps are to the part's control on the same data, with their paired standard errors."""
    for part, (_, _, systems) in parts().items():
        by_system = {
            name: own.set_index(KEYS[2:]) for name, own in runs[runs.part == part].groupby("system")
        }
        rows = {}
        for name in (name for name in systems if name in by_system):
            own, control = by_system[name], by_system.get(next(iter(systems)), by_system[name])
            gaps, error = (own.held_out - control.held_out).dropna(), own.expected - own.held_out
            target = 50 if part == "noise" else own.held_out
            rows[name] = {
                "runs": len(own),
                "held out": own.held_out.mean(),
                "gap": gaps.mean(),
                "±": gaps.sem(),
                "trials": own.trials.mean(),
                "s": own.seconds.mean(),
                "most s": own.seconds.max(),
                "cpu": own.cpu.mean(),
                "search error": (own.search - own.held_out).mean(),
                "|search|": (own.search - own.held_out).abs().mean(),
                "expected error": error.mean(),
                "|expected|": error.abs().mean(),
                "covered": ((own.low <= target) & (target <= own.high))[error.notna()].mean(),
            }
        if rows:
            print(f"\n{part}\n{pd.DataFrame(rows).T.round(2).to_string()}")


def main() -> None:
    global RESULTS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*parts(), "summary"])
    parser.add_argument("--systems", nargs="+")
    parser.add_argument("--datasets", nargs="+")
    parser.add_argument("--first-draw", type=int, default=0, help="100 or more to develop on")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if not (RESULTS := arguments.results).exists():
        RESULTS.write_text(",".join([*KEYS, *FIGURES]) + "\n")
    runs = pd.read_csv(RESULTS)
    if arguments.part == "summary":
        return summary(runs)
    datasets, draws, systems = parts()[arguments.part]
    done = set(runs[KEYS].itertuples(index=False, name=None))
    search(load("cmc", 0, 100), "auto", Auto(trials=10))  # so that no timed run imports or compiles
    for draw in range(arguments.first_draw, arguments.first_draw + draws):
        for dataset in arguments.datasets or datasets:
            for system in arguments.systems or systems:
                if (key := (arguments.part, system, dataset, draw)) not in done:
                    row = dict(zip(KEYS, key, strict=True)) | systems[system](dataset, draw)
                    frame = pd.DataFrame([row], columns=[*KEYS, *FIGURES]).round(2)
                    frame.to_csv(RESULTS, mode="a", header=False, index=False)
                    print(frame.to_string(header=False, index=False), flush=True)
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with thread_limit(1):
        main()
