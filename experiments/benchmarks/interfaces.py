"""Time metaopt through each interface, beside a peer or a floor, in CPU seconds on one core.

    python experiments/benchmarks/interfaces.py [PYTHON ...]

Each PYTHON has a version of metaopt; the default is this one. The tables are synthetic.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import metaopt

SMALL, LARGE, TRIALS = 2000, 100_000, 20
LEARNERS = ("boosting", "bagging", "kernel", "logistic", "c45")
STRATEGIES = ("random", "genetic", "optuna", "mmst", "auto")
EXPERIMENT = """learners = ["c45"]
strategies = [{name = "random", trials = 10}]
data = {task = "table", train = "rows.csv", label = "label"}
"""
READ = "import joblib, pandas; rows = pandas.read_csv('%s.csv'); peer = joblib.load('peer'); "
FIT = READ % "rows" + "peer.fit(rows.drop(columns='label'), rows.label)"
PREDICT = READ % "one" + "peer.predict(rows)"
RUN = "run run.toml --jobs 1 --out"
COMMANDS = {  # each with its peer or floor
    "`list`": ("list", "importing Typer", "import typer"),
    "`run`, ten trials, nothing compiled": (f"{RUN} first", "one fit", FIT),
    "`run` again, in a new folder": (f"{RUN} second", "one fit", FIT),
    "`fit`, 100 trials": ("fit rows.csv --label label --jobs 1 --out third", "one fit", FIT),
    "`resolve`, one row": ("resolve blend one.csv --out one-out.csv", "predicting it", PREDICT),
}
Row = tuple[str, float, str, float]  # the work and its time; the peer and its time
quietly = partial(metaopt.optimize, jobs=1, tracking=False, progress=False)


def table(rows: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 20)).round(3)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2
    labels = np.where(signal + rng.logistic(0, 0.5, rows) > 1, "yes", "no")
    return pd.DataFrame(X).add_prefix("x"), pd.Series(labels, name="label")


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def process_seconds(*arguments: str, **environment: str) -> float:
    """With its child processes. NaN if this version lacks the command."""
    silent = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    child = subprocess.Popen([sys.executable, *arguments], env=os.environ | environment, **silent)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    return np.nan if child.returncode else usage.ru_utime + usage.ru_stime


def in_python() -> Iterator[Row]:
    peer = make_pipeline(StandardScaler(), HistGradientBoostingClassifier())
    for rows in (SMALL, LARGE):
        X, y = table(rows)
        floor = seconds(partial(peer.fit, X, y))
        for name in LEARNERS:
            learner = metaopt.get_learner(name).estimator
            learner.fit(X[:300], y[:300])  # compiles
            yield f"`{name}`, {rows:,} rows", seconds(partial(learner.fit, X, y)), "one fit", floor

    X, y = table(SMALL)
    tree, space = DecisionTreeClassifier(), {"min_samples_leaf": range(1, 100)}
    floor = seconds(partial(RandomizedSearchCV(tree, space, n_iter=TRIALS, cv=3).fit, X, y))
    problem = metaopt.Problem(metaopt.Table(X, y), "c45", folds=3)
    for name in STRATEGIES:
        quietly(problem, name, max_trials=2)
        began = time.process_time()
        trials = quietly(problem, name, max_trials=TRIALS).trials
        taken = (time.process_time() - began) / len(trials)
        yield f"A trial of `{name}`", taken, "`RandomizedSearchCV`", floor / TRIALS
    search = metaopt.MetaSearchCV(tree, space, strategy="random", max_trials=TRIALS, cv=3)
    taken = seconds(partial(search.fit, X, y)) / TRIALS
    yield "A trial of `MetaSearchCV`", taken, "`RandomizedSearchCV`", floor / TRIALS
    search = metaopt.MetaSearchCV(HistGradientBoostingClassifier(), max_seconds=2, cv=3)
    yield "`MetaSearchCV` for 2 s", seconds(partial(search.fit, X, y)), "the limit", 2

    problem = metaopt.Problem(metaopt.Table(X, y), "auto")
    model = quietly(problem, "auto", max_trials=10).model
    taken = seconds(partial(quietly, problem, "auto", max_trials=10))
    floor = 10 * seconds(partial(cross_val_score, peer, X, y, cv=3))
    yield "`auto`, ten trials", taken, "ten cross-validations", floor
    model.save("blend")
    joblib.dump(peer.fit(X, y), "peer")
    for rows, repeats in ((1, 200), (LARGE, 2)):
        new = table(rows, seed=1)[0]
        model.predict(new[:1])
        own, floor = (seconds(partial(each.predict, new), repeats) for each in (model, peer))
        yield f"`predict` of its blend, {rows:,} rows", own, "predicting them", floor


def commands() -> Iterator[Row]:
    X, y = table(SMALL)
    X.assign(label=y).to_csv("rows.csv", index=False)
    X[:1].to_csv("one.csv", index=False)
    Path("run.toml").write_text(EXPERIMENT)
    for title, (command, peer, code) in COMMANDS.items():
        cache = {"NUMBA_CACHE_DIR": "numba"} if command.startswith("run") else {}
        main = "from metaopt.cli import main; main()"
        own = process_seconds("-c", main, *command.split(), **cache)
        yield title, own, peer, process_seconds("-c", code)


def measured_by(python: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        command = [python, str(Path(__file__).resolve()), "--here"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(command, cwd=folder, env=environment, check=True)
        rows = json.loads(Path(folder, "times.json").read_text())
    return pd.DataFrame(rows, columns=["work", "own", "peer", "its time"]).set_index("work")


if __name__ == "__main__":
    if sys.argv[1:] == ["--here"]:
        warnings.simplefilter("ignore")
        Path("times.json").write_text(json.dumps([*in_python(), *commands()]))
    else:
        found = {python: measured_by(python) for python in sys.argv[1:] or [sys.executable]}
        last = [*found.values()][-1]
        times = pd.DataFrame({python: each.own for python, each in found.items()}, last.index)
        times = times.join(last[["peer", "its time"]]).assign(ratio=last.own / last["its time"])
        print(times.to_string(float_format="{:.3g}".format))
