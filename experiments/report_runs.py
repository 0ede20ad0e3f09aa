"""Make the runs of report_verdicts.py: systems that are equally good by construction.

    python experiments/report_runs.py CASE RUNS FOLDER

Each run draws 600 rows or 20 documents. Its systems differ only by their own random draws. They are
scored in 2 and 5 outer folds, and as the test set of models trained on as much other data.
"""

import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from tqdm import trange

import metaopt
from metaopt._utils.folders import corpora_folder
from metaopt.learners import C45
from metaopt.search import Split
from metaopt.space import Candidate

ROWS, DOCUMENTS, BLOCKS = 600, 20, 200
FIRST_SEED = 1000  # runs with lower seeds served to choose the test
SYSTEMS = {None: 6, 2: 4, 5: 4}  # by the number of outer folds
FEATURES = [
    *("sentence_distance", "mention_distance", "nesting", "anaphor_form", "antecedent_form"),
    *("types", "number_agreement", "gender_agreement", "anaphor_role", "antecedent_role"),
    *("same_text", "head_match", "alias", "shared_words"),
]


@cache
def table():
    rows = pd.read_csv(corpora_folder() / "tables" / "magic.csv.gz")
    labels = pd.factorize(rows.pop("class"))[0]
    return (rows / rows.std()).to_numpy(), labels


def row_systems(case, rng):
    """Each system sees half of the columns as they are, and half from other rows of the class."""
    values, labels = table()
    drawn = rng.choice(len(labels), 2 * ROWS, replace=False)
    y = rng.integers(2, size=len(drawn)) if case == "noise" else labels[drawn]

    def system():
        donors = [rng.choice(np.flatnonzero(labels == label), len(drawn)) for label in (0, 1)]
        X = np.hstack([values[drawn, :5], values[np.choose(labels[drawn], donors), 5:]])

        def is_right(learner, train, test):
            return learner.fit(X[train], y[train]).predict(X[test]) == y[test]

        def counts(train, test):
            learner = LogisticRegression()
            if case != "logistic":
                held_out, rest = np.split(rng.permutation(train), [len(train) // 3])
                trees = [C45(min_leaf_weight=int(n)) for n in rng.choice([1, 2, 5, 10, 25], 3)]
                learner = max(trees, key=lambda each: is_right(each, rest, held_out).mean())
            blocks = np.arange(len(test)) % BLOCKS
            right = np.bincount(blocks, is_right(learner, train, test))
            return np.column_stack([right, np.bincount(blocks)])

        return counts

    return np.arange(len(drawn)), system


@cache
def problem():
    documents = metaopt.read_corpus(corpora_folder() / "ontogum" / "train")
    task = metaopt.Coreference(documents, window=20, features=FEATURES, singletons="drop")
    return metaopt.Problem(task, "c45", "conll")


def document_systems(case, rng):
    """Each system draws its own half of the negative pairs and, to search, its own features."""
    start = {"sampling.scheme": "random", "decoding.decoder": "best-first"}

    def candidate(share):
        switches = {f"features.{name}": bool(rng.random() < share) for name in FEATURES}
        return Candidate(problem().space.complete(start | switches))

    def system():
        trainer = problem().trainer(int(rng.integers(2**31)))

        def scored(each, train, test):
            split = Split(tuple(sorted(train.tolist())), tuple(sorted(test.tolist())))
            return trainer.parts(trainer.scores(each, split), each, split, [each.decoding])[
                0
            ].counts

        def counts(train, test):
            best = candidate(1)
            if case == "features":
                held_out, rest = np.split(train, [len(train) // 3])
                best = max(
                    [candidate(0.7) for _ in range(3)],
                    key=lambda each: problem().metric.score(scored(each, rest, held_out).sum(0)),
                )
            return scored(best, train, test)

        return counts

    return rng.choice(problem().task.training, 2 * DOCUMENTS, replace=False), system


CASES = dict.fromkeys(["logistic", "trees", "noise"], row_systems)
CASES |= dict.fromkeys(["sampled", "features"], document_systems)


def run(case, seed):
    """Return the test counts by number of outer folds, system and fold."""
    units, system = CASES[case](case, np.random.default_rng(seed))
    own, other = np.split(units, 2)
    found = {}
    for folds, count in SYSTEMS.items():
        splits = [(other, own)]
        if folds:
            splits = [(own[~np.isin(own, test)], test) for test in np.split(own, folds)]
        systems = (system() for _ in range(count))
        found[folds] = [[counts(*split) for split in splits] for counts in systems]
    return found


if __name__ == "__main__":
    case, count, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in trange(FIRST_SEED, FIRST_SEED + count, desc=case):
        if not (path := folder / f"{case}-{seed}.pickle").exists():
            path.write_bytes(pickle.dumps(run(case, seed)))
