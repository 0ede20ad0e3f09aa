"""MemoryBased against Debian's timbl, on one core.

python experiments/benchmarks/memory.py speed     rows classified per second, and peak memory
python experiments/benchmarks/memory.py parity    how often the two predict the same class
"""

import argparse
import importlib
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from common import GUM, NEWS, Pairs, load_pairs, peak_megabytes, references, seconds

from metaopt.learners import MemoryBased

timbl = importlib.import_module("tests.learners.test_memory_timbl")

SETTINGS = [(1, "overlap"), (7, "mvdm")]
OTHER_DOCUMENTS = "dev/GUM_news_*"


def speed(train: Pairs, test: Pairs, weighting: str, folder: Path) -> None:
    X = references.as_frame(np.vstack([train.codes, test.codes]), train.nominal)
    train_file = timbl.write_table(folder / "train.csv", X[: len(train.codes)], train.labels)
    test_file = timbl.write_table(folder / "test.csv", X[len(train.codes) :], test.labels)
    rows = len(test.codes)
    for k, metric in SETTINGS:
        model = MemoryBased(k, metric, weighting, categorical_features=train.nominal)
        fit = partial(model.fit, train.codes, train.labels)
        predict = partial(model.predict, test.codes)
        fit()
        ours = predict()  # compiles
        fitting, predicting = seconds(fit, 3), seconds(predict, 3)
        megabytes = peak_megabytes(lambda fit=fit: fit().predict(test.codes))

        command = timbl.timbl_command(model, X, train_file, test_file)
        testing, whole, its_megabytes = time_timbl(command, folder / "log.txt")
        lines = test_file.with_suffix(".out").read_text().splitlines()
        different = (ours != np.array([timbl.class_in(line) for line in lines])).sum()
        print(f"k = {k}, {metric}, {weighting}: {different} of {rows:,} predictions differ")
        print(f"  timbl        {rows / testing:9,.0f} rows/s, {whole:7.2f} s with training, "
              f"{its_megabytes:,.0f} MB")  # fmt: skip
        print(f"  MemoryBased  {rows / predicting:9,.0f} rows/s, {fitting + predicting:7.2f} s "
              f"with training, {megabytes:,.0f} MB")  # fmt: skip
        print(f"  ratio        {testing / predicting:9,.0f}", flush=True)


def time_timbl(command: list[str], log: Path) -> tuple[float, float, float]:
    """Seconds of testing by timbl's own clock, seconds in all, and megabytes at the peak."""
    start, peak = time.perf_counter(), 0
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.1)
    testing = float(re.findall(r"Seconds taken: ([\d.]+)", log.read_text())[0])
    return testing, time.perf_counter() - start, peak / 1e6


def parity(train: Pairs, test: Pairs, corpora: Path, folder: Path) -> None:
    X = references.as_frame(np.vstack([train.codes, test.codes]), train.nominal)
    splits = {name: timbl.uci_split(corpora.parent, name) for name in references.UCI_TABLES}
    splits["pairs"] = X[: len(train.codes)], train.labels.astype(int), X[len(train.codes) :]
    for name, split in splits.items():
        compared = different = 0
        for model in timbl.settings():
            same = timbl.agreement(model, *split, folder, alone=10)
            compared, different = compared + len(same), different + (~same).sum()
            if not same.all():
                print(f"  {(~same).sum()} of {len(same)} differ under {model}")
        print(f"{name}: {different} of {compared:,} predictions differ", flush=True)


def load_even(path: Path, rows: int) -> Pairs:
    """A sample with about as many links as other pairs: saying no to all would agree too easily."""
    pairs = load_pairs(path)
    chances = 1 / np.bincount(pairs.labels)[pairs.labels.astype(int)]
    rng = np.random.default_rng(0)
    chosen = np.sort(rng.choice(len(chances), rows, replace=False, p=chances / chances.sum()))
    return Pairs(pairs.codes[chosen], pairs.labels[chosen], pairs.nominal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["speed", "parity"])
    parser.add_argument("--gum", type=Path, default=GUM, help="corpora/gum, beside corpora/uci")
    parser.add_argument("--rows", type=int, help="training pairs (speed 171,081; parity 3,000)")
    parser.add_argument("--queries", type=int, help="pairs to classify (speed 20,000; parity 500)")
    parser.add_argument("--weighting", default="gain_ratio", help="for speed")
    parser.add_argument("--nominal", action="store_true", help="take numbers as symbols too")
    arguments = parser.parse_args()

    load, rows, queries = (
        (load_pairs, 171_081, 20_000) if arguments.measure == "speed" else (load_even, 3_000, 500)
    )
    train = load(arguments.gum / NEWS, arguments.rows or rows)
    test = load(arguments.gum / OTHER_DOCUMENTS, arguments.queries or queries)
    if arguments.nominal:  # timbl's default, and far quicker for it
        train = train._replace(nominal=[True] * len(train.nominal))
    print(f"training: {train}\nqueries: {test}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "speed":
            speed(train, test, arguments.weighting, Path(folder))
        else:
            parity(train, test, arguments.gum.parent, Path(folder))


if __name__ == "__main__":
    main()
