"""Which learners blend well for their cost on large tables, and how fast they predict.

    python experiments/benchmarks/blends.py FOLDER [training] [prediction]

FOLDER is as for boosting.py. A blend's weights are chosen on one half of the held-out rows and
scored on the other, both ways round. Times are CPU seconds on one core, compilation excluded.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from tables import (
    CLASSES,
    NUMBERS,
    Array,
    Split,
    early_stopped_lightgbm,
    predict,
    read_split,
    summary,
)

from metaopt.learners.threads import thread_limit

POOL: list[tuple[str, dict[str, Any]]] = [
    ("boosting", {}),
    ("boosting", {"learning_rate": 0.2, "num_leaves": 31, "n_estimators": 200}),
    ("boosting", {"learning_rate": 0.04, "colsample_bynode": 0.25, "n_estimators": 2000}),
    ("boosting", {"num_leaves": 6, "colsample_bytree": 0.5, "n_estimators": 2000}),
    ("bagging", {"n_estimators": 30}),
    ("bagging", {"n_estimators": 30, "random_cuts": True, "bootstrap": False, "max_features": 0.6}),
    ("kernel", {"alpha": 0.03}),
    ("kernel", {"alpha": 0.03, "gamma": 2, "relevance": 1, "n_landmarks": 1500}),
    ("logistic", {}),
    ("network", {}),
    ("network", {"width": 64, "depth": 3, "epochs": 12}),
    ("network", {"width": 64, "depth": 3, "epochs": 60, "weight_decay": 0.2}),
]


class Pooled(NamedTuple):
    split: Split
    predictions: Array  # by member of the pool
    seconds: Array  # as multiples of the peer's
    peer_loss: float

    @classmethod
    def of(cls, split: Split) -> "Pooled":
        peer, peer_seconds = early_stopped_lightgbm(split.X, split.y, split.nominal)
        fits, seconds = zip(*(split.fit(name, **settings) for name, settings in POOL), strict=True)
        predictions = np.array([predict(each, split.new) for each in fits])
        peer_loss = split.loss(peer.predict(split.new, num_threads=1))
        return cls(split, predictions, np.array(seconds) / peer_seconds, peer_loss)

    def gap(self, members: list[int]) -> float:
        """The logarithm of the blend's loss over the peer's."""
        blend, odd = np.empty_like(self.predictions[0]), np.arange(len(self.split.truth)) % 2 == 1
        for half in (odd, ~odd):
            part, own = self.split._replace(truth=self.split.truth[half]), self.predictions[members]
            total, picks = np.zeros_like(own[0]), 10
            for count in range(1, picks + 1):
                total += own[np.argmin([part.loss((total + each)[half] / count) for each in own])]
            blend[~half] = total[~half] / picks
        return float(np.log(self.split.loss(blend) / self.peer_loss))


def training(folder: Path) -> None:
    names = [name for name in CLASSES + NUMBERS if name not in ("shuttle", "kddcup")]
    tables = [
        Pooled.of(read_split(folder, name, 10)) for name in names
    ]  # the peer diverges on those

    def measure(members: list[int]) -> tuple[Array, Array]:
        found = [(each.gap(members), each.seconds[members].sum()) for each in tables]
        return np.array(found)[:, 0], np.array(found)[:, 1]

    print("Alone:")
    for number, member in enumerate(POOL):
        print(f"  {member}: {summary(*measure([number]))}")
    print("Added in the order of gain for cost:")
    members = [0]
    while len(members) < 7:
        gaps, seconds = measure(members)

        def worth(number: int, gaps: Array = gaps, seconds: Array = seconds) -> float:
            after, longer = measure([*members, number])
            return float(
                (gaps.clip(-0.2) - after.clip(-0.2)).mean() / np.log(longer / seconds).mean()
            )

        members.append(max(set(range(len(POOL))) - set(members), key=worth))
        print(f"  + {POOL[members[-1]]}: {summary(*measure(members))}", flush=True)
    for left_out in ("network", "kernel", "bagging", "no"):
        members = [number for number, (name, _) in enumerate(POOL) if name != left_out]
        print(f"All, with {left_out} left out: {summary(*measure(members))}")


def milliseconds(work: Callable[[Array], object], X: Array) -> str:
    times = []
    for rows, repeats in ((1, 50), (len(X), 1)):
        began = time.process_time()
        for _ in range(repeats):
            work(X[:rows])
        times.append(1000 * (time.process_time() - began) / repeats)
    return f"{times[0]:.2f} and {times[1]:.0f}"


def prediction(folder: Path) -> None:
    print("Milliseconds for one row and for 100,000:")
    for name in ("credit-g", "adult", "cal-housing", "pendigits"):
        split = read_split(folder, name, 10)
        X = np.resize(split.new, (100_000, split.new.shape[1]))
        kind = HistGradientBoostingRegressor if name in NUMBERS else HistGradientBoostingClassifier
        peer = kind(categorical_features=split.nominal).fit(split.X, split.y)
        work = {"histogram boosting": getattr(peer, "predict_proba", peer.predict)}
        for learner in ("boosting", "bagging", "kernel", "logistic", "network"):
            work[learner] = partial(predict, split.fit(learner)[0])
        print(name, *(f"{key} {milliseconds(each, X)}" for key, each in work.items()), sep="; ")


def main() -> None:
    parts = {each.__name__: each for each in (training, prediction)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    small = read_split(options.folder, "adult", 0, 200)
    for name in dict(POOL):
        predict(small.fit(name)[0], small.new[:9])  # compiles
    with thread_limit(1):
        for name in options.parts:
            parts[name](options.folder)


if __name__ == "__main__":
    main()
