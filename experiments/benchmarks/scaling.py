"""Measure the gain from more cores and from a cluster, and the costs of tracking and a large table.

    python experiments/benchmarks/scaling.py [cores] [tracking] [memory] [study] [cluster]
        [--gum FOLDER]

It needs two idle cores. Each part runs in a process of its own, and writes to a temporary folder.
`study` reads the UCI tables from the folder `uci` beside GUM's.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import metaopt
from metaopt._utils.folders import corpora_folder
from metaopt.cluster import Workers
from metaopt.coreference.table import table_bytes
from metaopt.search.jobs import Job
from metaopt.search.splits import Splits

GUM = corpora_folder() / "gum"
NEWS, ALL = "train/GUM_news_*", "train"
TRIALS = {"genetic-2005": 20, "mmst": 27}
STUDY = """
learners = ["c45", "ripper"]
strategies = [{{name = "random", trials = 100}}, {{name = "genetic", population = 10}}]
budget.max_trials = {trials}
validation.outer_folds = 5

[data]
task = "table"
train = '{uci}/{{dataset}}.arff'
datasets = {datasets}
"""

search = partial(metaopt.optimize, tracking=False, progress=False)


def problem_of(path: Path) -> metaopt.Problem:
    return metaopt.Problem(metaopt.Coreference(metaopt.read_corpus(path), singletons="drop"), "c45")


def compile_kernels() -> metaopt.Problem:
    problem = metaopt.Problem(metaopt.Coreference(metaopt.sample_corpus()[0][:4]), "c45")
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


@contextmanager
def loopback_cluster() -> Iterator[Any]:
    """A scheduler in this process, as under [cluster], and two workers of one thread."""
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local, Client(local) as c:
        yield c


def write_study(gum: Path, trials: int, datasets: list[str]) -> Path:
    text = STUDY.format(uci=gum.parent / "uci", trials=trials, datasets=datasets)
    (path := Path("study.toml")).write_text(text)
    return path


def study(gum: Path) -> None:
    """Time the whole command on 60 small searches, from its start to its report."""
    run_command(
        write_study(gum, 2, ["car"]), "warm", "--jobs", "1", "--set", "validation.outer_folds=2"
    )
    path = write_study(gum, 50, ["breast.w", "car", "cmc"])
    serial, seconds = run_command(path, "serial", "--jobs", "1")
    parallel, parallel_seconds = run_command(path, "parallel", "--jobs", "2")
    print(f"two cores take {parallel_seconds / seconds:.2f} times the CPU time (target 1.15)")
    rerun, _ = run_command(path, "parallel", "--jobs", "2")
    with loopback_cluster() as client:
        remote, _ = run_command(path, "cluster", "--scheduler", client.scheduler.address)
    assert serial == parallel == rerun == remote
    print(f"all {len(serial)} results are equal, on the cluster too")


def run_command(path: Path, out: str, *options: str) -> tuple[list[Any], float]:
    """Return the results without times and paths, and the CPU time of all its processes."""
    command = [sys.executable, "-c", "from metaopt.cli import main; main()", "run", str(path)]
    before, began, peak, wanted = os.times(), time.perf_counter(), 0, []
    quiet = {"stdout": subprocess.DEVNULL, "stderr": Path(f"{out}.log").open("w")}  # noqa: SIM115
    with psutil.Popen([*command, "--out", out, *options], **quiet) as run:
        while run.poll() is None:
            with suppress(psutil.Error, OSError):
                processes = [run, *run.children()]
                peak = max(peak, sum(each.memory_info().rss for each in processes))
                wanted.append(min(2, sum(map(is_runnable, processes))))
            time.sleep(0.25)
    assert run.returncode == 0, Path(f"{out}.log").read_text()
    wall, cpu = time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])
    results = json.loads(Path(out, "results.json").read_text())
    accuracy = statistics.fmean(entry["scores"]["test"] for entry in results["pooled"])
    print(
        f"{out}: {wall:.1f} s, {cpu:.1f} s of CPU without Dask's workers; two cores "
        f"{cpu / wall / 2:.1%} busy, and with work to do {statistics.fmean(wanted) / 2:.1%} of the "
        f"time; peak {peak / 1e9:.2f} GB; mean held-out accuracy {accuracy:.2%}",
        flush=True,
    )
    varying = {"seconds", "run_id", "model", "response"}
    return [{k: e[k] for k in e.keys() - varying} for e in results["results"]], cpu


def is_runnable(process: psutil.Process) -> bool:
    """On Linux, whether it runs or waits only for a core. Other load changes this little."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/stat")
    return any(each.read_text().rpartition(") ")[2][0] == "R" for each in threads)


def cluster(gum: Path) -> None:
    small, problem = compile_kernels(), problem_of(gum / NEWS)
    with loopback_cluster() as client:
        seconds_of_jobs(client, small, 2)
        job = seconds_of_jobs(client, small, 200)[1]
        shipping = seconds_of_jobs(client, problem, 1)[0]
    print(f"a job costs {job * 1e3:.1f} ms, and shipping the news table {shipping:.2f} s")


def seconds_of_jobs(client: Any, problem: metaopt.Problem, count: int) -> tuple[float, float]:
    """The overhead of a search's first job, and the mean of `count` more."""
    workers = Workers(client, problem, 0, float("inf"), is_isolated=False)
    start = metaopt.Candidate(problem.space.complete({}))
    split = Splits(problem.task, problem.folds, 0).folds[0]

    def overhead(jobs: int) -> float:
        began = time.perf_counter()
        ended = workers.run((Job((start,), split) for _ in range(jobs)), jobs)
        work = sum(part.seconds for _, parts in ended for part in parts)
        return (time.perf_counter() - began - work) / jobs

    return overhead(1), overhead(count)


PARTS = {part.__name__: part for part in (cores, tracking, memory, study, cluster)}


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
