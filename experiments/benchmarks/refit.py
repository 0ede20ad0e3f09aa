"""Refitting C4.5 from a parent state's tree, against a fresh fit. The product does not refit.

    python experiments/benchmarks/refit.py [--gum FOLDER] [--leaf-weight W]... [--delta D]

Runs `mmst` (33 states, a beam of 6) and `mmst-links` on the news table. Then it fits each state's
weights on all rows in both ways, and checks that the trees are the same to the bit. Times are CPU
seconds, without compiling, and leave out the first state, which has no parent.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from common import GUM, NEWS
from refit_growth import refit

import metaopt
from metaopt.learners import C45
from metaopt.search.trainer import Trainer
from strategies import MMST, MMSTLinks

BEAM, STATES = 6, 33


def compare(problem: metaopt.Problem, states: Iterable[metaopt.Candidate]) -> None:
    task, trainer = problem.task, Trainer(problem, seed=0)
    rows = task.prepare(task.training, 0).rows(task.training, task.space.complete({}))
    X, y = rows.features(range(len(task.columns))), rows.labels
    model = C45(**problem.learner.estimator.get_params())
    model.set_params(categorical_features=[column.nominal for column in task.columns])
    traces, times = {}, defaultdict(list)
    for state in states:
        if state.fit_digest in traces:  # only its threshold is new
            continue
        weights = trainer.weights(state, task.training)
        parent = traces[state.parent.fit_digest] if state.parent else None
        start = time.process_time()
        tree, traces[state.fit_digest] = refit(model, X, y, weights, parent)
        middle = time.process_time()
        model.fit(X, y, weights)
        taken = time.process_time() - middle, middle - start
        assert all(map(np.array_equal, tree, model.tree_)), "the trees differ"
        if parent:
            for kind in (type(state.step).__name__, "all"):
                times[kind].append(taken)
    for kind, pairs in sorted(times.items()):
        fresh, refitting = np.mean(pairs, axis=0)
        print(
            f"  {kind}, mean of {len(pairs)}: a fresh fit takes {fresh:.3f} s; "
            f"a refit is {fresh / refitting:.2f} times as fast",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM)
    parser.add_argument("--leaf-weight", type=int, action="append", help="default: 2 and 30")
    parser.add_argument("--delta", type=float, default=1.0)
    arguments = parser.parse_args()

    task = metaopt.Coreference(metaopt.read_corpus(arguments.gum / NEWS))
    searches = (MMST(BEAM, arguments.delta), STATES), (MMSTLinks(delta=arguments.delta), None)
    for leaf_weight in arguments.leaf_weight or (2, 30):
        problem = metaopt.Problem(task, C45(min_leaf_weight=leaf_weight), "muc")
        for strategy, budget in searches:
            print(f"{strategy.name}, leaf weight {leaf_weight}", flush=True)
            options = {"max_trials": budget, "jobs": 1, "tracking": False, "progress": False}
            result = metaopt.optimize(problem, strategy, **options)
            compare(problem, [trial.candidate for trial in result.trials])


if __name__ == "__main__":
    main()
