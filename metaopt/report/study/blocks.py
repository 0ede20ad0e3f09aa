"""The blocks that a report section consists of, and helpers that format numbers and phrases.

All text here is plain. It is escaped when it is written as HTML, CSV or LaTeX.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from metaopt._utils.formatting import counted
from metaopt.metrics import Scale
from metaopt.results.study import Dataset, System

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DATA_NAMES = {"train": "the training data", "folds": "the validation folds", "dev": "the dev set"}
OPTIMISTIC, BETTER, WORSE = "*", "†", "‡"


@dataclass(frozen=True)
class Number:
    value: float  # for CSV
    text: str
    mark: str = ""  # `OPTIMISTIC`, `BETTER` or `WORSE`
    shade: float | None = None  # the cell's background, from 0 to 1, in a heat map
    is_best: bool = False


Cell = str | int | Number | None


@dataclass(frozen=True)
class Note:
    """A warning."""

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
        return any(isinstance(cell, Number) and cell.mark == OPTIMISTIC for cell in cells)

    @property
    def full_caption(self) -> str:
        note = " * Optimistic: this score uses the data on which the winner was chosen."
        return self.caption + (note if any(map(self.is_optimistic, self.headings)) else "")


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    draw: Callable[[], "Figure"]  # which is slow, and not done for each of many data sets


@dataclass(frozen=True)
class Answer:
    """The verdict that a report opens with."""

    headline: str
    sentences: Sequence[str]
    picture: Picture | None
    caveats: Sequence[str]
    division: str = ""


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


def shown(scale: Scale, score: Any) -> Any:
    """Turn a score, or an array of them, into the number that people see."""
    return scale.sign * scale.factor * score + 0.0


def score(scale: Scale, own: float | None, is_optimistic: bool = False) -> Number | None:
    if own is None:
        return None
    text = re.sub("^-", "−", scale.format(scale.value(own)))
    return Number(float(f"{shown(scale, own):.8g}"), text, OPTIMISTIC * is_optimistic)


def mean_score(scale: Scale, system: System | None, kind: str) -> Number | None:
    return score(scale, system.mean(kind), system.is_optimistic(kind)) if system else None


def unsigned(scale: Scale) -> Scale:
    """The scale of a distance between scores."""
    return replace(scale, sign=1, factor=abs(scale.factor))


def difference(scale: Scale, size: float) -> Number:
    """A difference of two scores. It is positive for an improvement, also of a loss."""
    text = ("−" if size < 0 else "+") + unsigned(scale).format(abs(size))
    return Number(float(f"{abs(scale.factor) * size:.8g}"), text)


def amount(scale: Scale, size: float) -> str:
    """A difference without its sign, such as "1.25 points"."""
    return difference(scale, size).text[1:] + " points" * bool(scale.unit)


def in_text(scale: Scale, own: float) -> str:
    return scale.format(scale.value(own)) + scale.unit


def axis_label(scale: Scale, name: str) -> str:
    notes = [note for note in (scale.unit, "lower is better" * scale.is_lower_better) if note]
    return f"{name} ({', '.join(notes)})" if notes else name


def with_best(scale: Scale, cells: Sequence[Cell]) -> list[Cell]:
    """Mark the best of several scores, unless all are equal."""
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    if len({each.text for each in numbers}) < 2:
        return list(cells)
    best = (min if scale.is_lower_better else max)(numbers, key=lambda each: each.value).text
    return [
        replace(cell, is_best=True) if isinstance(cell, Number) and cell.text == best else cell
        for cell in cells
    ]


def mark_best(scale: Scale, rows: Sequence[dict[str, Cell]], *headings: str) -> None:
    """Mark the best score in each of these columns."""
    for heading in headings:
        for row, cell in zip(rows, with_best(scale, [row[heading] for row in rows]), strict=True):
            row[heading] = cell


def marked(cell: Number | None, sign: int) -> Number | None:
    """Mark a score as significantly better, with the sign 1, or worse."""
    return cell and replace(cell, mark={1: BETTER, -1: WORSE}.get(sign, cell.mark))


def mean_count(count: float) -> Number:
    return Number(round(count, 1), f"{round(count, 1):g}")


def probability(p: float) -> Number:
    """Format a p-value with enough digits to show whether it is below 0.05."""
    if p < 0.0001:
        return Number(p, "<0.0001")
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
