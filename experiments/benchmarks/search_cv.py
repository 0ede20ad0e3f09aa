"""The time of `MetaSearchCV(strategy="grid")` as a multiple of `GridSearchCV`'s.

The two alternate, on the three pipelines that `tests/searchcv/test_grid_parity.py` compares.
With one job the times are CPU seconds, and with more they are wall time.
"""

import argparse
import importlib
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV

from metaopt import MetaSearchCV

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
cases = importlib.import_module("tests.searchcv.cases")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 3000])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    clock = time.process_time if arguments.jobs == 1 else time.perf_counter
    kinds = GridSearchCV, partial(MetaSearchCV, strategy="grid")
    print(
        "| Pipeline | Rows | `GridSearchCV` | `MetaSearchCV` | Ratio |\n|---|---:|---:|---:|---:|"
    )
    for make in cases.CASES:
        for rows in arguments.rows:
            case, seconds = make(rows, folds=5), []
            for _ in range(1 + arguments.repeats):
                winners = set()
                for kind in kinds:
                    search = kind(case.estimator, case.grid, n_jobs=arguments.jobs, **case.options)
                    began = clock()
                    search.fit(case.X, case.y, **case.params)
                    seconds.append(clock() - began)
                    winners.add((search.best_index_, search.best_score_))
                assert len(winners) == 1, winners
            theirs, ours = np.reshape(seconds, (-1, 2))[1:].T  # the first round loads modules
            times = f"{np.median(theirs):.2f} s | {np.median(ours):.2f} s"
            print(f"| {make.__name__} | {rows:,} | {times} | {np.median(ours / theirs):.2f} |")


if __name__ == "__main__":
    main()
