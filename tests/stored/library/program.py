"""A user's program, written against the public names. It runs in the folder of its data.

`make.py` runs it with a release, and the tests run it again on what that release stored. Stored
journals hold a digest of the features and metrics here, so do not change those. The searches take
the changelog's steps for keeping their earlier trials.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt import Choice, Integer, Problem
from metaopt.coreference import array_feature, pair_feature
from metaopt.learners import Learner
from strategies import MMST2010, Chain, Genetic, Grid, MMSTLinks, RandomSearch
from strategies.trials import AS_PUBLISHED

LEARNERS = {  # each with the libraries that decide its results
    "c45": (),
    "ripper": (),
    "memory": (),
    "boosting": ("lightgbm",),
    "logistic": ("scikit-learn", "scipy"),
    "forest": ("scikit-learn",),
}
FEATURES = ["sentence_distance", "types", "head_match", "number_agreement", "nearer_compatible"]
QUIET = {"tracking": False, "progress": False, "jobs": 1}


@pair_feature(family="string", values=["same", "other"])
def first_word(anaphor, antecedent):
    return "same" if anaphor.words[:1] == antecedent.words[:1] else "other"


@array_feature(family="positional")
def same_sentence(pairs):
    return pairs.anaphor.sentence == pairs.antecedent.sentence


def perfect_chains(key, response):
    return len(set(key) & set(response)) / len(key)


class ChainCount(metaopt.Metric):
    """How near the number of chains is to the key's."""

    def counts(self, comparison):
        table = comparison.overlap
        return np.column_stack([table.sum_chains(table.key), table.sum_chains(table.response)])

    def score(self, totals):
        return min(totals) / max(totals)


def documents(role):
    return metaopt.read_corpus(f"{role}.conllu")


@cache
def coreference(**options):
    return metaopt.Coreference(documents("train"), **{"features": FEATURES, **options})


def with_own_features():
    own = [first_word, same_sentence]
    return metaopt.Coreference(documents("train"), features=FEATURES, extra_features=own)


def table():
    return metaopt.Table("train.csv", "class", positive="yes")


def classes():
    return metaopt.Table("train.csv", "colour")


def numbers():
    return metaopt.Table("train.csv", "class", positive="yes", features=["size", "weight"])


def pairs():
    return metaopt.OwnPairs("pairs.csv", "clusters.csv")


def unseen(task):
    """Data on which to score a model of this task."""
    if isinstance(task, metaopt.Coreference):
        return documents("test")
    return "test.csv" if isinstance(task, metaopt.Table) else ("pairs.csv", "clusters.csv")


def matrix(role):
    """The rows of a table for an estimator, whose second column is nominal."""
    rows = pd.read_csv(f"{role}.csv")
    colours = pd.Categorical(rows["colour"]).codes
    return np.column_stack([rows["size"], colours]).astype(float), rows["class"].to_numpy(str)


def small(name):
    """A named learner, with few trees where it has many."""
    sizes = {"boosting": 50, "forest": 8}
    return metaopt.get_learner(name, n_estimators=sizes[name]) if name in sizes else name


@dataclass(frozen=True)
class Case:
    task: Callable
    learner: object = "c45"
    metric: object = None
    strategy: object = "default"
    problem: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    needs: tuple = ()  # what must have the version that it had: libraries, or "python"
    has_model: bool = True
    trust: bool = False

    def run(self, out, **options):
        task = self.task()
        start = {name: value for name, value in AS_PUBLISHED.items() if name in task.space}
        settings = {"folds": 2, "start": start, **self.problem}
        problem = Problem(task, self.learner, self.metric, **settings)
        options = QUIET | {"tune_decoding": False} | self.options | options
        return metaopt.optimize(problem, self.strategy, out=out, **options)


def pickled(task, learner, **further):
    return Case(task, learner, needs=("scikit-learn", "scipy"), trust=True, **further)


DRAWS = RandomSearch(trials=3, groups=("decoding",))
DEPTHS = metaopt.Space({"learner.max_depth": Integer(1, 6, default=3)})
CASES = {
    **{
        f"coreference-{name}": Case(coreference, small(name), strategy=DRAWS, needs=needs)
        for name, needs in LEARNERS.items()
    },
    **{
        f"table-{name}": Case(table, small(name), strategy=DRAWS, needs=needs)
        for name, needs in LEARNERS.items()
    },
    **{
        f"metric-{name}": Case(coreference, metric=name, has_model=False)
        for name in (
            *("muc", "b3", "b3-all", "b3-0", "ceafe", "ceafm"),
            *("blanc", "lea", "mentions", "conll", "pairwise"),
        )
    },
    "metric-accuracy": Case(classes, metric="accuracy"),
    "metric-fbeta": Case(table, metric=metaopt.get_metric("fbeta", beta=2), has_model=False),
    "metric-mean": Case(coreference, metric={"muc": 1, "lea": 2}, has_model=False),
    "metric-scorer": Case(table, metric="roc_auc", has_model=False, needs=("scikit-learn",)),
    "metric-function": Case(coreference, metric=perfect_chains, has_model=False, needs=("python",)),
    "metric-class": Case(coreference, metric=ChainCount(), has_model=False),
    "all-features": Case(partial(coreference, features=None)),
    "predicted-mentions": Case(
        partial(coreference, mentions="predicted", match="head", singletons="drop", window=30),
        strategy="soon",
        has_model=False,
    ),
    "own-features": Case(with_own_features, strategy=DRAWS, needs=("python",), trust=True),
    "own-pairs": Case(pairs, strategy=DRAWS),
    "dev-set": Case(lambda: metaopt.Table("train.csv", "class", dev="dev.csv"), strategy=DRAWS),
    "mmst": Case(coreference, metric="muc", strategy=MMST2010(beam_size=2, max_depth=2)),
    "mmst-held-out": Case(table, strategy=MMST2010(beam_size=1, max_depth=2, ranking="held-out")),
    "mmst-links": Case(coreference, strategy=MMSTLinks(max_depth=2), options={"assess": True}),
    "chain": Case(
        pairs, strategy=Chain((Genetic(generations=2, population=3), MMSTLinks(max_depth=1)))
    ),
    "racing": Case(
        table,
        metric="fbeta",
        strategy=Genetic(generations=3, population=8, groups=("features", "decoding")),
        problem={"folds": 3},
        options={"racing": True},
    ),
    "sklearn-numbers": pickled(numbers, Learner("tree", DecisionTreeClassifier(), DEPTHS)),
    "sklearn-one-hot": pickled(table, LogisticRegression()),
    "sklearn-codes": pickled(coreference, CategoricalNB(min_categories=255)),
    "sklearn-pipeline": pickled(table, make_pipeline(StandardScaler(), LogisticRegression())),
    "failed-trial": pickled(  # no fold has 1,000 rows
        numbers,
        KNeighborsClassifier(),
        strategy=Grid(),
        problem={"space": {"learner.n_neighbors": Choice([3, 1000, 5], default=3)}},
    ),
}
TRACKED = Case(table, "ripper", strategy=DRAWS)


def combined():
    tasks = coreference().specialists().values()
    problems = map(Problem, tasks, ("c45", "ripper", "memory"))
    return metaopt.CombinedModel(metaopt.optimize(p, "default", **QUIET).model for p in problems)
