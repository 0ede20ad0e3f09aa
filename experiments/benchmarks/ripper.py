"""Ripper against Weka's JRip: time to train, peak memory, and F1 on held-out documents.

    python experiments/benchmarks/ripper.py [--gum FOLDER] [--rows N] [--seeds N]

Both train with their defaults on a sample of the pairs in GUM's news training documents, with gold
mentions, and classify a sample of its dev pairs. Times are wall seconds on one core, without
compiling or reading files. JRip takes many minutes a seed at the default number of rows.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import GUM, NEWS, Pairs, load_pairs, peak_megabytes, references, seconds, time_weka
from sklearn.metrics import f1_score

from metaopt.learners import Ripper

HELD_OUT_ROWS = 200_000
RIPPER_SEEDS = 10  # at least: they are cheap, and both time and F1 vary much with the seed


class Run(NamedTuple):
    seconds: float
    f1: float
    rules: int
    megabytes: float


def run_ripper(train: Pairs, test: Pairs, seed: int) -> Run:
    model = Ripper(categorical_features=train.nominal, random_state=seed)
    megabytes = peak_megabytes(lambda: model.fit(train.codes, train.labels))
    taken = seconds(lambda: model.fit(train.codes, train.labels))
    f1 = f1_score(test.labels, model.predict(test.codes))
    return Run(taken, f1, len(model.rules_.labels), megabytes)


def run_jrip(train: Path, test: Path, seed: int) -> Run:
    printed, taken, megabytes = time_weka("rules.JRip", train, "-T", test, "-S", seed)
    (_, fp), (fn, tp) = np.array(re.findall(r"(\d+) +(\d+) \|", printed)[-2:], int)
    rules = int(re.findall(r"Number of Rules : (\d+)", printed)[0])
    return Run(taken, 2 * tp / (2 * tp + fp + fn), rules, megabytes)


def write_tables(folder: Path, *tables: Pairs) -> list[Path]:
    sizes = np.max([table.codes.max(axis=0) for table in tables], axis=0).astype(int) + 1
    frames = [references.as_frame(table.codes, table.nominal, sizes) for table in tables]
    return [
        references.write_arff(folder / f"{k}.arff", frame, table.labels)
        for k, (frame, table) in enumerate(zip(frames, tables, strict=True))
    ]


def summarise(name: str, runs: list[Run], memory: str) -> float:
    times, f1, rules, megabytes = np.array(runs).T
    spread = f" (standard deviation {f1.std(ddof=1):.1%})" if len(runs) > 1 else ""
    print(
        f"{name}, mean of {len(runs)}: {times.mean():.3f} s, {rules.mean():.0f} rules, "
        f"held-out F1 {f1.mean():.1%}{spread}; peak {megabytes.max():.0f} MB {memory}",
        flush=True,
    )
    return float(times.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM)
    parser.add_argument("--rows", type=int, default=171_081)
    parser.add_argument("--seeds", type=int, default=1, help="how many times JRip is trained")
    arguments = parser.parse_args()
    if not references.HAS_WEKA:
        parser.error("needs Debian's weka")
    train = load_pairs(arguments.gum / NEWS, arguments.rows)
    test = load_pairs(arguments.gum / "dev", HELD_OUT_ROWS)
    print(train)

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
