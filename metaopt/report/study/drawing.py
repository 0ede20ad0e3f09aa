"""Figures for a paper: grids of panels without a title, as SVG and PDF with real text."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaopt.errors import notify
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import Picture

_WIDTH, _LONGEST_NAME = 7.5, 30  # inches, characters
_SETTINGS = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "metaopt",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 8.5,
    "text.color": INK,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
}


@contextmanager
def figure_style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc, which is back in force afterwards."""
    with style.context(_SETTINGS, after_reset=True):
        yield


def panels(count: int, columns: int = 3, height: float = 2.4) -> tuple[Figure, list[Axes]]:
    """A grid whose panels share their scale of scores."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(_WIDTH, height * rows + 0.3), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        axes.grid(axis="y")
        axes.locator_params(nbins=5)
    return figure, grid[:count]


def stroke(number: int) -> dict[str, Any]:
    """A line's look. Dashes take over where the colours run out."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


def label(name: str) -> str:
    """Short enough for a figure, and without the characters that XML forbids."""
    plain, half = re.sub(r"[\x00-\x1f\x7f]+", " ", name), _LONGEST_NAME // 2
    return plain if len(plain) <= _LONGEST_NAME else f"{plain[: half - 1]}…{plain[-half:]}"


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    labels = [label(name) for name in entries]
    columns = max(1, min(len(labels), 110 // (max(map(len, labels)) + 8)))
    figure.legend(entries.values(), labels, loc="outside upper left", ncols=columns, frameon=False)


def picture(name: str, caption: str, figure: Figure) -> Picture:
    files, undated = {}, {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with warnings.catch_warnings(record=True, action="always") as caught:
        for suffix, metadata in undated.items():
            figure.savefig(image := io.BytesIO(), format=suffix, metadata=metadata)
            figure.set_layout_engine(None)  # fitting the margins is the dear part
            files[suffix] = image.getvalue()
    if any("missing from font" in str(each.message) for each in caught or ()):
        notify("the figures' font lacks some letters of your names. Use the SVG files, not PDF.")
    return Picture(name, caption, files)
