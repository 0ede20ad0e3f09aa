"""The blocks that a report section consists of, and helpers that format numbers and phrases.

All text here is plain. It is escaped when it is written as HTML, CSV or LaTeX.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from metaopt._utils.formatting import counted, percent
from metaopt.results.study import Dataset

DATA_NAMES = {"train": "the training data", "folds": "the validation folds", "dev": "the dev set"}


@dataclass(frozen=True)
class Number:
    value: float  # for CSV
    text: str
    is_optimistic: bool = False
    shade: float | None = None  # the cell's background, from 0 to 1, in a heat map


Cell = str | int | Number | None


@dataclass(frozen=True)
class Note:
    """A warning, or a statement of what is missing and how to add it to the experiment."""

    text: str


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: Sequence[dict[str, Cell]]
    groups: Sequence[str] = ()  # first words of headings, which are set above their columns

    def split(self, heading: str) -> tuple[str, str]:
        """Return a heading's group, which may be empty, and the rest."""
        group = next((each for each in self.groups if heading.startswith(f"{each} ")), "")
        return group, heading.removeprefix(f"{group} ")

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each run of columns with the same group, and its length."""
        groups = (self.split(heading)[0] for heading in self.headings)
        return [(group, len(list(own))) for group, own in groupby(groups)]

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
    is_narrow: bool = False  # made for one column of a paper


@dataclass(frozen=True)
class Answer:
    """The verdict that a report opens with."""

    headline: str
    sentences: Sequence[str]
    picture: Picture | None
    caveats: Sequence[str]


@dataclass(frozen=True)
class Paragraph:
    """Text to copy into a paper."""

    name: str
    text: str


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    text: str
    is_open: bool = False


Block = Answer | Note | Table | Picture | Paragraph | Listing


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


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {probability(p).text}"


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


def seeds_note(dataset: Dataset) -> str:
    """For test scores, which pool the outer folds instead of averaging them."""
    return f" Values are means over {len(dataset.seeds)} seeds." if len(dataset.seeds) > 1 else ""
