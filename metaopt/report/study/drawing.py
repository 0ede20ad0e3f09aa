"""Draw the report's figures for use in papers: no title, and SVG or PDF with selectable text."""

import io
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaopt.errors import notify
from metaopt.report.plotting import COLOURS

_WIDTH, _NARROW = 7.5, 4.2  # inches
_LONGEST_NAME = 30


def panels(
    count: int, columns: int = 3, height: float = 2.4, *, share_y: bool = True
) -> tuple[Figure, list[Axes]]:
    """Create a grid of panels, which by default share the y axis."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(_WIDTH, height * rows + 0.3), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        axes.grid(axis="y")
        axes.locator_params(nbins=5)
    return figure, grid[:count]


def narrow_figure(height: float, ratios: Sequence[float] = (1,)) -> tuple[Figure, list[Axes]]:
    """Create stacked panels that stay legible in one column of a paper, and on a phone."""
    figure = Figure(figsize=(_NARROW, height), layout="constrained")
    grid = figure.subplots(len(ratios), squeeze=False, height_ratios=ratios)
    return figure, list(grid.flat)


def line_style(number: int) -> dict[str, Any]:
    """Return the style of the nth line. Dash patterns are added once all colours are used."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


def label(name: str) -> str:
    """Shorten a name for a figure, and remove the characters that XML forbids."""
    plain, half = re.sub(r"[\x00-\x1f\x7f]+", " ", name), _LONGEST_NAME // 2
    return plain if len(plain) <= _LONGEST_NAME else f"{plain[: half - 1]}…{plain[-half:]}"


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    labels = [label(name) for name in entries]
    room = int(17 * figure.get_figwidth())  # characters
    columns = max(1, min(len(labels), room // (max(map(len, labels)) + 9)))
    figure.legend(entries.values(), labels, loc="outside upper left", ncols=columns, frameon=False)


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() == _NARROW


def saved(figure: Figure) -> dict[str, bytes]:
    """Return the figure's files, by suffix."""
    files, undated = {}, {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with warnings.catch_warnings(record=True, action="always") as caught:
        for suffix, metadata in undated.items():
            figure.savefig(image := io.BytesIO(), format=suffix, metadata=metadata)
            figure.set_layout_engine(None)  # the layout is slow, so compute it only once
            files[suffix] = image.getvalue()
    if any("missing from font" in str(each.message) for each in caught or ()):
        notify("the figures' font lacks some letters of your names. Use the SVG files, not PDF.")
    return files
