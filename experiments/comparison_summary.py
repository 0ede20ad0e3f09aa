"""Print the tables of the comparison of learners and of reweighting.

    python experiments/comparison_summary.py [RESULTS_FOLDER ...]

The scores of the given folders are first added to comparison.csv.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from metaopt.report.study.paired import holm
from metaopt.report.study.ranks import Ranking, SignedRanks

SCORES = Path(__file__).with_name("comparison.csv")
KEYS = ["study", "dataset", "learner", "strategy"]


def pooled_scores(folder: str) -> pd.DataFrame:
    results = json.loads(Path(folder, "results.json").read_text())
    rows = [
        [results["name"], *(each[key] for key in KEYS[1:])]
        + [round(100 * each["scores"][kind], 4) for kind in ("folds", "test")]
        for each in results["pooled"]
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "validation", "unseen"])


def with_error(differences: pd.Series) -> str:
    return f"{differences.mean():+.2f} ± {differences.sem():.2f}"


def compare_learners(scores: pd.DataFrame) -> None:
    wide = scores.pivot(index="dataset", columns=["strategy", "learner"])
    default, tuned = wide.unseen["default"], wide.unseen["genetic"]
    gains = tuned - default
    before, after = (Ranking(each.to_dict("list")) for each in (default, tuned))
    table = {
        "default": default.mean(),
        "optimised": tuned.mean(),
        "rank before": before.mean_ranks,
        "rank after": after.mean_ranks,
        "validation gain": (wide.validation["genetic"] - wide.validation["default"]).mean(),
        "unseen gain": gains.apply(with_error),
        "p": pd.Series(holm([SignedRanks.of(gains[each]).p for each in gains]), gains.columns),
    }
    print(pd.DataFrame(table).sort_values("rank after").round(4).to_string())
    for stage, ranking in (("Defaults", before), ("Optimised", after)):
        different = [" > ".join(pair) for pair in ranking.pairs if ranking.differ(*pair)]
        print(f"{stage}: Friedman {ranking.friedman}; {', '.join(different)}")
    changes = sum(not a & b for a, b in zip(before.winners, after.winners, strict=True))
    print(f"The first learner changes on {changes} of {before.size} data sets.")
    if len(default) < 6:
        print(wide.unseen.T.sort_index(level=1).round(1).to_string())


def compare_reweighting(scores: pd.DataFrame) -> None:
    wide = scores.pivot(index="dataset", columns=["learner", "strategy"], values="unseen")
    for learner in scores.learner.unique():
        own = wide[learner]
        print(
            f"{learner}: threshold {own.threshold.mean():.2f}",
            f"reweighting {with_error(own.reweighting - own.threshold)}",
            f"auto {with_error(own.auto - own.threshold)}",
            f"reweighting against auto {with_error(own.reweighting - own.auto)}",
            sep=", ",
        )


def main() -> None:
    known = [pd.read_csv(SCORES)] if SCORES.exists() else []
    scores = pd.concat([*known, *map(pooled_scores, sys.argv[1:])])
    scores = scores.drop_duplicates(KEYS, keep="last").sort_values(KEYS)
    scores.to_csv(SCORES, index=False)
    for study, own in scores.groupby("study"):
        print(f"\n{study}")
        (compare_learners if str(study).startswith("comparison") else compare_reweighting)(own)


if __name__ == "__main__":
    main()
