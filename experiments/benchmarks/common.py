"""Helpers for the benchmarks: loading GUM's pairs, measuring time and memory, and running Weka."""

import ctypes
import importlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray

from metaopt._utils.folders import corpora_folder
from metaopt.coreference import build_table
from metaopt.corpus import read_corpus

ROOT = Path(__file__).resolve().parents[2]
GUM = corpora_folder() / "gum"
NEWS = "train/GUM_news_*"

sys.path.insert(0, str(ROOT))
references = importlib.import_module("tests.learners.references")


class Pairs(NamedTuple):
    codes: NDArray[np.uint8]
    labels: NDArray[np.bool_]
    nominal: list[bool]

    def __str__(self) -> str:
        rows, columns = self.codes.shape
        return f"{rows:,} rows, {columns} columns, {self.labels.sum():,} links"


class WekaRun(NamedTuple):
    output: str
    seconds: float  # to build the model, by Weka's own clock
    megabytes: float  # at the peak, for the whole process


def load_pairs(path: Path, rows: int | None = None) -> Pairs:
    """The pairs of gold mentions: all, or a fixed sample of them in their order."""
    table = build_table(read_corpus(path), mentions="gold")
    pairs = Pairs(table.codes, table.labels, [feature.nominal for feature in table.features])
    if rows is None:
        return pairs
    chosen = np.sort(np.random.default_rng(0).permutation(len(table.labels))[:rows])
    return Pairs(pairs.codes[chosen], pairs.labels[chosen], pairs.nominal)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_megabytes(work: Callable[[], object]) -> float:
    """The peak increase in resident memory during `work`. NaN on systems other than Linux."""
    process = Path("/proc/self")
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # reusing freed memory would hide the increase
        (process / "clear_refs").write_text("5")  # resets the recorded peak
    except OSError:
        return float("nan")
    before = psutil.Process().memory_info().rss
    work()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) * 1024
    return float(peak - before) / 1e6


def time_weka(classifier: str, train: Path, *options: object) -> WekaRun:
    command = references.weka_command(classifier, "-t", train, *options)
    printed, peak = train.with_suffix(".txt"), 0
    with printed.open("w") as file, subprocess.Popen(command, stdout=file) as java:
        while java.poll() is None:
            peak = max(peak, psutil.Process(java.pid).memory_info().rss)
            time.sleep(0.2)
    output = printed.read_text()
    taken = float(re.findall(r"Time taken to build model: ([\d.]+)", output)[0])
    return WekaRun(output, taken, peak / 1e6)


def time_j48(pairs: Pairs) -> WekaRun:
    frame = references.as_frame(pairs.codes, pairs.nominal)
    with tempfile.TemporaryDirectory() as folder:
        train = references.write_arff(Path(folder) / "train.arff", frame, pairs.labels)
        return time_weka("trees.J48", train, "-no-cv")
