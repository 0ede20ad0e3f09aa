"""Ripper against Weka's JRip: time to train, peak memory, and F1 on held-out documents.

    python experiments/benchmarks/ripper.py [--gum FOLDER] [--rows N] [--seeds N]

Both train with their defaults on a sample of the pairs in GUM's news training documents, with gold
mentions, and classify a sample of its dev pairs. Times are wall seconds on one core, without
compiling or reading files. JRip takes many minutes a seed at the default number of rows.
"""

import argparse
import importlib
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray
from sklearn.metrics import f1_score

from metaopt.coreference import build_table
from metaopt.corpus import read_corpus
from metaopt.learners import Ripper

ROOT = Path(__file__).resolve().parents[2]
HELD_OUT_ROWS = 200_000
RIPPER_SEEDS = 10  # at least: they are cheap, and both time and F1 vary much with the seed

sys.path.insert(0, str(ROOT))
references = importlib.import_module("tests.learners.references")


class Pairs(NamedTuple):
    codes: NDArray[np.uint8]
    labels: NDArray[np.bool_]
    nominal: list[bool]


class Run(NamedTuple):
    seconds: float
    f1: float
    rules: int
    megabytes: float


def sample(path: Path, rows: int) -> Pairs:
    table = build_table(read_corpus(path), mentions="gold")
    chosen = np.sort(np.random.default_rng(0).permutation(len(table.labels))[:rows])
    return Pairs(table.codes[chosen], table.labels[chosen], [f.nominal for f in table.features])


def run_ripper(train: Pairs, test: Pairs, seed: int) -> Run:
    model = Ripper(categorical_features=train.nominal, random_state=seed)
    start = time.perf_counter()
    model.fit(train.codes, train.labels)
    seconds = time.perf_counter() - start
    tracemalloc.start()  # slows the fit, so it gets one of its own
    model.fit(train.codes, train.labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    f1 = f1_score(test.labels, model.predict(test.codes))
    return Run(seconds, f1, len(model.rules_.labels), peak / 1e6)


def run_jrip(train: Path, test: Path, seed: int) -> Run:
    command = references.weka_command("rules.JRip", "-t", train, "-T", test, "-S", seed)
    output, peak = train.with_suffix(".txt"), 0
    with output.open("w") as file, subprocess.Popen(command, stdout=file) as java:
        while java.poll() is None:
            peak = max(peak, psutil.Process(java.pid).memory_info().rss)
            time.sleep(0.2)
    printed = output.read_text()
    (_, fp), (fn, tp) = np.array(re.findall(r"(\d+) +(\d+) \|", printed)[-2:], int)
    seconds = float(re.findall(r"Time taken to build model: ([\d.]+)", printed)[0])
    rules = int(re.findall(r"Number of Rules : (\d+)", printed)[0])
    return Run(seconds, 2 * tp / (2 * tp + fp + fn), rules, peak / 1e6)


def write_tables(folder: Path, *tables: Pairs) -> list[Path]:
    sizes = np.max([table.codes.max(axis=0) for table in tables], axis=0).astype(int) + 1
    frames = [references.as_frame(table.codes, table.nominal, sizes) for table in tables]
    return [
        references.write_arff(folder / f"{k}.arff", frame, table.labels)
        for k, (frame, table) in enumerate(zip(frames, tables, strict=True))
    ]


def summarise(name: str, runs: list[Run], memory: str) -> float:
    seconds, f1, rules, megabytes = np.array(runs).T
    spread = f" (standard deviation {f1.std(ddof=1):.1%})" if len(runs) > 1 else ""
    print(
        f"{name}, mean of {len(runs)}: {seconds.mean():.3f} s, {rules.mean():.0f} rules, "
        f"held-out F1 {f1.mean():.1%}{spread}; peak {megabytes.max():.0f} MB {memory}",
        flush=True,
    )
    return float(seconds.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=ROOT.parent / "shared" / "corpora" / "gum")
    parser.add_argument("--rows", type=int, default=171_081)
    parser.add_argument("--seeds", type=int, default=1, help="how many times JRip is trained")
    arguments = parser.parse_args()
    if not references.HAS_WEKA:
        parser.error("needs Debian's weka")
    train = sample(arguments.gum / "train" / "GUM_news_*", arguments.rows)
    test = sample(arguments.gum / "dev", HELD_OUT_ROWS)
    print(f"{len(train.labels):,} rows, {len(train.nominal)} columns, {train.labels.sum():,} links")

    run_ripper(train, test, 0)  # compiles
    runs = [run_ripper(train, test, seed) for seed in range(max(arguments.seeds, RIPPER_SEEDS))]
    ours = summarise("Ripper", runs, "beyond the table")
    with tempfile.TemporaryDirectory() as folder:
        files = write_tables(Path(folder), train, test)
        runs = [run_jrip(files[0], files[1], seed + 1) for seed in range(arguments.seeds)]
    theirs = summarise("JRip", runs, "for the whole process")
    print(f"Ripper trains {theirs / ours:.0f} times as fast as JRip")


if __name__ == "__main__":
    main()
