"""Compare two readings of Hoste and Daelemans' "mutation rate 0.2": per gene and per individual.

    python experiments/benchmarks/mutation.py [--gum FOLDER] [--seeds N]

C4.5 for the CoNLL score on every second news training document of GUM, with gold mentions, a window
of 30 and three folds. Each reading runs `genetic-2005`, 30 generations of 10, on the same seeds.
They make different numbers of distinct trials, so the best after 100 trials is given too.
"""

import argparse
from pathlib import Path

import numpy as np
from common import GUM, NEWS

import metaopt
from strategies import Genetic2005

READINGS = {
    "each gene": Genetic2005(mutation=1.0, gene_mutation=0.2),
    "each individual, then each of its genes": Genetic2005(mutation=0.2, gene_mutation=0.2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    documents = metaopt.read_corpus(arguments.gum / NEWS)[::2]
    task = metaopt.Coreference(documents, window=30, singletons="drop")
    print(task)
    for reading, strategy in READINGS.items():
        rows = []
        for seed in range(arguments.seeds):
            result = metaopt.optimize(metaopt.Problem(task), strategy, seed=seed, tracking=False)
            scores = [100 * trial.score for trial in result.trials]
            rows.append([scores[0], max(scores[:100]), max(scores), len(scores)])
        start, early, best, trials = np.mean(rows, axis=0)
        print(
            f"0.2 for {reading}: from {start:.2f} to {early:.2f} after 100 trials, and {best:.2f} "
            f"after {trials:.0f}; by seed {np.round(np.array(rows)[:, 2], 2)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
