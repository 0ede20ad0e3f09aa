"""Count the verdict's false claims, and find the smallest lead that it shows in 80% of runs.

    PYTHONPATH=. python experiments/report_verdicts.py FOLDER

FOLDER holds the runs of report_runs.py.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from metaopt import get_metric
from metaopt.report.study.unseen import Unseen
from tests.report.studies import in_memory, search

METRICS = dict.fromkeys(["logistic", "trees", "noise"], "accuracy")
METRICS |= dict.fromkeys(["sampled", "features"], "conll")
DESIGNS = {"2 outer folds": (2, 1), "5 outer folds": (5, 1), "test set": (None, 1)}
DESIGNS |= {"test set, 3 seeds": (None, 3)}
POWER, RUNS_FOR_POWER, HALVINGS = 0.8, 100, 6


def mended(counts, share, rng):
    """Mend about this share of the errors. Each pair of columns is a count and its maximum."""
    counts = counts.copy()
    errors = counts[:, 1::2] - counts[:, ::2]
    if counts.shape[1] == 2:
        counts[:, ::2] += rng.binomial(errors.astype(int), share)
    else:
        counts[:, ::2] += errors * np.minimum(share * rng.uniform(0, 2, (len(counts), 1)), 1)
    return counts


def study(run, metric, design, share=0.0):
    """Two learners, each at defaults and optimised, or else optimised with several seeds."""
    (folds, seeds), rng = design, np.random.default_rng(0)
    names = [(learner, "optuna", seed) for learner in "ab" for seed in range(seeds)]
    names += [(learner, "default", 0) for learner in "ab"] * (seeds == 1)
    searches = [
        search(learner, strategy, 0.4, 0.5, seed=seed, fold=fold if folds else None)
        | {"test_counts": mended(counts, share * is_better, rng).tolist()}
        | ({"trials": [None] * 2, "scores": {"folds": 0.5, "test": 0.5}} if is_searched else {})
        for (learner, strategy, seed), system in zip(names, run[folds], strict=False)
        for is_searched in [strategy == "optuna"]
        for is_better in [learner == "a" and is_searched]
        for fold, counts in enumerate(system)
    ]
    return Unseen(in_memory(searches, metric))


def main_lead(unseen):
    return unseen.lead(*unseen.dataset.optimised.values())


def smallest_lead(runs, metric, design):
    low, high = 0.0, 0.8
    for _ in range(HALVINGS):
        share = (low + high) / 2
        found = np.mean([main_lead(study(run, metric, design, share)).sign > 0 for run in runs])
        low, high = (low, share) if found >= POWER else (share, high)
    sizes = [[main_lead(study(run, metric, design, s)).size for run in runs] for s in (high, 0)]
    return np.mean(sizes[0]) - np.mean(sizes[1])


if __name__ == "__main__":
    print("case, design, runs, % with a winner, % with any claim, smallest lead in points")
    for case, name in METRICS.items():
        paths, metric = sorted(Path(sys.argv[1]).glob(f"{case}-*")), get_metric(name)
        runs = [pickle.loads(path.read_bytes()) for path in paths]
        for title, design in DESIGNS.items():
            studies = [study(run, metric, design) for run in runs]
            winners = np.mean([main_lead(each).is_significant for each in studies])
            claims = np.mean([any(u.lead(*p).is_significant for p in u.tests) for u in studies])
            lead = smallest_lead(runs[:RUNS_FOR_POWER], metric, design)
            figures = (f"{100 * each:.1f}" for each in (winners, claims, lead))
            print(case, title, len(runs), *figures, sep=", ", flush=True)
