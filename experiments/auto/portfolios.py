"""Learn the portfolios of `auto` from the scores that pool.py stored.

    python experiments/auto/portfolios.py

A portfolio is built greedily. Each step adds the candidate that lowers the loss of the blend the
most, relative to its cost in time. So every beginning of a portfolio is a good short one. The
portfolios are written to strategies/portfolios. Those that leave out one data set, for the
benchmark, are written to left_out.json beside this file, as positions in the pool.
"""

import json
import pickle
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pool import C45_ON_PAIRS, FOLDER, POOLS, Entry, Stored, for_numbers
from scipy.optimize import nnls

LEFT_OUT = Path(__file__).with_name("left_out.json")
SHIPPED = Path(__file__).resolve().parents[2] / "strategies" / "portfolios"
SIZE = 12
FLOOR = 0.02  # of a constant's loss, so that a nearly solved data set does not count for more


class Errors(NamedTuple):
    halves: list[np.ndarray]  # the products of the candidates' errors, on each half of the rows
    cost: np.ndarray  # one for being a trial, and its time relative to the median candidate


def errors(stored: Stored, pool: list[Entry]) -> Errors:
    scores = np.array([stored.scores[repr(each)] for each in pool], float)
    truth = stored.labels if scores.ndim == 2 else np.eye(scores.shape[2])[stored.labels]
    scaled = (scores - truth) / np.std(truth - truth.mean(axis=0))
    sides = (scaled[:, half::2].reshape(len(pool), -1) for half in (0, 1))
    seconds = np.array([stored.seconds[repr(each)] for each in pool])
    products = [each @ each.T / each.shape[1] for each in sides]
    return Errors(products, 1 + seconds / np.median(seconds))


def loss(data: Errors, chosen: list[int]) -> float:
    """The logarithm of a blend's squared error on each half, with the weights of the other."""
    first, second = (each[np.ix_(chosen, chosen)] for each in data.halves)
    found = []
    for seen, unseen in ((first, second), (second, first)):
        root = np.linalg.cholesky(seen + 0.02 * seen.diagonal().min() * np.eye(len(seen))).T
        weights = nnls(root, np.linalg.solve(root.T, np.ones(len(seen))))[0]
        found.append(weights @ unseen @ weights / weights.sum() ** 2)
    return float(np.log(np.mean(found) + FLOOR))


def learn(kind: str, data_sets: list[Errors]) -> list[int]:
    """The first candidate may be the only one, so it is one that seldom does badly.

    Except on small tables that is the default booster, whose trees grow with the rows.
    """
    cost = np.mean([data.cost for data in data_sets], axis=0)

    def losses(chosen: list[int]) -> np.ndarray:
        added = ([*{*chosen, each}] for each in range(len(cost)))
        return np.array([np.mean([loss(data, each) for data in data_sets]) for each in added])

    alone = np.array([[loss(data, [each]) for each in range(len(cost))] for data in data_sets])
    regrets = np.quantile(alone - np.median(alone, axis=1, keepdims=True), 0.75, axis=0)
    chosen = [int(np.argmin(regrets + 0.05 * np.log(cost))) if kind.startswith("small") else 0]
    while len(chosen) < min(SIZE, len(cost)):
        after = losses(chosen)
        gains = (after[chosen[0]] - after + 3e-4) / np.log1p(cost / cost[chosen].sum())
        gains[chosen] = -np.inf
        chosen.append(int(np.argmax(gains)))
    return chosen


def kind_of(pool: str, stored: Stored) -> str:
    if pool == "pairs":
        return pool
    if stored.labels.dtype.kind == "f":
        return f"{pool}-numbers"
    return f"{pool}-two-classes" if stored.labels.max() == 1 else f"{pool}-many-classes"


def candidates(kind: str, positions: list[int]) -> list[Entry]:
    pool = POOLS[kind.partition("-")[0]]
    given = [pool[each] for each in positions] + C45_ON_PAIRS * (kind == "pairs")
    chosen = [{k: v for k, v in each.items() if v is not None} for each in given]
    return list(map(for_numbers, chosen)) if kind.endswith("numbers") else chosen


def portfolio_without(pool: str, name: str) -> list[Entry] | None:
    """None if the shipped one was learned without this data set."""
    found = json.loads(LEFT_OUT.read_text()).get(f"{pool}-{name}")
    return found and candidates(*found)


def as_toml(portfolio: list[Entry]) -> str:
    tables = (
        "[[candidates]]\n" + "".join(f'"{k}" = {json.dumps(v)}\n' for k, v in values.items())
        for values in portfolio
    )
    return "\n".join(["# Written by experiments/auto/portfolios.py.\n", *tables])


def main() -> None:
    kinds: dict[str, dict[str, Errors]] = defaultdict(dict)
    for path in sorted(FOLDER.glob("*.pickle")):
        pool, stored = path.stem.partition("-")[0], Stored(*pickle.loads(path.read_bytes()))
        kinds[kind_of(pool, stored)][path.stem] = errors(stored, POOLS[pool])
    left_out = {}
    for kind, data in kinds.items():
        (SHIPPED / f"{kind}.toml").write_text(
            as_toml(candidates(kind, learn(kind, [*data.values()])))
        )
        left_out |= {
            name: (kind, learn(kind, [data[n] for n in data if n != name])) for name in data
        }
    LEFT_OUT.write_text(json.dumps(left_out).replace("]], ", "]],\n ") + "\n")


if __name__ == "__main__":
    main()
