"""Compare `auto` with other systems on tables as they come, and measure what each encoding adds.

    python experiments/tables/benchmark.py raw|encodings|regression CORPORA [--systems NAME ...]
    python experiments/tables/benchmark.py summary

Each run adds a row to results.csv, and one that is there is not repeated. Use one thread.
"""

import argparse
import re
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
from sklearn import metrics

import metaopt

RESULTS = Path(__file__).with_name("results.csv")
KEY = ["suite", "table", "draw", "metric", "system"]
SMALL, TRIALS, SECONDS = 2000, 10, 10
MEASURES = {
    "r2": lambda *sides: 100 * metrics.r2_score(*sides),
    "f1_macro": lambda *sides: 100 * metrics.f1_score(*sides, average="macro"),
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}
ENCODINGS = {  # the features that each one makes
    "the date itself": r"days since",
    "calendar parts": r"day of|weekday|hour|(co)?sine of",
    "gaps between dates": r"days after",
    "numbers in text": r"(second |last )?number|form",
    "components": r"component",
    "predictions": r"prediction",
}
SYSTEMS = {
    "raw": ["auto", "skrub", "AutoGluon"],
    "encodings": [f"without {name}" for name in ENCODINGS],
    "regression": ["auto", "Optuna"],
}


@dataclass(frozen=True)
class Case:
    table: str
    draw: int
    metric: str
    label: str
    in_order: bool
    train: pd.DataFrame
    test: pd.DataFrame


class Without(metaopt.Table):
    """A table whose learners never get the features of one encoding."""

    hidden: set[int]

    def hiding(self, encoding: str) -> "Without":
        pattern = re.compile(rf" \(({ENCODINGS[encoding]})\b.*\)")
        parts = (each.name.removeprefix(each.source or each.name) for each in self.columns)
        self.hidden = {place for place, part in enumerate(parts) if pattern.fullmatch(part)}
        return self

    def switched_on(self, values: Any) -> tuple[int, ...]:
        return tuple(each for each in super().switched_on(values) if each not in self.hidden)


def cases(suite: str, corpora: Path, draws: list[int]) -> Iterator[Case]:
    """A quarter of the rows is held out: the last, if they are in order of time."""
    index = pd.read_csv(corpora / "raw-tables/index.csv").assign(folder="raw-tables")
    if suite == "regression":
        large = pd.read_csv(corpora / "large-tables/index.csv")
        index = pd.concat([index, large.assign(folder="large-tables", label="target")])
        index = index[index.kind == "numbers"]
    for draw in draws:
        for name, folder, label, kind, clock in index[
            ["name", "folder", "label", "kind", "time"]
        ].to_numpy():
            missing = {"keep_default_na": False, "na_values": ["", "NA", "N/A"]}
            rows = pd.read_csv(corpora / folder / f"{name}.csv.xz", **missing).dropna(subset=label)
            rows = rows.loc[:, ~rows.columns.str.startswith("Unnamed")]
            rows = rows.sample(frac=1, random_state=draw) if pd.isna(clock) else rows
            train, test = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
            if suite != "regression" and len(train) > SMALL:
                train = train.iloc[
                    np.sort(np.random.default_rng(draw).permutation(len(train))[:SMALL])
                ]
            usual = ["r2" if kind == "numbers" else "f1_macro"]
            for metric in ["rmse", "mae"] if suite == "regression" else usual:
                yield Case(name, draw, metric, label, not pd.isna(clock), train, test)


def run(suite: str, system: str, case: Case, seconds: float) -> dict[str, float]:
    """`seconds` is the CPU time that `auto` took on the case."""
    X, y, new = (
        case.train.drop(columns=case.label),
        case.train[case.label],
        case.test.drop(columns=case.label),
    )
    began, figures = time.process_time(), {}
    if system == "skrub":
        predicted = peers.skrub(X, y, new, case.metric)
    elif system == "AutoGluon":
        predicted, figures["seconds"] = peers.autogluon(X, y, new, case.metric, seconds), seconds
    elif system == "Optuna":
        predicted = peers.optuna_lightgbm(X, y, new, case.metric, seconds, in_order=case.in_order)
    else:
        task = (metaopt.Table if system == "auto" else Without)(case.train, case.label)
        if isinstance(task, Without) and not task.hiding(system.removeprefix("without ")).hidden:
            return {}
        budget = {"max_seconds": SECONDS} if suite == "regression" else {"max_trials": TRIALS}
        quietly = {"jobs": 1, "tracking": False, "progress": False, "seed": case.draw}
        result = metaopt.optimize(metaopt.Problem(task, metric=case.metric), **budget, **quietly)
        predicted, factor = result.model.predict(new), 1 if suite == "regression" else 100
        if expected := result.expected:
            figures = {name: factor * getattr(expected, name) for name in ("low", "high")}
            figures["expected"] = factor * expected.score
    score = MEASURES[case.metric](case.test[case.label], predicted)
    return {"score": score, "seconds": time.process_time() - began} | figures


def measure(suite: str, corpora: Path, systems: list[str], draws: list[int], out: Path) -> None:
    columns = [*KEY, "score", "seconds", "expected", "low", "high"]
    done = (pd.read_csv(out) if out.exists() else pd.DataFrame(columns=columns)).set_index(KEY)
    seconds, warm = done["seconds"].to_dict(), set()
    for case in cases(suite, corpora, draws):
        for system in systems:
            if (key := (suite, case.table, case.draw, case.metric, system)) in seconds:
                continue
            if system in ("auto", "skrub") and (system, case.metric) not in warm:
                warm.add((system, case.metric))
                run("raw", system, case, 0)  # so that imports and compilation are not timed
            figures = run(suite, system, case, seconds.get((*key[:-1], "auto"), SECONDS))
            seconds[key] = figures.get("seconds")
            row = pd.DataFrame([dict(zip(KEY, key, strict=True)) | figures], columns=columns)
            row.to_csv(out, mode="a", header=not out.exists(), index=False, float_format="%.6g")
            print(*key, figures.get("score"), flush=True)


def summary(out: Path) -> None:
    """A lead is the mean over tables, with the standard error among them."""
    results = pd.read_csv(out).dropna(subset="score")
    results["suite"] = results.suite.replace("encodings", "raw")
    results["metric"] = results.metric.where(results.suite == "regression", "R² or macro F1")
    for (suite, metric), rows in results.groupby(["suite", "metric"]):
        scores = rows.pivot_table("score", ["table", "draw"], "system")
        leads = scores.rsub(scores.auto, axis=0)
        if suite == "regression":  # by how many percent the loss of `auto` is lower
            leads = -100 * leads / scores
        leads = leads.groupby("table").mean()
        whole = scores.filter(regex="^(?!without)").groupby("table").mean()
        print(f"\n{suite}, {metric}\n{whole.round(4)}")
        table = {"tables": leads.count(), "lead of auto": leads.mean(), "error": leads.sem()}
        table |= {"median": leads.median(), "ahead on": (leads > 0).sum()}
        print(
            pd.DataFrame(table | {"seconds": rows.groupby("system").seconds.mean()})
            .round(2)
            .to_string()
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*SYSTEMS, "summary"])
    parser.add_argument("corpora", type=Path, nargs="?", help="holds raw-tables and large-tables")
    parser.add_argument("--systems", nargs="+")
    parser.add_argument("--draws", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=RESULTS)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.suite == "summary":
        summary(given.out)
    else:
        measure(
            given.suite,
            given.corpora,
            given.systems or SYSTEMS[given.suite],
            given.draws,
            given.out,
        )
