"""The style of all figures, and the layout of a single search's PNG figures.

This module imports matplotlib, which is slow, so import it only when drawing. It avoids pyplot, so
that the user's own figures are not affected.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can distinguish.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY = "#222222", "#888888"

_WIDTH, _HEIGHT, _DOTS_PER_INCH = 7.5, 3.6, 130
_DRAWING = threading.RLock()  # matplotlib has one set of settings for the process
_SETTINGS = {
    "text.parse_math": False,  # dollar signs in a name must not start a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "metaopt",
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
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
    """Temporarily replace the user's matplotlib settings with ours."""
    with _DRAWING, style.context(_SETTINGS, after_reset=True):
        yield


def new_figure(title: str, panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Create a row of panels. Margins are fixed, since automatic layout draws a figure twice."""
    figure = Figure(figsize=(_WIDTH, _HEIGHT), dpi=_DOTS_PER_INCH)
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.13, top=0.82, wspace=0.3)
    figure.suptitle(title, x=0.1, y=0.97, ha="left")
    row = [figure.add_subplot(1, panels, number + 1) for number in range(panels)]
    for axes in row:
        axes.grid(axis="y")
    return figure, row


def add_legend(figure: Figure, axes: Axes) -> None:
    """Put one panel's legend in a line under the title, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc=(0.09, 0.84), ncols=len(labels), frameon=False)


def as_png(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()
