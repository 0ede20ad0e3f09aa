"""The data sets of the studies of searches, each divided into training and held-out data."""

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
SMALL, LARGE = 1000, 60_000  # the most training rows


class Draw(NamedTuple):
    task: metaopt.Task
    held_out: Any


@cache
def tables() -> pd.DataFrame:
    """Each table's `path`, `label`, `rows`, `kind`, and `time` column if its rows are in order."""

    def index(folder: str, suffix: str, **known: str) -> pd.DataFrame:
        found = pd.read_csv(CORPORA / folder / "index.csv", index_col="name").assign(**known)
        paths = [CORPORA / folder / f"{name}.csv.{suffix}" for name in found.index]
        return found.assign(path=paths, is_raw=folder == "raw-tables")

    parts = [
        index("tables", "gz", label="class", kind="classes"),
        index("large-tables", "xz", label="target"),
        index("raw-tables", "xz"),
    ]
    return pd.concat(parts)


def split_table(name: str, draw: int, max_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """At most `max_rows` to train on: half of the rows if that is small, and else four fifths."""
    about = tables().loc[name]
    options = {} if about.is_raw else {"keep_default_na": False, "na_values": [""]}
    kinds = None if about.kind == "numbers" else {about.label: str}
    frame = pd.read_csv(about.path, dtype=kinds, **options).dropna(subset=about.label)
    size = min(int(len(frame) * (0.5 if max_rows <= SMALL else 0.8)), max_rows)
    if isinstance(about.time, str):  # the rows that follow the training rows are held out
        start = np.random.default_rng(draw).integers(len(frame) - size * 5 // 4 + 1)
        return frame.iloc[start : start + size], frame.iloc[start + size : start + size * 5 // 4]
    strata = None if about.kind == "numbers" or about.is_raw else frame[about.label]
    train, rest = train_test_split(frame, train_size=size, stratify=strata, random_state=draw)
    return train, rest.iloc[: max(5000, size // 4)]


def rarer_class(labels: pd.Series) -> str | None:
    sizes = labels.value_counts()
    return sizes.idxmin() if len(sizes) == 2 else None


def load(name: str, draw: int, size: int = SMALL) -> Draw:
    """`size` is the most training rows. A corpus gives `DOCUMENTS`, or more if it is `LARGE`."""
    if name not in TEXTS:
        about, (train, held_out) = tables().loc[name], split_table(name, draw, size)
        if about.kind == "numbers":
            return Draw(metaopt.Table(train, about.label, target="numbers"), held_out)
        positive = rarer_class(train[about.label])
        return Draw(metaopt.Table(train, about.label, positive=positive), held_out)
    (documents, held_out), count = _corpus(name), 60 if size == LARGE else DOCUMENTS
    shuffled = [documents[i] for i in np.random.default_rng(draw).permutation(len(documents))]
    if draw >= DEVELOPMENT:
        held_out = shuffled[count : count + 16]
    return Draw(metaopt.Coreference(shuffled[:count], window=50, singletons="drop"), held_out)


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
