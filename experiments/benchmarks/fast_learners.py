"""The fast settings of boosting and logistic regression against their defaults.

    python experiments/benchmarks/fast_learners.py [boosting] [logistic] [--gum FOLDER]

Each of four draws trains on 12 of GUM's training documents, with gold mentions and a window of
50, and is scored on GUM's dev set by CoNLL F1 without singletons. A trial is one fit and the
scoring of the dev pairs. Times are CPU seconds on one core, compilation excluded.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import GUM, peak_megabytes
from sklearn.metrics import average_precision_score, log_loss

import metaopt
from metaopt.metrics import counts_of

FAST: dict[str, dict[str, Any]] = {
    "boosting": {"thinning": 0.9},
    "logistic": {"solver": "preconditioned"},
}
# The default decoding, and the one that did best on other training documents.
DECODINGS = {"closure": 0.5, "best-first": 0.25}


def draws(gum: Path, count: int) -> Iterator[metaopt.Coreference]:
    files, dev = sorted((gum / "train").glob("*.conllu")), metaopt.read_corpus(gum / "dev")
    for seed in range(count):
        chosen = sorted(np.random.default_rng(seed).permutation(len(files))[:12])
        train = [document for i in chosen for document in metaopt.read_corpus(files[i])]
        yield metaopt.Coreference(train, dev=dev, window=50, singletons="drop")


def measure(task: metaopt.Coreference, name: str, parameters: dict[str, Any]) -> dict[str, float]:
    prepared, start = task.prepare(task.training, seed=0), task.space.complete({})
    train, dev = prepared.rows(task.training, start), prepared.rows(task.dev, start)
    X, new = (rows.features(range(len(task.columns))) for rows in (train, dev))
    learner, conll = metaopt.get_learner(name, **parameters), metaopt.get_metric("conll")
    learner.fit({}, X[::200], train.labels[::200], columns=task.columns).scores(new[:10])

    models = []
    began = time.process_time()
    peak = peak_megabytes(
        lambda: models.append(learner.fit({}, X, train.labels, columns=task.columns))
    )
    fitted = time.process_time()
    scores = models[0].scores(new)
    found = {
        "rows": len(X),
        "fit": fitted - began,
        "trial": time.process_time() - began,
        "MB": peak,
    }
    for decoder, threshold in DECODINGS.items():
        values = task.space.complete({"decoding.decoder": decoder, "decoding.threshold": threshold})
        counts = counts_of(conll, dev.compare(scores, values))
        found[decoder] = 100 * conll.score(counts.sum(axis=0))
    found["precision"] = 100 * average_precision_score(dev.labels, scores)
    return found | {"log loss": log_loss(dev.labels, scores)}


def report(name: str, default: pd.DataFrame, fast: pd.DataFrame) -> None:
    gaps = fast - default
    columns = {"default": default.mean(), "fast": fast.mean(), "gap": gaps.mean(), "SE": gaps.sem()}
    table = pd.DataFrame(columns).assign(ratio=default.mean() / fast.mean())
    print(f"\n{name} with {FAST[name]}\n{table.round(4).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=list(FAST), help="boosting, logistic")
    parser.add_argument("--gum", type=Path, default=GUM, help="a folder with train/ and dev/")
    parser.add_argument("--draws", type=int, default=4)
    options = parser.parse_args()
    results: dict[str, tuple[list[Any], list[Any]]] = {name: ([], []) for name in options.learners}
    for number, task in enumerate(draws(options.gum, options.draws), 1):
        for name, (default, fast) in results.items():
            default.append(measure(task, name, {}))
            fast.append(measure(task, name, FAST[name]))
        print(f"draw {number} of {options.draws}", flush=True)
    for name, (default, fast) in results.items():
        report(name, pd.DataFrame(default), pd.DataFrame(fast))


if __name__ == "__main__":
    main()
