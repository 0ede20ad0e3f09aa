"""Store the predictions of a fixed pool of candidates, so that rules of selection are replayed.

    python experiments/auto/pool.py [DATASET ...]

Each file in results/auto/pool has one data set's out-of-fold and held-out scores. A rerun skips
the files that exist.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from data import DEVELOPMENT, TEXTS, Draw, load, table_index

import metaopt
from metaopt.learners.threads import thread_limit
from metaopt.search.splits import Splits

FOLDER = Path("results/auto/pool")


class Predictions(NamedTuple):
    values: dict[str, Any]
    folds: list[np.ndarray]
    held_out: np.ndarray
    seconds: float


def entries(learner: str, names: str, *rows: tuple[Any, ...]) -> list[dict[str, Any]]:
    keys = [name if "." in name else f"learner.{learner}.{name}" for name in names.split()]
    return [{"learner.name": learner, **dict(zip(keys, row, strict=True))} for row in rows]


TABLES = [
    *entries(
        "bagging",
        "n_estimators max_features min_samples_leaf random_cuts bootstrap smoothing",
        (100, "sqrt", 1, False, True, 0.5),
        (100, "sqrt", 1, True, False, 0.5),
        (100, 0.6, 1, True, False, 0.1),
        (100, 0.6, 3, True, False, 2.0),
        (100, 0.3, 1, True, True, 0.1),
        (100, 0.1, 1, False, False, 0.1),
        (50, 0.6, 1, False, True, 0.5),
        (50, 0.3, 1, False, False, 0.5),
        (100, 0.3, 5, False, True, 5.0),
        (100, "sqrt", 8, True, True, 2.0),
    ),
    *entries(
        "boosting",
        "n_estimators learning_rate num_leaves min_child_samples reg_lambda colsample_bytree",
        (100, 0.1, 31, 20, 1.0, 0.5),
        (60, 0.2, 4, 5, 1.0, 0.5),
        (150, 0.08, 3, 10, 3.0, 0.3),
        (40, 0.3, 12, 3, 0.3, 1.0),
        (80, 0.15, 8, 5, 0.3, 0.3),
        (100, 0.05, 8, 30, 10.0, 0.7),
        (120, 0.25, 6, 15, 0.1, 0.7),
        (50, 0.15, 20, 3, 1.0, 0.15),
    ),
    *entries(
        "kernel",
        "alpha gamma",
        *((0.01, 0.2), (0.01, 1.0), (0.05, 3.0), (0.1, 0.3), (0.2, 1.0), (1.0, 0.2), (2.0, 1.0)),
    ),
    *entries("logistic", "C", (0.03,), (0.3,), (3.0,), (30.0,)),
]

SAMPLING = "sampling.scheme sampling.negatives"
PAIRS = [
    *entries(
        "bagging",
        f"n_estimators max_features min_samples_leaf random_cuts smoothing {SAMPLING}",
        (30, "sqrt", 1, False, 2.0, "ranking", 0.1),
        (30, 0.3, 3, False, 5.0, "ranking", 0.1),
        (60, 0.3, 2, True, 2.0, "ranking", 0.1),
        (30, 0.3, 3, False, 5.0, "random", 0.2),
    ),
    *entries(
        "boosting",
        f"n_estimators learning_rate num_leaves colsample_bytree thinning {SAMPLING}",
        (300, 0.1, 63, 0.5, 0.9, "all", None),
        (60, 0.2, 31, 0.3, 0.0, "ranking", 0.05),
        (150, 0.1, 31, 0.3, 0.5, "ranking", 0.1),
        (300, 0.05, 63, 0.2, 0.5, "ranking", 0.2),
        (300, 0.1, 12, 0.3, 0.5, "ranking", 0.2),
        (150, 0.1, 31, 0.15, 0.9, "all", None),
    ),
    *entries("logistic", f"C {SAMPLING}", (0.1, "ranking", 0.2), (1.0, "ranking", 0.2)),
]


def predictions(draw: Draw, problem: metaopt.Problem, pool: list[Any]) -> list[Predictions]:
    trainer, held_out, stored = problem.trainer(0), held_out_rows(draw), []
    splits = Splits(problem.task, problem.folds, 0).folds
    for values in pool:
        candidate = problem.complete(metaopt.Candidate(values))
        began = time.process_time()
        folds = [trainer.scores(candidate, split).astype(np.float32) for split in splits]
        seconds = time.process_time() - began
        model = trainer.model(candidate)
        unseen = np.concatenate([model._score(rows) for rows in held_out])
        stored.append(Predictions(dict(values), folds, unseen.astype(np.float32), seconds))
    return stored


def held_out_rows(draw: Draw) -> list[Any]:
    """The rows of the held-out data, as a model's reader builds them."""
    found, problem = [], draw.problem("c45")
    model = problem.trainer(0).model(problem.complete(metaopt.Candidate({})), problem.task.training)

    def keep_and_score(rows: Any) -> np.ndarray:
        found.append(rows)
        return model._score(rows)

    model.reader.apply(draw.held_out, model.values, keep_and_score)
    return found


def main(names: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in names or [*table_index().index, *TEXTS]:
        if not (path := FOLDER / f"{name}.pickle").exists():
            draw = load(name, DEVELOPMENT)
            stored = predictions(draw, draw.problem("auto"), PAIRS if name in TEXTS else TABLES)
            path.write_bytes(pickle.dumps([tuple(each) for each in stored]))
            print(f"{name}: {sum(each.seconds for each in stored):.0f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", metaopt.Notice)
    with thread_limit(1):
        main(sys.argv[1:])
