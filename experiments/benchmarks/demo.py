"""The time of `metaopt demo` with an empty numba cache.

    python experiments/benchmarks/demo.py [FOLDER ...]

Each folder holds a version of the source; the default is this clone. Every run starts in an empty
folder, so it also creates an MLflow store. The versions take turns, and medians are shown.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from metaopt._utils.formatting import text_table

ROOT = Path(__file__).resolve().parents[2]
DEMO = [sys.executable, "-c", "from metaopt.cli import main; main()", "demo"]


def measure(source: Path) -> list[float]:
    """Wall seconds, CPU seconds with those of child processes, and the largest process's MB."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        cache = str(Path(folder, "numba"))
        environment = os.environ | {"PYTHONPATH": str(source.resolve()), "NUMBA_CACHE_DIR": cache}
        start = time.perf_counter()
        child = subprocess.Popen(DEMO, cwd=folder, env=environment, stdout=log, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode:
            log.seek(0)
            sys.exit(log.read())
    return [seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="*", default=[ROOT], metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    runs: dict[Path, list[list[float]]] = {source: [] for source in arguments.sources}
    for source in arguments.sources * arguments.repeats:
        runs[source].append(measure(source))
    medians = {source: np.median(figures, axis=0) for source, figures in runs.items()}
    first = medians[arguments.sources[0]][0]
    rows = [
        [str(source), f"{figures[0] / first:.2f}", *(f"{figure:.1f}" for figure in figures)]
        for source, figures in medians.items()
    ]
    print(text_table(["Source", "Time / first", "Seconds", "CPU seconds", "MB"], rows))


if __name__ == "__main__":
    main()
