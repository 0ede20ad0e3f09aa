"""Time `metaopt report` on a study of 30 small tables, in CPU seconds, start-up included.

    python experiments/report_time.py FOLDER

It runs the metaopt of the Python that runs it.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

NAMES = [f"table{number}" for number in range(30)]
EXPERIMENT = f"""
learners = ["c45", "logistic"]
strategies = ["default", {{name = "random", trials = 4}}]
data = {{task = "table", train = "{{dataset}}.csv", datasets = {NAMES}}}
"""


def cpu_seconds(*arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = used(), Path(sys.executable).with_name("metaopt")
    subprocess.run([command, *arguments], check=True, capture_output=True)
    return used() - before


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    for seed, name in enumerate(NAMES):
        X, y = make_classification(120, 5, flip_y=0.2, random_state=seed)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(f"{name}.csv", index=False)
    Path("study.toml").write_text(EXPERIMENT)
    cpu_seconds("run", "study.toml", "--out", "out", "--jobs", "1")
    print(*(f"{cpu_seconds('report', 'out'):.1f}" for _ in range(2)))
