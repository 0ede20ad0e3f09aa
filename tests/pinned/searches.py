"""Small searches with every strategy, learner and task, and their trials as plain data.

To pin a release: PYTHONPATH=RELEASE python tests/pinned/searches.py > tests/pinned/searches.json
"""

import json
from functools import cache
from importlib.metadata import version

import numpy as np
import pandas as pd

import metaopt

LIBRARIES = {  # those whose version decides the results of a learner or a strategy
    "boosting": ["lightgbm"],
    "forest": ["scikit-learn"],
    "logistic": ["scikit-learn", "scipy"],
    "optuna": ["optuna"],
    "genetic": ["deap"],
    "genetic-2005": ["deap"],
}


@cache
def gold():
    train, test = metaopt.sample_corpus()
    return metaopt.Coreference(train[:6]), test[:2]


@cache
def predicted():
    train, test = metaopt.sample_corpus()
    return metaopt.Coreference(train[:4], "predicted", dev=train[4:6], window=40), test[:2]


@cache
def table():
    """Skewed classes, a nominal column, missing values and a column of noise."""
    rng, n = np.random.default_rng(1), 360
    rows = pd.DataFrame({"size": rng.integers(9, size=n), "noise": rng.random(n).round(2)})
    rows["colour"] = rng.choice(["red", "green", "blue"], n)
    rows["weight"] = rng.normal(0, 1, n).round(1)
    truth = rows["size"] + 3 * (rows["colour"] == "red") + rows["weight"] + rng.normal(0, 1.5, n)
    rows["class"] = np.where(truth > 7, "yes", "no")
    rows.loc[::13, "weight"] = np.nan
    return metaopt.Table(rows[:300], "class", positive="yes"), rows[300:]


@cache
def classes():
    rows = table()[1]
    return metaopt.Table(rows[:45], "colour"), rows[45:]


@cache
def pairs():
    def data(seed):
        rng, (left, right) = np.random.default_rng(seed), np.triu_indices(36, 1)
        items = np.arange(36) + 100 * seed
        rows = pd.DataFrame({"left": items[left], "right": items[right]})
        for name, noise in (("name", 0.3), ("place", 0.6)):
            rows[name] = ((left // 4 == right // 4) + rng.normal(0, noise, len(left))).round(2)
        return rows, pd.DataFrame({"item": items, "cluster": np.arange(36) // 4})

    return metaopt.OwnPairs(*data(1)), data(2)


ALL_GROUPS = ["features", "learner", "sampling", "decoding"]
SMALL_CHAIN = [{"name": "random", "trials": 4}, {"name": "mmst-links", "max_depth": 2}]
TUNED = {"tune": True, "beam_sizes": [1, 2], "deltas": [0.5, 1.0], "max_depth": 2}
SEARCHES = {  # task, learner, metric, strategy, its settings, and options of `optimize`
    "default": (gold, "boosting", "conll", "default", {}, {}),
    "soon": (gold, "ripper", "muc", "soon", {}, {}),
    "threshold": (gold, "c45", "b3", "threshold", {}, {}),
    "threshold-logistic": (table, "logistic", "fbeta", "threshold", {}, {}),
    "mmst": (gold, "c45", "muc", "mmst", {"beam_size": 2, "max_depth": 3}, {"assess": True}),
    "mmst-tuned": (pairs, "c45", "b3", "mmst", TUNED, {}),
    "mmst-held-out": (table, "c45", "fbeta", "mmst", {"ranking": "held-out", "max_depth": 2}, {}),
    "mmst-links": (gold, "c45", "ceafe", "mmst-links", {"max_depth": 2}, {}),
    "genetic": (gold, "memory", "conll", "genetic", {"generations": 3, "population": 4}, {}),
    "genetic-2005": (table, "ripper", "fbeta", "genetic-2005", {"generations": 3}, {"seed": 3}),
    "racing": (table, "c45", "fbeta", "genetic", {"generations": 3}, {"racing": True}),
    # With more trials, TPE's own choices come to depend on the processor's instruction set.
    "optuna": (table, "c45", "fbeta", "optuna", {"trials": 20, "groups": ["decoding"]}, {}),
    "optuna-joint": (table, "c45", "fbeta", "optuna", {"trials": 16, "groups": ALL_GROUPS}, {}),
    "grid": (table, "memory", "accuracy", "grid", {"points": 2}, {"max_trials": 20}),
    "random": (gold, "c45", "lea", "random", {"trials": 12, "groups": ALL_GROUPS}, {"seed": 7}),
    "random-boosting": (pairs, "boosting", "conll", "random", {"trials": 3}, {}),
    "random-forest": (table, "forest", "fbeta", "random", {"trials": 3}, {}),
    "random-classes": (classes, "ripper", "accuracy", "random", {"trials": 6}, {}),
    "predicted": (predicted, "c45", "conll", "random", {"trials": 6, "groups": ["mentions"]}, {}),
    "backward": (table, "c45", "accuracy", "backward", {}, {}),
    "bidirectional": (table, "memory", "fbeta", "bidirectional", {"from_empty": True}, {}),
    "downsample": (pairs, "c45", "pairwise", "downsample", {}, {}),
    "true-negatives": (gold, "c45", "blanc", "downsample", {"scheme": "true-negatives"}, {}),
    "loss-ratio": (table, "ripper", "fbeta", "loss-ratio", {}, {}),
    "chain": (pairs, "c45", "conll", "chain", {"steps": SMALL_CHAIN}, {}),
}


def libraries(name):
    _, learner, _, strategy, _, _ = SEARCHES[name]
    return [*LIBRARIES.get(learner, ()), *LIBRARIES.get(strategy, ())]


def run(name):
    """A row for each trial, with the values that are not the start's, and a row for the winner."""
    data, learner, metric, strategy, settings, options = SEARCHES[name]
    task, test = data()
    problem = metaopt.Problem(task, learner, metric)
    strategy = metaopt.get_strategy(strategy, **settings)
    result = metaopt.optimize(
        problem, strategy, test=test, tracking=False, progress=False, jobs=1, **options
    )
    rows = []
    for trial in result.trials:
        values = trial.candidate.values
        moved = {key: value for key, value in values.items() if value != problem.space[key].default}
        rows.append(
            {
                f"score_{trial.scored_on}": trial.error or trial.score,
                **{key: value for key, value in moved.items() if not key.startswith("features.")},
                "dropped": " ".join(k for k, used in values.group("features").items() if not used),
                "steps": " > ".join(map(repr, trial.candidate.steps)),
            }
        )
    winner = {
        "winner": result.trials.index(result.best),
        **{f"score_{kind}": score for kind, score in result.scores.items()},
        "score_test": result.test.score,
        "optimistic": " ".join(result.optimistic),
    }
    return [{key: value for key, value in row.items() if value != ""} for row in (*rows, winner)]


if __name__ == "__main__":
    versions = {name: version(name) for names in LIBRARIES.values() for name in names}
    entries = [f'"versions": {json.dumps(versions)}']
    for name in SEARCHES:
        entries.append(f'"{name}": [\n  ' + ",\n  ".join(map(json.dumps, run(name))) + "\n]")
    print("{", ",\n".join(entries), "}", sep="\n")
