"""List the tables whose folds are not random, and score `auto` with and without that choice.

python experiments/tables/divisions.py CORPORA
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import metaopt

DRAWS, ROWS = 3, 2000


def scores(rows: pd.DataFrame, label: str, in_order: bool, draw: int) -> list[float]:
    """The expected and the test score, with the default folds and with random ones."""
    rows = rows if in_order else rows.sample(frac=1, random_state=draw)
    train, test = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    train = train.iloc[np.sort(np.random.default_rng(draw).permutation(len(train))[:ROWS])]
    found = []
    for choice in (None, False):
        task = metaopt.Table(train, label, groups=choice, time=choice)
        problem = metaopt.Problem(task, metric="r2" if task.target == "numbers" else "accuracy")
        quietly = {"jobs": 1, "tracking": False, "progress": False, "seed": draw}
        result = metaopt.optimize(problem, max_trials=10, test=test, **quietly)
        found += [result.expected.score, result.test.score]
    return found


warnings.simplefilter("ignore")
corpora = Path(sys.argv[1])
labels = pd.read_csv(corpora / "raw-tables/index.csv", index_col="name").label
for path in sorted(corpora.glob("*tables/*.csv.?z")):
    rows = pd.read_csv(path, keep_default_na=False, na_values=["", "NA", "N/A"])
    task = metaopt.Table(rows, labels.get(path.name.partition(".")[0]))
    if task.division:
        cases = (
            (rows, task.reader.target.label, "sorted" in task.division, d) for d in range(DRAWS)
        )
        means = 100 * np.mean([scores(*case) for case in cases], axis=0)
        print(path.name, task.division, means.round(1), flush=True)
