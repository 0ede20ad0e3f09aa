"""Phrases that several sections share."""

from collections.abc import Iterable

from metaopt._utils.formatting import counted
from metaopt.report.study.model import Dataset

PLACES = {"train": "the training data", "folds": "the validation folds", "dev": "the dev set"}


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def rounds_of(dataset: Dataset) -> str:
    """Such as "2 seeds and 10 outer folds"; empty for a single round."""
    seeds, folds = (len(set(each)) for each in zip(*dataset.rounds, strict=True))
    parts = [counted(n, noun) for n, noun in ((seeds, "seed"), (folds, "outer fold")) if n > 1]
    return " and ".join(parts)


def averaged(dataset: Dataset) -> str:
    return f" Means over {rounds}." if (rounds := rounds_of(dataset)) else ""
