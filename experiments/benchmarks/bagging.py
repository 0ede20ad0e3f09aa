"""Bagging against scikit-learn's random forest and LightGBM's rf mode, on one core.

    python experiments/benchmarks/bagging.py pairs [--gum FOLDER] [--trees NEWS LARGE]
    python experiments/benchmarks/bagging.py tables FOLDER
    python experiments/benchmarks/bagging.py skewed FOLDER [--gum FOLDER]

`pairs` trains on the news table and on ten times as many of GUM's training pairs, and scores a
sample of its dev pairs. `tables` reads each NAME.csv.gz in a folder, with its label in `class`.
`skewed` ranks rare positives: in some of those tables, and in pairs with few of their features.
Times are CPU seconds, compilation excluded.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import GUM, NEWS, Pairs, load_pairs, peak_megabytes
from lightgbm import LGBMRegressor
from scipy.stats import sem
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score, log_loss
from sklearn.model_selection import train_test_split
from tables import Split, read_split

from metaopt.learners import Bagging

DEV_ROWS = 300_000
MOST_TRAINING_ROWS = 10_000


def lightgbm_forest(trees: int, columns: int) -> Any:
    """Squared error makes a leaf's value its share of links, as in any other forest."""
    return LGBMRegressor(
        boosting_type="rf",
        n_estimators=trees,
        num_leaves=4096,
        min_child_samples=3,
        subsample=0.632,
        subsample_freq=1,
        feature_fraction_bynode=columns**-0.5,
        force_col_wise=True,
        n_jobs=1,
        verbosity=-1,
    )


def measure(name: str, model: Any, train: Pairs, dev: Pairs, **options: Any) -> float:
    start = time.process_time()
    megabytes = peak_megabytes(lambda: model.fit(train.codes, train.labels, **options))
    fitted = time.process_time()
    is_classifier = hasattr(model, "predict_proba")
    scores = model.predict_proba(dev.codes)[:, 1] if is_classifier else model.predict(dev.codes)
    per_row = (time.process_time() - fitted) / len(scores)
    print(
        f"  {name}: {fitted - start:.2f} s, {megabytes:.0f} MB, {per_row * 1e6:.2f} µs a dev row, "
        f"average precision {average_precision_score(dev.labels, scores):.2%}, "
        f"F1 {f1_score(dev.labels, scores > 0.5):.2%}, "
        f"Brier score {brier_score_loss(dev.labels, scores.clip(0, 1)):.5f}",
        flush=True,
    )
    return fitted - start


def compare(train: Pairs, dev: Pairs, trees: int) -> None:
    print(f"{train}; {trees} trees")
    ours = measure("bagging", Bagging(trees, categorical_features=train.nominal), train, dev)
    forest = RandomForestClassifier(trees, min_samples_leaf=3, random_state=0)
    nominal = np.flatnonzero(train.nominal).tolist()
    rf_mode = lightgbm_forest(trees, len(train.nominal))
    peers = [
        measure("scikit-learn", forest, train, dev),
        measure("LightGBM", rf_mode, train, dev, categorical_feature=nominal),
    ]
    print(f"  they take {peers[0] / ours:.1f} and {peers[1] / ours:.1f} times as long")
    larger = Bagging(5 * trees, categorical_features=train.nominal)
    measure(f"bagging with {5 * trees} trees", larger, train, dev)


def pairs(gum: Path, trees: list[int]) -> None:
    news, dev = load_pairs(gum / NEWS), load_pairs(gum / "dev", DEV_ROWS)
    Bagging(1).fit(news.codes[:999], news.labels[:999]).predict_proba(dev.codes[:9])  # compiles
    compare(news, dev, trees[0])
    compare(load_pairs(gum / "train", 10 * len(news.labels)), dev, trees[1])


