"""Store the validation scores of fixed pools of candidates, from which portfolios are learned.

    python experiments/auto/pool.py POOL [DATASET ...]

POOL is small, large or pairs. Each file in results/auto/pool has one data set. A rerun fits only
the candidates that it lacks.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from data import DEVELOPMENT, LARGE, SMALL, TEXTS, load, tables

import metaopt
from metaopt.learners.threads import thread_limit

FOLDER = Path("results/auto/pool")
Entry = dict[str, Any]


class Stored(NamedTuple):
    labels: np.ndarray
    scores: dict[str, np.ndarray]  # by the entry's `repr`
    seconds: dict[str, float]


def entries(learner: str, names: str, *rows: tuple[Any, ...]) -> list[Entry]:
    keys = [name if "." in name else f"learner.{learner}.{name}" for name in names.split()]
    return [{"learner.name": learner, **dict(zip(keys, row, strict=True))} for row in rows]


BAGGING = "n_estimators max_features min_samples_leaf random_cuts bootstrap smoothing"
BOOSTING = (
    "n_estimators learning_rate num_leaves min_child_samples reg_lambda colsample_bytree "
    "colsample_bynode"
)
KERNEL = "alpha gamma relevance n_landmarks"
NETWORK = "width depth epochs learning_rate weight_decay"
SAMPLING = "sampling.scheme sampling.negatives"

POOLS = {
    "small": [
        *entries(
            "bagging",
            BAGGING,
            (100, "sqrt", 1, False, True, 0.5),
            (100, "sqrt", 1, True, False, 0.5),
            (100, 0.6, 1, True, False, 0.1),
            (100, 0.6, 3, True, False, 2.0),
            (50, 0.6, 1, False, True, 0.5),
            (100, 0.3, 5, False, True, 5.0),
        ),
        *entries(
            "boosting",
            f"{BOOSTING} early_stopping",
            (600, 0.1, 127, 10, 2.0, 1.0, 0.5, True),
            (1000, 0.08, 4, 5, 2.0, 1.0, 0.3, True),
            (1000, 0.05, 12, 3, 1.0, 0.5, 0.5, True),
            (60, 0.2, 4, 5, 1.0, 0.5, 1.0, False),
            (200, 0.08, 3, 10, 3.0, 0.3, 1.0, False),
            (40, 0.3, 12, 3, 0.3, 1.0, 1.0, False),
            (150, 0.08, 8, 5, 0.3, 0.6, 0.5, False),
            (100, 0.05, 8, 30, 10.0, 0.7, 1.0, False),
            (250, 0.05, 24, 3, 3.0, 1.0, 0.2, False),
        ),
        *entries(
            "kernel",
            KERNEL,
            (0.3, 1.0, 0.5, 500),
            (0.01, 0.2, 0.5, 500),
            (0.03, 1.0, 1.0, 500),
            (0.05, 3.0, 0.5, 1000),
            (0.1, 0.3, 0.0, 500),
            (1.0, 0.2, 1.0, 200),
            (2.0, 1.0, 1.0, 200),
        ),
        *entries("logistic", "C", (0.03,), (0.3,), (10.0,)),
        *entries(
            "network",
            NETWORK,
            (128, 2, 30, 0.02, 0.1),
            (64, 1, 20, 0.02, 0.3),
            (128, 3, 60, 0.01, 0.5),
        ),
    ],
    "large": [
        *entries(
            "boosting",
            BOOSTING,
            (600, 0.1, 255, 10, 2.0, 1.0, 0.5),
            (600, 0.1, 31, 20, 2.0, 1.0, 0.5),
            (1500, 0.1, 6, 10, 2.0, 1.0, 0.5),
            (300, 0.25, 63, 10, 2.0, 1.0, 0.5),
            (2000, 0.04, 127, 5, 1.0, 1.0, 0.3),
            (2000, 0.04, 24, 10, 10.0, 0.7, 0.5),
            (1500, 0.06, 255, 3, 0.3, 0.6, 0.7),
        ),
        *entries(
            "network",
            NETWORK,
            (64, 3, 12, 0.02, 0.1),
            (64, 3, 60, 0.02, 0.2),
            (128, 2, 30, 0.02, 0.1),
            (128, 3, 80, 0.01, 0.3),
            (256, 3, 60, 0.007, 0.1),
        ),
        *entries(
            "bagging",
            BAGGING,
            (50, "sqrt", 1, False, True, 0.5),
            (60, 0.6, 1, True, False, 0.1),
            (50, 0.3, 5, False, True, 2.0),
        ),
        *entries("kernel", KERNEL, (0.3, 1.0, 0.5, 500), (0.03, 1.0, 1.0, 1200)),
        *entries("logistic", "C", (1.0,)),
    ],
    "pairs": [  # training on all pairs has a lower squared error, but it links worse and is slow
        *entries("boosting", SAMPLING, ("ranking", 0.1), ("ranking", 0.4)),
        *entries(
            "boosting",
            f"{BOOSTING} early_stopping {SAMPLING}",
            (300, 0.1, 63, 30, 100.0, 0.4, 1.0, False, "ranking", 0.1),
            (300, 0.1, 63, 20, 10.0, 0.2, 1.0, False, "ranking", 0.2),
            (300, 0.1, 12, 20, 10.0, 0.3, 1.0, False, "ranking", 0.2),
            (600, 0.05, 31, 20, 30.0, 1.0, 0.15, False, "ranking", 0.1),
        ),
        *entries(
            "bagging",
            f"{BAGGING} {SAMPLING}",
            (30, "sqrt", 1, False, True, 2.0, "ranking", 0.1),
            (60, 0.3, 2, True, False, 0.5, "ranking", 0.1),
            (30, 0.3, 3, False, True, 0.5, "ranking", 0.4),
        ),
        *entries("logistic", f"C {SAMPLING}", (1.0, "ranking", 0.2), (0.1, "ranking", 0.2)),
        *entries(
            "network",
            f"{NETWORK} {SAMPLING}",
            (64, 2, 6, 0.003, 0.1, "ranking", 0.1),
            (128, 2, 15, 0.003, 0.2, "ranking", 0.1),
        ),
    ],
}
# `auto` has no C4.5, so these only open its own searches. They won on development draws.
C45_ON_PAIRS = entries(
    "c45",
    f"prune confidence min_leaf_weight binary_splits laplace {SAMPLING}",
    (False, None, 12, True, None, "ranking", 0.6),
    (None, 0.03, 25, None, True, "all", None),
    (False, None, 30, True, True, "ranking", 0.6),
)


def data_sets(pool: str) -> list[str]:
    if pool == "pairs":
        return list(TEXTS)
    return list(tables().query("rows >= 5000" if pool == "large" else "rows > 0").index)


def for_numbers(entry: Entry) -> Entry:
    """`linear` stands in for `logistic`."""
    return {
        name.replace("logistic", "linear"): "linear" if value == "logistic" else value
        for name, value in entry.items()
    }


def stored(pool: str, name: str) -> Stored:
    path = FOLDER / f"{pool}-{name}.pickle"
    found = Stored(*pickle.loads(path.read_bytes())) if path.exists() else None
    missing = [each for each in POOLS[pool] if not (found and repr(each) in found.scores)]
    if found and not missing:
        return found
    problem = metaopt.Problem(load(name, DEVELOPMENT, LARGE if pool == "large" else SMALL).task)
    trainer, splits = problem.trainer(0), problem.splits(0).folds
    for split in splits:
        trainer.get_ready(split.train)
    for entry in missing:
        values = for_numbers(entry) if problem.task.target == "numbers" else entry
        candidate, began = problem.complete(metaopt.Candidate(values)), time.process_time()
        scores = [trainer.scores(candidate, split) for split in splits]
        seconds = time.process_time() - began
        if found is None:
            sides = zip(scores, splits, strict=True)
            labels = [trainer.decisions(s, candidate, on).labels[: len(s)] for s, on in sides]
            found = Stored(np.concatenate(labels), {}, {})
        found.scores[repr(entry)] = np.concatenate(scores).astype(np.float32)
        found.seconds[repr(entry)] = seconds
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(tuple(found)))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", metaopt.Notice)
    with thread_limit(1):
        for each in sys.argv[2:] or data_sets(sys.argv[1]):
            print(f"{each}: {sum(stored(sys.argv[1], each).seconds.values()):.0f} s", flush=True)
