"""Time reading, encoding and predicting, on made-up tables. Use one thread.

    python experiments/tables/speed.py

Each table is encoded in a process of its own, whose peak memory is counted from after the imports.
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import metaopt

SIZES = [
    ("plain", 100_000, 0),
    ("plain", 1_000_000, 0),
    ("mixed", 100_000, 10),
    ("mixed", 1_000_000, 10),
    ("mixed", 20_000, 30),
    ("mixed", 20_000, 300),
]


def table(kind: str, rows: int, words: int) -> pd.DataFrame:
    """Fifteen numbers and five categories; if mixed, also a date, a quantity, a code and a text."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 15)).round(4)).add_prefix("x")
    frame = frame.assign(
        **{f"c{j}": rng.choice(["north", "south", "east"], rows) for j in range(5)}
    )
    if kind == "mixed":
        lexicon = np.array(["".join(rng.choice(list("aeioubdklmnrst"), 6)) for _ in range(20_000)])
        frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
            rng.integers(10**8, size=rows), "s"
        )
        frame["mass"] = [f"{each} kg" for each in rng.integers(5000, size=rows)]
        frame["shop"] = [f"s{each}" for each in rng.integers(5000, size=rows)]
        frame["note"] = list(
            map(" ".join, lexicon[rng.zipf(1.2, (rows, words)) % len(lexicon)].tolist())
        )
    return frame.assign(label=frame.x0 * frame.x1 + rng.normal(size=rows))


def encode(path: str, small: str) -> None:
    def whole(source: str) -> None:
        task = metaopt.Table(source)
        task.prepare(task.training, 0).rows(task.training, {})

    whole(small)
    began, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    whole(path)
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{time.process_time() - began:.1f} s, {megabytes:,.0f} MB")


def predict(kind: str) -> None:
    frame = table(kind, 100_000, 10)
    problem = metaopt.Problem(metaopt.Table(frame[:2000]))
    model = metaopt.optimize(problem, max_trials=10, jobs=1, tracking=False, progress=False).model
    for new, number in ((frame[:1], 100), (frame, 1)):
        rows = model.reader.rows(model.reader.read(new))
        calls = partial(model.predict, new), partial(model._score, rows)
        whole, own = (
            1000
            * min(timeit.repeat(each, timer=time.process_time, number=number, repeat=3))
            / number
            for each in calls
        )
        print(f"predict {kind}, {len(new):,} rows: {whole:.1f} ms, of which the learners {own:.1f}")


if __name__ == "__main__" and sys.argv[1:]:
    encode(*sys.argv[1:])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "table.csv"), Path(folder, "small.csv")
        for kind, rows, words in SIZES:
            (frame := table(kind, rows, words)).to_csv(path, index=False)
            frame[:300].to_csv(small, index=False)
            print(
                f"{kind}, {rows:,} rows of {words} words, {path.stat().st_size >> 20} MB: ",
                end="",
                flush=True,
            )
            subprocess.run(
                ["sh", "-c", '"$@"; :', "", sys.executable, __file__, path, small], check=True
            )
    predict("plain")
    predict("mixed")
