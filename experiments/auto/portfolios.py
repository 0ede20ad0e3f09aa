"""Learn the portfolios of `auto` from the stored predictions of pool.py.

    python experiments/auto/portfolios.py

A portfolio is built greedily. Each step adds the candidate that lowers the loss of the blend the
most, relative to its cost in time. So every beginning of a portfolio is a good short one. The
portfolios are written to strategies/portfolios. Those that leave out one data set, for the
benchmark, are written to left_out.json beside this file, as positions in the pool.
"""

import json
import pickle
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from data import DEVELOPMENT, TEXTS, load, table_index
from pool import FOLDER, PAIRS, TABLES, Predictions, held_out_rows

import metaopt
from metaopt.search.blending import error_products, member_weights
from metaopt.search.splits import Splits

LEFT_OUT = Path(__file__).with_name("left_out.json")
SHIPPED = Path(__file__).resolve().parents[2] / "strategies" / "portfolios"
SIZE = 10


class Stored(NamedTuple):
    validation: np.ndarray  # the products of the candidates' errors
    held_out: np.ndarray
    cost: np.ndarray  # relative to the median candidate


def stored(name: str) -> Stored:
    pool = [Predictions(*each) for each in pickle.loads((FOLDER / f"{name}.pickle").read_bytes())]
    draw = load(name, DEVELOPMENT)
    task, start = draw.task, draw.problem("c45").space.complete({})
    splits = Splits(task, draw.folds, 0).folds
    labels = [task.prepare(s.train, 0).rows(s.test, start).labels for s in splits]
    unseen = np.concatenate([rows.labels for rows in held_out_rows(draw)])
    seconds = np.array([each.seconds for each in pool])
    return Stored(
        error_products([each.folds for each in pool], labels),
        error_products([[each.held_out] for each in pool], [unseen]),
        seconds / np.median(seconds),
    )


def loss(data: Stored, chosen: list[int]) -> float:
    """The logarithm of the held-out loss of a blend that was weighted on the folds."""
    weights = member_weights(data.validation[np.ix_(chosen, chosen)], SIZE)
    return float(np.log(weights @ data.held_out[np.ix_(chosen, chosen)] @ weights))


def learn(data_sets: list[Stored]) -> list[int]:
    cost = np.mean([data.cost for data in data_sets], axis=0)
    before = np.mean([np.log(np.median(data.held_out.diagonal())) for data in data_sets]) + 0.5
    chosen: list[int] = []
    while len(chosen) < SIZE:
        others = [each for each in range(len(cost)) if each not in chosen]
        losses = np.array([np.mean([loss(d, [*chosen, c]) for d in data_sets]) for c in others])
        best = int(np.argmax((before - losses) / np.sqrt(cost[others])))
        chosen, before = [*chosen, others[best]], losses[best]
    return chosen


def candidates(name: str, positions: list[int]) -> list[dict[str, Any]]:
    pool = PAIRS if name in TEXTS else TABLES
    return [{k: v for k, v in pool[each].items() if v is not None} for each in positions]


def portfolio_without(name: str) -> list[dict[str, Any]]:
    return candidates(name, json.loads(LEFT_OUT.read_text())[name])


def as_toml(portfolio: list[dict[str, Any]]) -> str:
    tables = (
        "[[candidates]]\n" + "".join(f'"{k}" = {json.dumps(v)}\n' for k, v in values.items())
        for values in portfolio
    )
    return "\n".join(["# Written by experiments/auto/portfolios.py.\n", *tables])


def main() -> None:
    classes = table_index()["classes"]
    kinds = {
        "two-classes": classes.index[classes == 2],
        "many-classes": classes.index[classes > 2],
        "pairs": TEXTS,
    }
    left_out = {}
    for kind, names in kinds.items():
        data = {name: stored(name) for name in names}
        portfolio = candidates(names[0], learn(list(data.values())))
        (SHIPPED / f"{kind}.toml").write_text(as_toml(portfolio))
        left_out |= {name: learn([data[n] for n in data if n != name]) for name in data}
    LEFT_OUT.write_text(json.dumps(left_out).replace("], ", "],\n ") + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", metaopt.Notice)
    main()
