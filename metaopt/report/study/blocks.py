"""What a section of the report is made of. All text here is plain: each output escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from metaopt._utils.formatting import counted, percent
from metaopt.report.study.model import Dataset


@dataclass(frozen=True)
class Number:
    value: float  # for CSV
    text: str
    is_optimistic: bool = False
    shade: float | None = None  # from 0 to 1, for a table that reads as a heat map


Cell = str | int | Number | None


@dataclass(frozen=True)
class Finding:
    """One part of the answer in words."""

    topic: str
    headline: str
    text: str


@dataclass(frozen=True)
class Gap:
    """What this experiment cannot say, and what to add to it."""

    text: str


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: Sequence[dict[str, Cell]]

    @cached_property
    def headings(self) -> list[str]:
        """A column without any entry is left out."""
        return [h for h in self.rows[0] if any(row[h] is not None for row in self.rows)]

    @property
    def text_headings(self) -> list[str]:
        return [h for h in self.headings if any(isinstance(row[h], str) for row in self.rows)]

    def is_optimistic(self, heading: str) -> bool:
        cells = (row[heading] for row in self.rows)
        return any(isinstance(cell, Number) and cell.is_optimistic for cell in cells)

    @property
    def full_caption(self) -> str:
        note = " * Optimistic: the winner was chosen on the data behind this score."
        return self.caption + (note if any(map(self.is_optimistic, self.headings)) else "")


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    files: dict[str, bytes]  # by suffix


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    text: str
    is_open: bool = False


Block = Finding | Gap | Table | Picture | Listing


def score(fraction: float | None, is_optimistic: bool = False) -> Number | None:
    if fraction is None:
        return None
    return Number(round(100 * fraction, 4), percent(fraction), is_optimistic)


def difference(fraction: float, is_optimistic: bool = False) -> Number:
    text = f"{100 * fraction:+.2f}".replace("-", "−")
    return Number(round(100 * fraction, 4), text, is_optimistic)


def probability(p: float) -> Number:
    """Enough digits to tell on which side of 0.05 it lies."""
    return Number(p, f"{p:.4f}" if p < 0.001 or round(p, 3) == 0.05 else f"{p:.3f}")


# MERGED: Phrases that several sections share.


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
