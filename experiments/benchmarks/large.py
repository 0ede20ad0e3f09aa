"""A search of a million rows within a time limit, and the work of two cores against one.

python experiments/benchmarks/large.py [SECONDS]
"""

import resource
import sys
import time

from interfaces import table

import metaopt


def search(rows: int, jobs: int, **budget: float) -> None:
    X, y = table(rows)
    began = time.perf_counter()
    problem = metaopt.Problem(metaopt.Table(X, y), metric="log_loss")
    result = metaopt.optimize(problem, jobs=jobs, tracking=False, progress=False, **budget)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    loss = result.model.evaluate(table(50_000, seed=1), metrics=["log_loss"])["log_loss"]
    print(
        f"{rows:,} rows, {jobs} cores, {budget}: {seconds:.1f} s, {len(result.trials)} trials, "
        f"peak {peak / 1024:.0f} MB, held-out log loss {loss}"
    )


if __name__ == "__main__":
    search(500, 1, max_trials=12)  # compiles
    for jobs in (1, 2):
        search(20_000, jobs, max_trials=12)
    search(1_000_000, 2, max_seconds=float(sys.argv[1]) if sys.argv[1:] else 60)
