"""The strategies at equal numbers of distinct trials, over features, parameters and sampling.

    python experiments/benchmarks/searches.py news [--data GUM] [--trials N] [--seeds N]
    python experiments/benchmarks/searches.py table [--data cmc.arff] [--trials N] [--seeds N]

C4.5 on three folds, which a seed makes the same for every strategy. No search sees the held-out
data.

- news: CoNLL F1 on every second news training document of GUM, with gold mentions, no singletons
  and a window of 50. GUM's dev set is held out.
- table: F1 of the rarest class of UCI's cmc, with a third of the rows held out. This one needs
  `pip install sklearn-genetic-opt`.

The controls tune one factor at a time, by the same TPE as `optuna`. The best of the three single
factors is chosen on the folds for each seed, and so has had up to three times the budget.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import GUM, NEWS
from scipy.io import arff
from sklearn.model_selection import train_test_split

import metaopt
from strategies import Chain, Default, Genetic, Genetic2005, OptunaSearch, RandomSearch

FACTORS = ("features", "learner", "sampling")
EARLY = 30  # trials
BEST_ALONE, IN_TURN = "the best one alone", "one after another"


class Scores(NamedTuple):
    trials: int
    early: float
    folds: float
    held_out: float


def news(gum: Path | None) -> tuple[metaopt.Problem, Any]:
    gum = gum or GUM
    task = metaopt.Coreference(metaopt.read_corpus(gum / NEWS)[::2], window=50, singletons="drop")
    return metaopt.Problem(task, "c45", "conll"), metaopt.read_corpus(gum / "dev")


def table(path: Path | None) -> tuple[metaopt.Problem, Any]:
    rows = pd.DataFrame(arff.loadarff(path or GUM.parent / "uci" / "cmc.arff")[0])
    for name in rows.select_dtypes(exclude="number"):
        rows[name] = rows[name].str.decode("utf-8").astype("category")
    classes = rows[rows.columns[-1]]
    train, held_out = train_test_split(rows, test_size=1 / 3, stratify=classes, random_state=0)
    task = metaopt.Table(train, classes.name, positive=classes.value_counts().idxmin())
    return metaopt.Problem(task, "c45", "f1"), held_out


def contenders(trials: int) -> dict[str, metaopt.SearchStrategy]:
    plenty = 3 * trials  # repeats are free, so it is the budget that ends a search
    in_turn = [
        OptunaSearch(trials=round(0.4 * trials), groups=("learner",)),
        OptunaSearch(trials=round(0.2 * trials), groups=("sampling",)),
        OptunaSearch(trials=plenty, groups=("features",)),
    ]
    return {
        "default": Default(),
        "random": RandomSearch(trials=plenty),
        **{f"{group} alone": OptunaSearch(trials=plenty, groups=(group,)) for group in FACTORS},
        IN_TURN: Chain(steps=tuple(in_turn)),
        "genetic-2005": Genetic2005(generations=plenty),
        "genetic": Genetic(generations=plenty),
        "optuna": OptunaSearch(trials=plenty, groups=FACTORS),
    }


def measure(
    problem: metaopt.Problem,
    strategy: metaopt.SearchStrategy,
    held_out: Any,
    trials: int,
    seed: int,
) -> Scores:
    result = metaopt.optimize(
        problem, strategy, seed=seed, max_trials=trials, jobs=1, tracking=False, progress=False
    )
    counts = problem.metric.counts(result.model.apply(held_out).comparison)
    early = max(trial.score for trial in result.trials[:EARLY])
    scores = early, result.best.score, problem.metric.score(counts.sum(axis=0))
    return Scores(len(result.trials), *(100 * score for score in scores))


def show(name: str, seeds: list[Scores]) -> None:
    trials, *scores = np.transpose(seeds)
    cells = "".join(f"{each.mean():9.2f} ± {each.std(ddof=1):.2f}" for each in scores)
    print(f"{name:28}{trials.mean():6.0f}{cells}", flush=True)


def compare(name: str, control: str, results: dict[str, list[Scores]]) -> None:
    """Seed by seed, since a seed's folds are the same for both."""
    folds, held_out = np.subtract(results[name], results[control]).T[-2:]
    cells = (
        f"{gaps.mean():+.2f} ± {gaps.std(ddof=1):.2f} {place}, ahead on {np.sum(gaps > 0)}"
        for place, gaps in (("on the folds", folds), ("held out", held_out))
    )
    print(f"{name} against {control}: {'; '.join(cells)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["news", "table"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    problem, held_out = {"news": news, "table": table}[arguments.task](arguments.data)
    strategies, controls = contenders(arguments.trials), ["random", BEST_ALONE, IN_TURN]
    if arguments.task == "table":
        from sklearn_genetic_peer import SklearnGenetic

        peers = {f"sklearn-genetic-opt, {n}": SklearnGenetic(FACTORS, n) for n in (50, 10)}
        strategies, controls = strategies | peers, [*controls, *peers]

    print(f"{problem}\nMeans and standard deviations over {arguments.seeds} seeds")
    print(f"{'':28}Trials{f'Folds, {EARLY} trials':>18}{'Folds':>14}{'Held out':>16}")
    results, seeds = {}, range(arguments.seeds)
    for name, strategy in strategies.items():
        results[name] = [measure(problem, strategy, held_out, arguments.trials, s) for s in seeds]
        show(name, results[name])
    alone = zip(*(results[f"{group} alone"] for group in FACTORS), strict=True)
    results[BEST_ALONE] = [max(three, key=lambda scores: scores.folds) for three in alone]
    show(BEST_ALONE, results[BEST_ALONE])
    for name in ("genetic", "optuna"):
        for control in [*controls, "genetic-2005"]:
            compare(name, control, results)


if __name__ == "__main__":
    main()
