"""Boosting at its defaults against one early-stopped LightGBM, on one core.

    python experiments/benchmarks/boosting.py FOLDER [sizes] [losses] [million]

FOLDER has the tables in its subfolders, as NAME.csv.gz or NAME.csv.xz with the label in `class` or
`target`. Times are CPU seconds, compilation excluded.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import peak_megabytes
from sklearn.metrics import mean_absolute_error, mean_absolute_percentage_error, mean_pinball_loss
from tables import CLASSES, NUMBERS, Split, early_stopped_lightgbm, predict, read_split, summary

SEEDS = (10, 11)
LOSSES: dict[str, tuple[Callable[..., float], dict[str, Any]]] = {
    "absolute": (mean_absolute_error, {"objective": "l1"}),
    "quantile": (
        lambda *a: mean_pinball_loss(*a, alpha=0.9),
        {"objective": "quantile", "alpha": 0.9},
    ),
    "relative": (mean_absolute_percentage_error, {"objective": "mape"}),
}


def compare(split: Split, loss: str = "squared") -> tuple[float, float, float]:
    """The difference in the logarithm of the loss, and both times."""
    metric, settings = LOSSES.get(loss, (lambda _, found: split.loss(found), {}))
    fitted, seconds = split.fit("boosting", loss)
    peer, peer_seconds = early_stopped_lightgbm(split.X, split.y, split.nominal, **settings)
    found = predict(fitted, split.new), peer.predict(split.new, num_threads=1)
    ours, theirs = (metric(split.truth, each) for each in found)
    return float(np.log(ours / theirs)), seconds, peer_seconds


def sizes(folder: Path) -> None:
    everything = sorted(path.name.split(".")[0] for path in folder.glob("tables/*.csv.gz"))
    for rows, names in [
        (200, everything + NUMBERS),
        (1000, everything + NUMBERS),
        (None, CLASSES + NUMBERS),
    ]:
        found = np.array(
            [
                np.mean([compare(read_split(folder, name, s, rows)) for s in SEEDS], 0)
                for name in names
            ]
        )
        for name, (gap, ours, theirs) in zip(names, found, strict=True) if rows is None else ():
            print(f"  {name}: {gap:+.1%}, {ours:.2f} s against {theirs:.2f} s")
        print(
            f"{rows or 'all'} rows: {summary(found[:, 0], found[:, 1] / found[:, 2])}", flush=True
        )


def losses(folder: Path) -> None:
    for loss in LOSSES:
        splits = [read_split(folder, name, SEEDS[0]) for name in NUMBERS]
        if loss == "relative":  # it needs no zeros, and LightGBM's needs no values below 1
            splits = [each for each in splits if min(each.y.min(), each.truth.min()) >= 1]
        gaps, ours, theirs = np.array([compare(split, loss) for split in splits]).T
        print(f"{loss}: {np.round(100 * gaps, 1)}%, time {np.round(ours / theirs, 2)}", flush=True)


def million(_: Path) -> None:
    """24 columns, four of them nominal, and a label that depends on 60 interactions."""
    rng = np.random.default_rng(1)
    X, sums = rng.normal(size=(1_050_000, 24)), np.zeros(1_050_000)
    X[:, :4] = rng.integers(12, size=(len(X), 4))
    for term in range(60):
        a, b, c = X[:, rng.choice(np.arange(4, 20), 3, replace=False)].T
        factors = rng.normal(size=12)[X[:, term % 4].astype(int)]
        sums += rng.normal() * factors * np.tanh(2 * a + rng.normal()) * (b + c / 2 > rng.normal())
    y = (4 * sums / sums.std() + rng.logistic(size=len(X)) > 1) * 1
    split = Split(X[:-50_000], y[:-50_000], X[-50_000:], y[-50_000:], np.arange(24) < 4)
    gap, ours, theirs = compare(split)
    megabytes = peak_megabytes(lambda: split.fit("boosting", n_estimators=20))
    print(f"a million rows: {gap:+.1%}, {ours:.0f} s against {theirs:.0f} s, {megabytes:.0f} MB")


def main() -> None:
    parts = {each.__name__: each for each in (sizes, losses, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    compare(read_split(options.folder, "adult", 0, 200))  # compiles
    for name in options.parts:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
