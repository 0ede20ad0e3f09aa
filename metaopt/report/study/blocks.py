"""The blocks that a report section consists of, and helpers that format numbers and phrases.

All text here is plain. It is escaped when it is written as HTML, CSV or LaTeX.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from metaopt._utils.formatting import counted, percent
from metaopt.report.study.model import Dataset

DATA_NAMES = {"train": "the training data", "folds": "the validation folds", "dev": "the dev set"}


@dataclass(frozen=True)
class Number:
    value: float  # for CSV
    text: str
    is_optimistic: bool = False
    shade: float | None = None  # the cell's background, from 0 to 1, in a heat map


Cell = str | int | Number | None


@dataclass(frozen=True)
class Finding:
    """One conclusion, stated in words."""

    topic: str
    headline: str
    text: str


@dataclass(frozen=True)
class Note:
    """A warning, or a statement of what is missing and how to add it to the experiment."""

    text: str


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: Sequence[dict[str, Cell]]

    @cached_property
    def headings(self) -> list[str]:
        """The headings of the columns that are not empty."""
        return [h for h in self.rows[0] if any(row[h] is not None for row in self.rows)]

    @property
    def text_headings(self) -> list[str]:
        return [h for h in self.headings if any(isinstance(row[h], str) for row in self.rows)]

    def is_optimistic(self, heading: str) -> bool:
        cells = (row[heading] for row in self.rows)
        return any(isinstance(cell, Number) and cell.is_optimistic for cell in cells)

    @property
    def full_caption(self) -> str:
        note = " * Optimistic: this score uses the data on which the winner was chosen."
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


Block = Finding | Note | Table | Picture | Listing


def score(fraction: float | None, is_optimistic: bool = False) -> Number | None:
    if fraction is None:
        return None
    return Number(round(100 * fraction, 4), percent(fraction), is_optimistic)


def difference(fraction: float, is_optimistic: bool = False) -> Number:
    text = f"{100 * fraction:+.2f}".replace("-", "−")
    return Number(round(100 * fraction, 4), text, is_optimistic)


def probability(p: float) -> Number:
    """Format a p-value with enough digits to show whether it is below 0.05."""
    return Number(p, f"{p:.4f}" if p < 0.001 or round(p, 3) == 0.05 else f"{p:.3f}")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def describe_repetitions(dataset: Dataset) -> str:
    """Return a phrase such as "2 seeds and 10 outer folds", or "" for a single repetition."""
    seeds, folds = (len(set(each)) for each in zip(*dataset.repetitions, strict=True))
    parts = [counted(n, noun) for n, noun in ((seeds, "seed"), (folds, "outer fold")) if n > 1]
    return " and ".join(parts)


def averaging_note(dataset: Dataset) -> str:
    return (
        f" Values are means over {repetitions}."
        if (repetitions := describe_repetitions(dataset))
        else ""
    )
