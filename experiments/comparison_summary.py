"""Print the tables of the comparison of learners.

    python experiments/comparison_summary.py [RESULTS_FOLDER ...]

The scores of the given folders are first added to comparison.csv. A standard error is over the
data sets, or over the data sets and seeds if there are fewer than five data sets.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from metaopt.report.study.ranks import Ranking

SCORES = Path(__file__).with_name("comparison.csv")
KEYS = ["study", "dataset", "seed", "learner", "strategy"]


def pooled_scores(folder: str) -> pd.DataFrame:
    results = json.loads(Path(folder, "results.json").read_text())
    rows = [
        [results["name"], *(each[key] for key in KEYS[1:]), each["baseline"]["name"]]
        + [round(100 * score, 2) for score in scores]
        for each in results["pooled"]
        for scores in [
            (each["baseline"]["scores"]["test"], *map(each["scores"].get, ("folds", "test")))
        ]
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "baseline", "its score", "validation", "unseen"])


def compare(scores: pd.DataFrame) -> None:
    wide = scores.pivot(
        index=["dataset", "seed"], columns=["strategy", "learner"], values=["validation", "unseen"]
    )
    if scores.dataset.nunique() >= 5:
        wide = wide.groupby("dataset").mean()
    default, tuned = wide.unseen["default"], wide.unseen["genetic"]
    before, after = (Ranking(each.to_dict("list")) for each in (default, tuned))
    table = {
        "default": default.mean(),
        "optimised": tuned.mean(),
        "rank before": before.mean_ranks,
        "rank after": after.mean_ranks,
        "validation gain": (wide.validation["genetic"] - wide.validation["default"]).mean(),
        "unseen gain": (tuned - default).mean(),
        "±": (tuned - default).sem(),
    }
    print(pd.DataFrame(table).sort_values("rank after").round(2).to_string())
    print(scores.groupby("baseline")["its score"].mean().round(2).to_string())
    for stage, each in (("defaults", default), ("optimised", tuned)):
        lead = each["memory"] - each["ripper"]
        print(f"memory minus ripper, {stage}: {lead.mean():+.2f} ± {lead.sem():.2f}")


def main() -> None:
    known = [pd.read_csv(SCORES)] if SCORES.exists() else []
    scores = pd.concat([*known, *map(pooled_scores, sys.argv[1:])])
    scores = scores.drop_duplicates(KEYS, keep="last").sort_values(KEYS)
    scores.to_csv(SCORES, index=False)
    for study, own in scores.groupby("study"):
        print(f"\n{study}")
        compare(own)


if __name__ == "__main__":
    main()