def score_table(model: Any, X: pd.DataFrame, y: Any) -> dict[str, float]:
    """F1 is that of the rarer of two classes, or the mean over more classes."""
    size = min(int(0.7 * len(y)), MOST_TRAINING_ROWS)
    train, test, known, truth = train_test_split(
        X, y, train_size=size, test_size=0.3, stratify=y, random_state=0
    )
    start = time.process_time()
    model.fit(train, known)
    seconds, probabilities = time.process_time() - start, model.predict_proba(test)
    labels = [np.bincount(y).argmin()] if y.max() == 1 else None
    f1 = f1_score(truth, probabilities.argmax(axis=1), labels=labels, average="macro")
    return {"F1": 100 * f1, "log loss": log_loss(truth, probabilities), "seconds": seconds}


def tables(folder: Path) -> None:
    Bagging(1).fit([[0.0], [1.0]], [0, 1])  # compiles
    ours, theirs = {}, {}
    for path in sorted(folder.glob("*.csv.gz")):
        X, name = pd.read_csv(path, keep_default_na=False, na_values=[""]), path.name.split(".")[0]
        y = pd.factorize(X.pop("class"), sort=True)[0]
        ours[name] = score_table(Bagging(), X, y)
        theirs[name] = score_table(RandomForestClassifier(random_state=0), pd.get_dummies(X), y)
    results = pd.concat({"bagging": pd.DataFrame(ours), "scikit-learn": pd.DataFrame(theirs)}).T
    gaps = results["bagging"] - results["scikit-learn"]
    print(results.round(3).to_string(), results.mean().round(3).to_string(), sep="\n")
    for name in ("F1", "log loss"):
        print(f"difference in {name}: {gaps[name].mean():+.3f} ± {sem(gaps[name]):.3f}")


def skewed(folder: Path, gum: Path) -> None:
    rng, news, dev = (
        np.random.default_rng(1),
        load_pairs(gum / NEWS, 60_000),
        load_pairs(gum / "dev", 60_000),
    )
    splits = []
    for count in (8, 14, 24):
        some = rng.choice(len(news.nominal), count, replace=False)
        nominal = np.array(news.nominal)[some]
        splits.append(
            Split(news.codes[:, some], news.labels, dev.codes[:, some], dev.labels, nominal)
        )
    for name in ("adult", "magic", "jm1", "online-shoppers", "bank-marketing", "churn"):
        split = read_split(folder.parent, name, 10, 20_000)
        rare = np.bincount(split.y).argmin()
        kept = (split.y != rare) | (rng.random(len(split.y)) < 0.15)
        splits.append(
            split._replace(X=split.X[kept], y=split.y[kept] == rare, truth=split.truth == rare)
        )
    rows = []
    for X, y, new, truth, nominal in splits:
        peers = (RandomForestClassifier(min_samples_leaf=n, random_state=0) for n in (1, 10))
        scores = (
            each.fit(X, y).predict_proba(new)
            for each in (Bagging(categorical_features=nominal), *peers)
        )
        rows.append([100 * average_precision_score(truth, each[:, 1]) for each in scores])
    results = pd.DataFrame(rows, columns=["bagging", "scikit-learn", "with leaves of 10"])
    print(
        results.round(1),
        results.rsub(results["bagging"], axis=0).agg(["mean", "sem"]).round(1),
        sep="\n",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    on_pairs = commands.add_parser("pairs")
    on_pairs.add_argument("--gum", type=Path, default=GUM, help="a folder with train/ and dev/")
    on_pairs.add_argument("--trees", type=int, nargs=2, default=[20, 3], help="for each table")
    commands.add_parser("tables").add_argument("folder", type=Path)
    on_skewed = commands.add_parser("skewed")
    on_skewed.add_argument("folder", type=Path)
    on_skewed.add_argument("--gum", type=Path, default=GUM)
    options = parser.parse_args()
    if options.command == "pairs":
        pairs(options.gum, options.trees)
    elif options.command == "skewed":
        skewed(options.folder, options.gum)
    else:
        tables(options.folder)


if __name__ == "__main__":
    main()
