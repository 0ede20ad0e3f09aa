"""The hypervolume of the fronts that the strategies find, at equal numbers of distinct trials.

    python experiments/benchmarks/fronts.py [--data GUM] [--trials N] [--seeds N] [--out FOLDER]

C4.5 on three folds of six news documents of GUM, with gold mentions, no singletons and a window of
30. Every strategy searches features, parameters, sampling and decoding. For the held-out column,
each trial of the front is fitted on all six documents, and scored on six other news documents.

The hypervolume is the share of the unit square that a front dominates. The number of features
counts as 1 - used / (all + 1). With `--out`, each search leaves its figure and table there.
"""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from common import GUM, NEWS

import metaopt
from strategies import Genetic, OptunaSearch, RandomSearch
from strategies.trials import best_trial, features_of_any_number

GROUPS = ("features", "learner", "sampling", "decoding")
FRONTS = [("muc", "b3"), ("conll", "features")]


class RandomOfAnySize(metaopt.SearchStrategy):
    """A stronger control: it draws sets of features as the first trials of the others do."""

    def search(self, run: metaopt.Search) -> metaopt.Trial:
        trials = run.evaluate([run.start])
        for _ in run.rounds(None):
            values = {name: run.space[name].sample(run.rng) for name in run.space.names(*GROUPS)}
            trials += run.evaluate([run.start.replace(values | features_of_any_number(run))])
        return best_trial(trials)


def hypervolume(front: Iterable[Mapping[str, float]], columns: int) -> float:
    points = [
        [1 - value / (columns + 1) if name == "features" else value for name, value in each.items()]
        for each in front
    ]
    x, y = np.array(sorted(points, reverse=True)).T
    return float(x @ np.diff(np.maximum.accumulate(y), prepend=0))


def held_out(result: metaopt.Result, documents: list[metaopt.Document]) -> list[dict[str, float]]:
    front = []
    for trial in {trial.fitness: trial for trial in result.front}.values():
        scores = result.fit(trial).evaluate(documents)
        front.append(
            {n: own if n == "features" else scores[n]["f1"] for n, own in trial.scores.items()}
        )
    return front


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=GUM)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    news = metaopt.read_corpus(arguments.data / NEWS)
    task = metaopt.Coreference(news[:6], window=30, singletons="drop")
    print("| Front | Strategy | Hypervolume | Over `random` | Held out | Over `random` |")
    print("|---|---|---|---|---|---|")
    for metric, objective in FRONTS:
        problem = metaopt.Problem(task, "c45", metric, objectives=[objective])
        contenders = {
            "random": RandomSearch(None, GROUPS),
            **({"random, any size": RandomOfAnySize()} if objective == "features" else {}),
            "genetic": Genetic(None, groups=GROUPS),
            "optuna": OptunaSearch(None, GROUPS),
        }
        volumes = {}
        for name, strategy in contenders.items():
            rows = []
            for seed in range(arguments.seeds):
                out = arguments.out and arguments.out / f"{objective}-{name}-{seed}"
                options = {"jobs": 1, "tracking": False, "progress": False, "out": out}
                result = metaopt.optimize(
                    problem, strategy, seed=seed, max_trials=arguments.trials, **options
                )
                fronts = [trial.scores for trial in result.front], held_out(result, news[6:12])
                rows.append([100 * hypervolume(each, len(task.columns)) for each in fronts])
            volumes[name] = np.array(rows)
            cells = [f"{metric} and {objective}", name]
            for own, gains in zip(
                volumes[name].T, (volumes[name] - volumes["random"]).T, strict=True
            ):
                error = gains.std(ddof=1) / np.sqrt(len(gains))
                gain = "" if name == "random" else f"{gains.mean():+.1f} ± {error:.1f}"
                cells += [f"{own.mean():.1f}", gain]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
