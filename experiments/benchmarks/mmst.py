"""MMST against a plain loop around scikit-learn's tree, and against the paper's learner, J48.

    python experiments/benchmarks/mmst.py [--peers [plain] [j48]] [--jobs N] [--plain-states N]

All get the same rows and columns of the news table. The searches are for MUC, with a beam of 6 and
δ = 1. J48 is fitted once, which takes minutes, and that time counts for each state. Times are wall
seconds, without compiling or building the table.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from common import GUM, NEWS, Pairs, references, time_j48
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.tree import DecisionTreeClassifier

import metaopt
from strategies import MMST

BEAM, DELTA, STATES = 6, 1.0, 33  # the size of Zhao and Ng's search on MUC-6


def plain_loop(X: np.ndarray, task: metaopt.Coreference) -> Iterator[float]:
    """The baseline: figure 2 as one would write it with the usual libraries. Yields each score."""
    table = task.table
    y, key, pairs = table.labels, table.key_chains, (table.anaphor, table.antecedent)

    def state(weights: np.ndarray) -> dict:
        tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
        linked = tree.fit(X, y, sample_weight=weights).predict(X)
        links = coo_array((linked[linked], (pairs[0][linked], pairs[1][linked])), (len(key),) * 2)
        n_chains, chain = connected_components(links, directed=False)
        common = len(key) - len(set(zip(key, chain, strict=True)))
        muc = 2 * common / (2 * len(key) - len(set(key)) - n_chains)
        errors = linked & ~y, y & (chain[pairs[0]] != chain[pairs[1]])
        return {"weights": weights, "score": muc, "errors": errors}

    beam = [state(np.ones(len(y)))]
    yield beam[0]["score"]
    while leaves := [each for each in beam if "errors" in each]:
        for leaf in leaves:
            for wrong in leaf.pop("errors"):
                beam.append(state(leaf["weights"] + DELTA * wrong))
                yield beam[-1]["score"]
        beam = sorted(beam, key=lambda each: -each["score"])[:BEAM]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--plain-states", type=int, default=7, help="each takes seconds")
    peers = ["plain", "j48"]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    arguments = parser.parse_args()
    if "j48" in arguments.peers and not references.HAS_WEKA:
        parser.error("j48 needs Debian's weka")

    task = metaopt.Coreference(metaopt.read_corpus(arguments.gum / NEWS))
    problem, strategy = metaopt.Problem(task, "c45", "muc"), MMST(BEAM, DELTA)
    options = {"jobs": arguments.jobs, "tracking": False, "progress": False}
    metaopt.optimize(problem, strategy, max_trials=3, **options)  # compiles
    result = metaopt.optimize(problem, strategy, max_trials=STATES, **options)
    ours = len(result.trials) / result.seconds
    print(f"{task}\nmmst: {len(result.trials)} states in {result.seconds:.2f} s", flush=True)

    rows = task.prepare(task.training, 0).rows(task.training, task.space.complete({}))
    X = rows.features(range(len(task.columns)))
    if "plain" in arguments.peers:
        start = time.perf_counter()
        scores = list(islice(plain_loop(X.astype(np.float32), task), arguments.plain_states))
        taken = time.perf_counter() - start
        print(f"plain loop: {len(scores)} states in {taken:.1f} s")
        print(f"mmst completes states {ours / (len(scores) / taken):.1f} times as fast", flush=True)
    if "j48" in arguments.peers:
        nominal = [column.nominal for column in task.columns]
        taken = time_j48(Pairs(X, task.table.labels, nominal)).seconds
        print(f"J48: one fit in {taken:.1f} s, so {STATES} in {STATES * taken / 3600:.1f} hours")
        print(f"mmst completes states {ours * taken:.0f} times as fast as J48 fits them")


if __name__ == "__main__":
    main()
