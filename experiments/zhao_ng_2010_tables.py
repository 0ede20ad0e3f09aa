"""Print the tables of zhao-ng.md, in Markdown, from the output folders of `metaopt run`.

python experiments/zhao_ng_2010_tables.py paper|claims|gains FOLDER...
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.metrics import Significance, get_metric, significance

Entry = dict[str, Any]
Rows = Iterator[list[str]]

LEAF = "-leaf"  # ends the label of a strategy that also tunes C4.5's leaf weight


class Run:
    def __init__(self, folder: str) -> None:
        results = json.loads(Path(folder, "results.json").read_bytes())
        self.folder, self.name, self.metric = Path(folder), results["name"], results["metric"]
        self.entries: dict[tuple[str, str], Entry] = {
            (entry["learner"], entry["strategy"]): entry
            | json.loads(Path(folder, entry["folder"], "search.json").read_bytes())
            for entry in results["results"]
        }

    def gain(self, entry: Entry, over: str) -> Significance:
        other = self.entries[entry["learner"], over]
        counts = (np.array(each["test_counts"]) for each in (entry, other))
        return significance(get_metric(self.metric), *counts)


def paper(runs: list[Run]) -> Rows:
    """Tables 1 and 2: a strategy is tested against the baselines whose leaf weight is as free."""
    yield ["Strategy", *(f"{run.name}, {run.metric}: R / P / F1" for run in runs)]
    for key in runs[0].entries:
        yield [f"`{key[1]}`", *(_paper_cell(run, run.entries[key]) for run in runs)]


def _paper_cell(run: Run, entry: Entry) -> str:
    scores = entry["test"][run.metric]
    cell = " / ".join(f"{100 * scores[part]:.1f}" for part in ("recall", "precision", "f1"))
    suffix = LEAF if entry["strategy"].endswith(LEAF) else ""
    if entry["strategy"].removesuffix(LEAF) not in ("soon", "default"):
        for baseline, above, below in (("soon", "∗", "▿"), ("default", "†", "▾")):
            gain = run.gain(entry, baseline + suffix)
            cell += (above if gain.difference > 0 else below) * ((gain.p < 0.05) + (gain.p < 0.01))
    tuned = [f"leaf {entry['best']['learner.min_leaf_weight']:g}"] if suffix else []
    for row in entry["tables"].get("mmst_tuned", []):
        tuned += [f"M {row['beam_size']}", f"δ {row['delta']}"]
    return f"{cell} ({', '.join(tuned)})" if tuned else cell


def claims(runs: list[Run]) -> Rows:
    """What each search of `mmst-2010` did on the training data and on the held-out third."""
    yield ["Data", "Training gain", "Settings above both baselines", "Positives' share"]
    for run in runs:
        for (_, strategy), entry in run.entries.items():
            if strategy == "mmst-2010":
                tables = entry["tables"]
                bar = max(row["score"] for row in tables["mmst_baselines"])
                above = [row["score"] > bar for row in tables["mmst_tuning"]]
                shares = run.folder / entry["folder"] / "tables" / "positive_share.csv"
                before, after = 100 * np.loadtxt(shares, delimiter=",", skiprows=1)
                yield [
                    f"{run.name}, {run.metric}",
                    f"{100 * (entry['scores']['train'] - entry['start_scores']['train']):+.1f}",
                    f"{sum(above)} of {len(above)}",
                    f"{before:.2f} → {after:.2f}",
                ]


def gains(runs: list[Run]) -> Rows:
    """`mmst-links` against the baseline with the best test score, without and with a tuned leaf."""
    yield ["Data", "Gain", "With a tuned leaf weight"]
    for run in runs:
        row = [f"{run.name}, {run.metric}"]
        for suffix in ("", LEAF):
            names = (name + suffix for name in ("soon", "default", "threshold"))
            best = max(names, key=lambda name: run.entries["c45", name]["scores"]["test"])
            gain = run.gain(run.entries["c45", f"mmst-links{suffix}"], best)
            row += [f"{100 * gain.difference:+.1f} [{100 * gain.low:.1f}, {100 * gain.high:.1f}]"]
        yield row


def main() -> None:
    tables = {table.__name__: table for table in (paper, claims, gains)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("runs", metavar="FOLDER", nargs="+", type=Run)
    arguments = parser.parse_args()
    header, *rows = tables[arguments.table](arguments.runs)
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
