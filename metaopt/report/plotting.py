"""The look of every figure, and its way to a file.

Matplotlib loads when this module does, so import it only when there is something to draw. No
global setting is touched and pyplot is not used: a user's own figures stay as they are.
"""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY = "#222222", "#888888"

_WIDTH, _HEIGHT, _DOTS_PER_INCH = 8.0, 4.0, 110


def new_figure(title: str, panels: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure with its panels side by side. Margins are fixed: fitting them draws it twice."""
    figure = Figure(figsize=(_WIDTH, _HEIGHT), dpi=_DOTS_PER_INCH)
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.13, top=0.82, wspace=0.3)
    figure.suptitle(title, x=0.1, y=0.97, ha="left", color=INK, parse_math=False)
    row = [figure.add_subplot(1, panels, number + 1) for number in range(panels)]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#E6E6E6")
        axes.set_axisbelow(True)
    return figure, row


def add_legend(figure: Figure, axes: Axes) -> None:
    """What is labelled in one panel, in a line under the title, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    legend = figure.legend(
        handles, labels, loc=(0.09, 0.84), ncols=len(labels), frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def as_png(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()
