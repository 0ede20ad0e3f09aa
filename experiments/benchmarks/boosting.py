"""Boosting against scikit-learn's, and the flat trees against the libraries' own prediction.

    python experiments/benchmarks/boosting.py [--gum FOLDER] [--rows N]

Trains on a sample of GUM's training pairs and scores a sample of its dev pairs, with gold
mentions, on one core. Times are CPU seconds, compilation excluded.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import GUM, load_pairs
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score, log_loss

from metaopt.learners.ensembles.boosting import Boosting
from metaopt.learners.ensembles.forest import Forest
from metaopt.learners.onehot import OneHot
from metaopt.learners.threads import thread_limit

Array = NDArray[Any]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare_prediction(name: str, ours: Any, peer: Callable[[Array], Array], X: Array) -> Array:
    ours.predict_proba(X[:10])
    found, seconds = timed(ours.predict_proba, X)
    expected, peer_seconds = timed(peer, X)
    print(
        f"applying {name}: {seconds / len(X) * 1e6:.2f} microseconds a row, "
        f"{peer_seconds / seconds:.1f} times as fast as its library, "
        f"largest difference {np.abs(found[:, 1] - expected).max():.0e}"
    )
    return np.asarray(found[:, 1])


def report(name: str, seconds: float, labels: Array, scores: Array) -> None:
    print(
        f"{name}: trained in {seconds:.1f} s, dev log loss {log_loss(labels, scores):.4f}, "
        f"average precision {average_precision_score(labels, scores):.2%}"
    )


def boosting(X: Array, y: Array, nominal: list[bool], dev: Array, labels: Array) -> None:
    ours = Boosting(categorical_features=nominal)
    (booster,), seconds = timed(ours.grow, X, y)
    ours.keep(booster)
    report("LightGBM", seconds, labels, compare_prediction("boosting", ours, booster.predict, dev))
    peer = HistGradientBoostingClassifier(
        max_iter=ours.n_estimators,
        learning_rate=ours.learning_rate,
        max_leaf_nodes=ours.num_leaves,
        min_samples_leaf=ours.min_child_samples,
        l2_regularization=ours.reg_lambda,
        max_features=ours.colsample_bytree,
        categorical_features=nominal,
        early_stopping=False,
        random_state=0,
    )
    _, peer_seconds = timed(peer.fit, X, y)
    report("histogram boosting", peer_seconds, labels, peer.predict_proba(dev)[:, 1])
    print(f"LightGBM trains {peer_seconds / seconds:.2f} times as fast")


def forest(X: Array, y: Array, nominal: list[bool], dev: Array, labels: Array) -> None:
    ours = Forest(n_estimators=25, categorical_features=nominal)
    _, seconds = timed(ours.fit, X, y)
    one_hot = OneHot.of(X, np.array(nominal))
    peer = RandomForestClassifier(25, min_samples_leaf=ours.min_samples_leaf, random_state=0)
    peer.fit(one_hot.apply(X, np.float32), y)

    def predict(rows: Array) -> Any:
        return peer.predict_proba(one_hot.apply(rows, np.float32))[:, 1]

    report("forest of 25", seconds, labels, compare_prediction("the forest", ours, predict, dev))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM, help="a folder with train/ and dev/")
    parser.add_argument("--rows", type=int, default=1_000_000, help="training rows")
    options = parser.parse_args()
    X, y, nominal = load_pairs(options.gum / "train", options.rows)
    dev, labels, _ = load_pairs(options.gum / "dev", options.rows // 2)
    print(f"{len(X):,} rows of {X.shape[1]} columns, {y.mean():.1%} positive")
    Boosting(n_estimators=1).fit(X[:1000], y[:1000])  # loads LightGBM, so that the limit holds it
    with thread_limit(1):
        boosting(X, y, nominal, dev, labels)
        forest(X, y, nominal, dev, labels)


if __name__ == "__main__":
    main()
