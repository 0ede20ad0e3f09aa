"""Measure the gain from a second core, and the costs of tracking, a large table and a cluster.

    python experiments/benchmarks/scaling.py [cores] [tracking] [memory] [cluster] [--gum FOLDER]

It needs two idle cores. Each part runs in a process of its own, and writes to a temporary folder.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import metaopt
from metaopt._utils.folders import corpora_folder
from metaopt.cluster import Workers
from metaopt.coreference import table_bytes
from metaopt.search.jobs import Job
from metaopt.search.pickling import Pickler
from metaopt.search.splits import Splits

GUM = corpora_folder() / "gum"
NEWS, ALL = "train/GUM_news_*", "train"
TRIALS = {"genetic-2005": 20, "mmst": 27}

search = partial(metaopt.optimize, tracking=False, progress=False)


def problem_of(path: Path) -> metaopt.Problem:
    return metaopt.Problem(metaopt.Coreference(metaopt.read_corpus(path), singletons="drop"))


def compile_kernels() -> metaopt.Problem:
    problem = metaopt.Problem(metaopt.Coreference(metaopt.sample_corpus()[0][:4]))
    for strategy, trials in TRIALS.items():
        search(problem, strategy, max_trials=trials)
    return problem


def cores(gum: Path) -> None:
    compile_kernels()
    problem = problem_of(gum / NEWS)
    for strategy, trials in TRIALS.items():
        one, two = (search(problem, strategy, max_trials=trials, jobs=jobs) for jobs in (1, 2))
        assert one.trials == two.trials
        print(
            f"{strategy}, {len(one.trials)} trials: {one.seconds:.1f} s on one core and "
            f"{two.seconds:.1f} s on two: {one.seconds / two.seconds:.2f} times (target 1.7)"
        )


def tracking(gum: Path) -> None:
    """The median time of four searches, and apart from it what is paid once."""
    small, problem = compile_kernels(), problem_of(gum / NEWS)
    began = time.perf_counter()
    search(small, "default", tracking=True)
    print(f"once: {time.perf_counter() - began:.1f} s to import MLflow, create a store and log")
    for strategy, trials in TRIALS.items():
        figures: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
        for number, is_kept in enumerate([False, True, True, False] * 2):  # against drift
            options = {"tracking": True, "out": f"{strategy}{number}"} if is_kept else {}
            began = time.perf_counter()
            result = search(problem, strategy, max_trials=trials, jobs=2, **options)
            figures[is_kept].append((result.seconds, time.perf_counter() - began))
        (bare, bare_call), (kept, kept_call) = (np.median(f, axis=0) for f in figures.values())
        print(
            f"{strategy}: {bare:.1f} s bare and {kept:.1f} s with journal and tracking: "
            f"{kept / bare - 1:+.1%} (target under 5%); outside the search, "
            f"{kept_call - kept - (bare_call - bare):+.1f} s for its artifacts and last records"
        )


def memory(gum: Path) -> None:
    """Trials are compared by their own seconds, without the first, which prepares the rows."""
    compile_kernels()
    costs = []
    for files in (NEWS, ALL):
        problem = problem_of(gum / files)
        result = search(problem, "mmst", max_trials=7, jobs=2)
        pairs = int(problem.describe()["pairs"])
        costs.append(statistics.fmean(trial.seconds for trial in result.trials[1:]) / pairs)
        print(f"{files}: {pairs:,} pairs, {costs[-1] * 1e6:.2f} µs a pair and trial", flush=True)
    unit = 1 if sys.platform == "darwin" else 1024
    peak, table = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, table_bytes(pairs)
    need = problem.task.memory
    print(f"a pair costs {costs[1] / costs[0]:.2f} times as much (target at most 1.5)")
    print(
        f"peak {peak / 1e9:.2f} GB for a table of {table / 1e9:.2f} GB (target under "
        f"{4 * table / 1e9 + 1:.2f}; estimated {(need.least + need.each_job) / 1e9:.2f} beyond "
        "the documents and libraries)"
    )


def cluster(gum: Path) -> None:
    """Repeat a job whose result the worker has cached, to measure only the communication."""
    from distributed import Client, LocalCluster

    small, problem = compile_kernels(), problem_of(gum / NEWS)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as local, Client(local) as c:
        seconds_of_jobs(c, small, 1)
        task = seconds_of_jobs(c, small, 200)[1]
        shipping = seconds_of_jobs(c, problem, 1)[0]
    megabytes = sum(len(part) for part in Pickler().pickle(problem.task)) / 1e6
    print(f"a task costs c = {task * 1e3:.1f} ms beside its work")
    print(f"shipping the news table, {megabytes:.0f} MB, to a worker costs s = {shipping:.2f} s")


def seconds_of_jobs(client: Any, problem: metaopt.Problem, count: int) -> tuple[float, float]:
    """The overhead of a search's first job, and the mean of `count` more."""
    workers = Workers(client, problem, 0, float("inf"))
    start = metaopt.Candidate(problem.space.complete({}))
    split = Splits(problem.task, problem.folds, 0).folds[0]

    def overhead(jobs: int) -> float:
        began = time.perf_counter()
        ended = workers.run((Job((start,), split) for _ in range(jobs)), jobs)
        work = sum(part.seconds for _, parts in ended for part in parts)
        return (time.perf_counter() - began - work) / jobs

    return overhead(1), overhead(count)


PARTS = {part.__name__: part for part in (cores, tracking, memory, cluster)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--gum", type=Path, default=GUM)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"unknown part: {', '.join(unknown)}")
    gum, spawn = arguments.gum.resolve(), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"METAOPT_CACHE": folder, "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/m.db"}
        for name in arguments.parts or PARTS:
            print(f"== {name}", flush=True)
            with ProcessPoolExecutor(1, spawn, os.chdir, (folder,)) as process:
                process.submit(PARTS[name], gum).result()


if __name__ == "__main__":
    main()
