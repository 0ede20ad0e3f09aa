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
    """Two learners, each at defaults and optimised, or else optimised with several seeds.

    Blocks of rows stand in for documents. A test set is as large as its training data.
    """
    (folds, seeds), rng = design, np.random.default_rng(0)
    names = [(learner, "optuna", seed) for learner in "ab" for seed in range(seeds)]
    names += [(learner, "default", 0) for learner in "ab"] * (seeds == 1)
    searches = [
        search(learner, strategy, 0.4, 0.5, seed=seed, fold=fold if folds else None)
        | {"test_counts": mended(counts, share * is_better, rng).tolist()}
        | {"problem": {"task": "coreference", "validation": "3 folds", "documents": len(counts)}}
        | ({"trials": [None] * 2, "scores": {"folds": 0.5, "test": 0.5}} if is_searched else {})
        for (learner, strategy, seed), system in zip(names, run[folds], strict=False)
        for is_searched in [strategy == "optuna"]
        for is_better in [learner == "a" and is_searched]
        for fold, counts in enumerate(system)
    ]
    return Unseen(in_memory(searches, metric))


def main_lead(unseen):
    return unseen.lead(*unseen.dataset.optimised.values())


def smallest_lead(runs, metric, design, equal):
    """Bisect the share of mended errors. `equal` has the runs' leads with none mended."""
    low, high, smallest = 0.0, 0.8, np.nan
    for _ in range(HALVINGS):
        share = (low + high) / 2
        leads = [main_lead(study(run, metric, design, share)) for run in runs[:RUNS_FOR_POWER]]
        if np.mean([lead.sign > 0 for lead in leads]) < POWER:
            low = share
        else:
            high, smallest = (
                share,
                np.mean([a.size - b.size for a, b in zip(leads, equal, strict=False)]),
            )
    return smallest


if __name__ == "__main__":
    print("case, design, runs, % with a winner, % with any claim, smallest lead in points")
    for case, name in METRICS.items():
        paths, metric = sorted(Path(sys.argv[1]).glob(f"{case}-*")), get_metric(name)
        runs = [pickle.loads(path.read_bytes()) for path in paths]
        for title, design in DESIGNS.items():
            studies = [study(run, metric, design) for run in runs]
            equal = list(map(main_lead, studies))
            winners = np.mean([lead.is_significant for lead in equal])
            claims = np.mean([any(u.lead(*p).is_significant for p in u.tests) for u in studies])
            lead = np.nan if case == "noise" else smallest_lead(runs, metric, design, equal)
            figures = (f"{100 * each:.1f}" for each in (winners, claims, lead))
            print(case, title, len(runs), *figures, sep=", ", flush=True)
