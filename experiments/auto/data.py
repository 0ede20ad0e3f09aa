"""The data sets of the `auto` study, each divided into training and held-out data."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import metaopt
from metaopt._utils.folders import corpora_folder

CORPORA = corpora_folder()
TEXTS = ("gum", "litbank", "norwegian")
DEVELOPMENT = 100  # draws from this number on serve to choose designs and to learn portfolios
DOCUMENTS = 12


class Draw(NamedTuple):
    task: metaopt.Task
    held_out: Any
    metric: str
    folds: int

    def problem(self, learner: Any, **options: Any) -> metaopt.Problem:
        return metaopt.Problem(self.task, learner, self.metric, folds=self.folds, **options)


def table_index() -> pd.DataFrame:
    return pd.read_csv(CORPORA / "tables" / "index.csv", index_col="name")


def split_table(name: str, draw: int, max_rows: int = 1000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Half the rows for training, at most `max_rows`, and at most 5,000 others to hold out."""
    path = CORPORA / "tables" / f"{name}.csv.gz"
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"class": str})
    size = min(len(frame) // 2, max_rows)
    train, rest = train_test_split(
        frame, train_size=size, stratify=frame["class"], random_state=draw
    )
    return train, rest.iloc[:5000]


def rarer_class(train: pd.DataFrame) -> str | None:
    sizes = train["class"].value_counts()
    return sizes.idxmin() if len(sizes) == 2 else None


def load(name: str, draw: int, max_rows: int = 1000) -> Draw:
    """F1 of the rarer class, or macro F1, on five folds; for texts, CoNLL F1 on three."""
    if name not in TEXTS:
        train, held_out = split_table(name, draw, max_rows)
        features = list(train.columns[:-1])
        task = metaopt.Table(train, "class", positive=rarer_class(train), features=features)
        return Draw(task, held_out, "f1", 5)
    documents, held_out = _corpus(name)
    shuffled = [documents[i] for i in np.random.default_rng(draw).permutation(len(documents))]
    if draw >= DEVELOPMENT:
        held_out = shuffled[DOCUMENTS : DOCUMENTS + 16]
    task = metaopt.Coreference(shuffled[:DOCUMENTS], window=50, singletons="drop")
    return Draw(task, held_out, "conll", 3)


@cache
def _corpus(name: str) -> tuple[list[metaopt.Document], list[metaopt.Document]]:
    if name == "litbank":
        documents = list(metaopt.read_corpus(CORPORA / "litbank" / "conll"))
        return [d for n, d in enumerate(documents) if n % 5], documents[::5]
    paths = {
        "gum": ("gum/train", "gum/dev"),
        "norwegian": (f"languages/no_bokmaalnarc/{part}.conllu.xz" for part in ("train", "dev")),
    }
    train, dev = (list(metaopt.read_corpus(CORPORA / path)) for path in paths[name])
    return train, dev
