"""Boosting on pairs of mentions: its defaults against LightGBM, and what thinning costs.

    python experiments/benchmarks/boosting_pairs.py [--gum FOLDER] [--documents N] [--window N]

Each of four draws trains on some of GUM's training documents with gold mentions, on all pairs and
under `ranking` sampling. GUM's dev set is scored by CoNLL F1 without singletons, with best-first
decoding. Times are CPU seconds on one core, compilation excluded.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import GUM
from sklearn.metrics import log_loss
from tables import early_stopped_lightgbm

import metaopt
from metaopt.tasks import sampling

THRESHOLDS = {"all": 0.25, "ranking": 0.2}
SETTINGS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "no thinning": {"thinning": 0},
    "300 trees, no stopping": {"early_stopping": False, "n_estimators": 300, "num_leaves": 63},
}


def draws(gum: Path, documents: int, window: int) -> Iterator[metaopt.Coreference]:
    files, dev = sorted((gum / "train").glob("*.conllu")), metaopt.read_corpus(gum / "dev")
    for seed in range(4):
        chosen = sorted(np.random.default_rng(seed).permutation(len(files))[:documents])
        train = [document for i in chosen for document in metaopt.read_corpus(files[i])]
        yield metaopt.Coreference(train, dev=dev, window=window, singletons="drop")


def measure(task: metaopt.Coreference, scheme: str) -> Iterator[dict[str, Any]]:
    chosen = {"sampling.scheme": scheme, "sampling.negatives": 0.1}
    decoding = {"decoding.decoder": "best-first", "decoding.threshold": THRESHOLDS[scheme]}
    values, prepared = task.space.complete(chosen | decoding), task.prepare(task.training, seed=0)
    train, dev = prepared.rows(task.training, values), prepared.rows(task.dev, values)
    X, new = (rows.features(range(len(task.columns))) for rows in (train, dev))
    weights = sampling.sample(train, values, 0, lambda: train.labels)
    kept = slice(None) if weights is None else weights > 0
    X, y, groups = X[kept], train.labels[kept], train.groups[kept]
    weights = None if weights is None else weights[kept]
    learner, conll = metaopt.get_learner("boosting"), metaopt.get_metric("conll")
    learner.fit({}, X[::200], y[::200], columns=task.columns).scores(new[:10])

    def row(name: str, seconds: float, scores: Any) -> dict[str, Any]:
        f1 = 100 * conll.score(conll.counts(dev.compare(scores, values)).sum(axis=0))
        found = {"rows": len(y), "seconds": seconds, "F1": f1, "loss": log_loss(dev.labels, scores)}
        return {"sampling": scheme, "name": name, **found}

    for name, settings in SETTINGS.items():
        began = time.process_time()
        fitted = learner.fit(settings, X, y, columns=task.columns, weights=weights, groups=groups)
        yield row(name, time.process_time() - began, fitted.scores(new))
    nominal = np.array([column.nominal for column in task.columns])
    # Without a penalty, LightGBM's leaves explode on so few positives.
    peer, seconds = early_stopped_lightgbm(X, y * 1, nominal, weights, groups, reg_lambda=10)
    yield row("LightGBM", seconds, peer.predict(new, num_threads=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM, help="a folder with train/ and dev/")
    parser.add_argument("--documents", type=int, default=24)
    parser.add_argument("--window", type=int, default=50)
    options = parser.parse_args()
    rows = []
    for number, task in enumerate(draws(options.gum, options.documents, options.window)):
        rows += [row | {"draw": number} for scheme in THRESHOLDS for row in measure(task, scheme)]
        print(f"draw {number + 1} of 4", flush=True)
    results = pd.DataFrame(rows).set_index(["sampling", "name", "draw"])
    gaps = (results - results.xs("defaults", level="name"))[["F1", "loss"]]
    errors = gaps.groupby(["sampling", "name"]).sem().add_suffix(": SE of the gap")
    print(results.groupby(["sampling", "name"]).mean().join(errors).round(4).to_string())


if __name__ == "__main__":
    main()
