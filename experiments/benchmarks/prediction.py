"""How fast the learners predict, against scikit-learn's histogram boosting.

    python experiments/benchmarks/prediction.py FOLDER

FOLDER is as for boosting.py. Times are CPU milliseconds on one core, compilation excluded.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from tables import NUMBERS, Array, predict, read_split

from metaopt.learners.threads import thread_limit

LEARNERS = ("boosting", "bagging", "kernel", "logistic", "network")


def milliseconds(work: Callable[[Array], object], X: Array) -> str:
    work(X[:9])  # compiles
    times = []
    for rows, repeats in ((1, 50), (len(X), 1)):
        began = time.process_time()
        for _ in range(repeats):
            work(X[:rows])
        times.append(1000 * (time.process_time() - began) / repeats)
    return f"{times[0]:.2f} and {times[1]:.0f}"


def compare(folder: Path, name: str) -> None:
    split = read_split(folder, name, 10)
    X = np.resize(split.new, (100_000, split.new.shape[1]))
    kind = HistGradientBoostingRegressor if name in NUMBERS else HistGradientBoostingClassifier
    peer = kind(categorical_features=split.nominal).fit(split.X, split.y)
    work = {"histogram boosting": getattr(peer, "predict_proba", peer.predict)}
    work |= {learner: partial(predict, split.fit(learner)[0]) for learner in LEARNERS}
    print(name, *(f"{key} {milliseconds(each, X)}" for key, each in work.items()), sep="; ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print("Milliseconds for one row and for 100,000:")
    with thread_limit(1):
        for name in ("credit-g", "adult", "cal-housing", "pendigits"):
            compare(folder, name)


if __name__ == "__main__":
    main()
