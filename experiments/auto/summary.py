"""Print the tables of README.md from results.csv, and draw the scores against the time.

    python experiments/auto/summary.py [RESULTS]

A gap is a mean of paired differences. Its standard error is over data sets, or over draws if there
is one data set.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
CONTROLS = ("recipe", "LightGBM", "0.1", "default, tuned", "Optuna 10 s")
COLOURS = {"auto": "C0", "Optuna": "C1", "FLAML": "C2", "AutoGluon": "C4", "LightGBM": "0.4"}


def on_one_scale(runs: pd.DataFrame) -> pd.DataFrame:
    """Shares become percent. A loss becomes its logarithm, so that gaps are about percent of it."""
    figures = ["held_out", "search", "expected", "low", "high"]
    is_loss = runs.part.isin(["large", "many-rows"])
    is_percent = runs.part.isin(runs.part[runs.system == "recipe"])
    scaled = runs.copy()
    scaled.loc[~is_percent & ~is_loss, figures] *= 100
    scaled.loc[is_loss, figures] = -100 * np.log(runs.loc[is_loss, figures].clip(lower=1e-9))
    return scaled


def gaps(part: pd.DataFrame) -> pd.DataFrame:
    scores = part.pivot(index=["dataset", "draw"], columns="system", values="held_out")
    control = next((each for each in CONTROLS if each in scores), scores.columns[0])
    paired = scores.sub(scores[control], axis=0)
    if part.dataset.nunique() > 1:
        paired = paired.groupby("dataset").mean()
    quartiles = paired.quantile([0.25, 0.5, 0.75]).T.set_axis(["Q1", "median", "Q3"], axis=1)
    means = pd.DataFrame({"gap": paired.mean(), "±": paired.sem(), "worst": paired.min()})
    return means.join(quartiles)


def table(part: pd.DataFrame) -> pd.DataFrame:
    ends = part[["low", "high"]]
    is_covered = ends.min(axis=1).le(part.held_out) & ends.max(axis=1).ge(part.held_out)
    systems = part.assign(
        error=part.expected - part.held_out,
        covered=100.0 * is_covered.where(part.low.notna()),
        width=(part.high - part.low).abs(),
    ).groupby("system")
    means = systems[["held_out", "trials", "seconds", "error", "covered", "width"]].mean()
    further = {
        "runs": systems.size(),
        "most s": systems.seconds.max(),
        "error ±": systems.error.sem(),
    }
    return pd.concat([gaps(part), means.assign(**further)], axis=1).astype(float).round(2)


def draw(runs: pd.DataFrame) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    titles = {
        "small": ("31 tables of up to 1,000 rows", "F1 above Optuna at 10 s"),
        "large": ("10 tables of 13,000 to 60,000 rows", "Loss below one LightGBM (log ratio, %)"),
    }
    for axes, (name, (title, label)) in zip(panels, titles.items(), strict=True):
        part = runs[runs.part == name]
        points = gaps(part).assign(seconds=part.groupby("system").seconds.median())
        tools = points.groupby(points.index.str.split().str[0])
        for tool, colour in COLOURS.items():
            if tool in tools.groups:
                own = tools.get_group(tool).sort_values("seconds")
                bars = [own["median"] - own.Q1, own.Q3 - own["median"]]
                axes.errorbar(own.seconds, own["median"], bars, fmt="o-", color=colour, label=tool)
        axes.set(xscale="log", title=title, ylabel=label, xlabel="Median seconds, on one core")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Medians and quartiles over the tables")
    panels[1].legend(frameon=False, loc="upper left")
    figure.savefig(FOLDER / "time.png", dpi=110)


if __name__ == "__main__":
    path = sys.argv[1] if sys.argv[1:] else FOLDER / "results.csv"
    every = on_one_scale(pd.read_csv(path, dtype={"system": str}))
    for name, own in every.groupby("part"):
        print(f"\n{name}\n{table(own).dropna(axis=1, how='all').to_string()}")
    if not sys.argv[1:]:
        draw(every)
