"""Sections on how one model errs on unseen data, for an experiment with a single learner."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Number,
    Picture,
    Table,
    axis_label,
)
from metaopt.report.study.conditions import metric_name
from metaopt.report.study.drawing import add_legend, label, line_style, narrow_figure
from metaopt.report.study.questions import contenders
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import name_of
from metaopt.results.study import Dataset, StoredSearch

Rows = list[dict[str, Any]]

_MOST_ERRORS = 10
_LOW_THRESHOLD = 0.1  # below it, the axis is logarithmic


def errors(dataset: Dataset) -> Iterator[Block]:
    searches, source = _described(dataset)
    found = searches[0].diagnosis if searches else {}
    if links := found.get("errors"):
        total = sum(each["mentions"] for each in links)
        rows: list[dict[str, Cell]] = [
            {
                "Error": each["error"],
                "Type": each["type"],
                "Mentions": each["mentions"],
                "Share (%)": _share(each["mentions"] / total),
                "Most often": ", ".join(each["words"]) or None,
            }
            for each in links[:_MOST_ERRORS]
        ]
        caption = f"The commonest of the {total:,} errors {source}. A link joins a mention to the "
        yield Table("errors", f"{caption}closest earlier one in its chain.", rows)
    if cells := found.get("confusion"):
        yield _confusion(cells, found["classes"], source)
    if len(bins := found.get("residuals", ())) > 1:
        caption = (
            f"The true number minus the prediction, in {len(bins)} groups of rows with rising "
            f"predictions, {source}. Above 0, the model predicts too little."
        )
        yield Picture("residuals", caption, partial(_draw_residuals, bins))


def probabilities(dataset: Dataset) -> Iterator[Block]:
    searches, source = _described(dataset)
    found = searches[0].diagnosis if searches else {}
    if (curves := found.get("thresholds")) and len(curves["threshold"]) > 1:
        used = [search.best.get("decoding.threshold", 0.5) for search in searches]
        caption = (
            f"Scores by the threshold for the positive class, {source}. The grey line is the "
            f"model's own threshold{', in each outer fold' * (len(used) > 1)}."
        )
        yield Picture("threshold", caption, partial(_draw_thresholds, dataset, curves, used))
    if len(bins := found.get("calibration", ())) > 1:
        of = "positive" if "thresholds" in found else "likeliest"
        caption = (
            f"Calibration: how often the {of} class is right, by its predicted probability, "
            f"{source}. Lines are 95% intervals. Ranges with under ten rows are left out."
        )
        yield Picture("calibration", caption, partial(_draw_calibration, bins))


def _described(dataset: Dataset) -> tuple[list[StoredSearch], str]:
    """The searches of the first seed for the system that validation chose, and their data."""
    rivals = contenders(dataset)[1]
    system = rivals[0] if len(rivals) == 1 else next(iter(dataset.optimised.values()), None)
    if len(dataset.learners) > 1 or system is None or system.strategy is None:
        return [], ""
    unseen, seed = Unseen(dataset), system.searches[0].seed
    source = unseen.source if unseen.is_tested else f"on {DATA_NAMES[dataset.validation]}"
    source += f" for {name_of(system)}" * (len(rivals) > 1)
    source += f" (seed {seed})" * (len(dataset.seeds) > 1)
    source += ", which also chose the model" * (not unseen.is_tested and system.is_search)
    is_whole = dataset.significance is not None or system.searches[0].fold is None
    return [search for search in system.searches if search.seed == seed and is_whole], source


def _confusion(cells: Rows, classes: list[str] | None, source: str) -> Table:
    if classes is None:
        rows: list[dict[str, Cell]] = [
            {
                "True class": each["true"],
                "Predicted": each["predicted"],
                "Rows": _count(each["rows"]),
                "Share of the class (%)": _share(each["rows"] / (each["of"] or 1)),
            }
            for each in cells
        ]
        return Table("confusion", f"The commonest errors {source}.", rows)
    found = {(each["true"], each["predicted"]): each["rows"] for each in cells}
    sizes = {each["true"]: each["of"] or 1 for each in cells}
    rows = [
        {
            "True class": true,
            **{f"Predicted {n}": _count(found.get((true, n), 0), sizes[true]) for n in classes},
            "Recall (%)": _share(found.get((true, true), 0) / sizes[true], is_shaded=False),
        }
        for true in classes
        if true in sizes
    ]
    return Table("confusion", f"The confusion matrix {source}.", rows, groups=["Predicted"])


def _count(rows: float, of: float | None = None) -> Number:
    return Number(round(rows, 2), f"{rows:,.0f}", shade=None if of is None else rows / of)


def _share(share: float, is_shaded: bool = True) -> Number:
    return Number(round(100 * share, 2), f"{100 * share:.1f}", shade=share if is_shaded else None)


def _panel(x: str, y: str) -> tuple[Figure, Axes]:
    figure, (axes,) = narrow_figure(2.9)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(nbins=5)
    axes.grid()
    return figure, axes


def _draw_residuals(bins: Rows) -> Figure:
    figure, axes = _panel("Prediction", "True number − prediction")
    x = [each["predicted"] for each in bins]
    lowest, low, median, high, highest = np.array([each["quantiles"] for each in bins]).T
    axes.axhline(0, color=GREY, lw=1)
    legend = {
        "median": axes.plot(x, median, "o-", color=COLOURS[0], ms=3.5)[0],
        "50% of rows": axes.fill_between(x, low, high, color=COLOURS[0], alpha=0.3, lw=0),
        "90%": axes.fill_between(x, lowest, highest, color=COLOURS[0], alpha=0.12, lw=0),
    }
    add_legend(figure, legend)
    return figure


def _draw_thresholds(dataset: Dataset, curves: dict[str, Any], used: list[float]) -> Figure:
    scale, name = dataset.scale, label(metric_name(dataset))
    is_log = 0 < min(used) < _LOW_THRESHOLD
    x = np.array(curves["threshold"])
    kept = x >= (min(used) / 10 if is_log else 0)
    figure, axes = _panel("Threshold", "Score (%)")
    legend: dict[str, Artist] = {}
    for number, measure in enumerate(("recall", "precision"), 1):
        y = 100 * np.array(curves[measure])
        (legend[measure],) = axes.plot(x[kept], y[kept], lw=1, **line_style(number))
    if "value" in curves:
        own = axes if scale.unit else axes.twinx()
        y = scale.factor * np.array(curves["value"])
        (legend[name],) = own.plot(x[kept], y[kept], lw=2, **line_style(0))
        if own is not axes:
            own.set_ylabel(axis_label(scale, name), color=COLOURS[0])
    for threshold in used:
        axes.axvline(threshold, color=GREY, lw=1)
    if is_log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    add_legend(figure, legend)
    return figure


def _draw_calibration(bins: Rows) -> Figure:
    figure, axes = _panel("Predicted probability (%)", "Observed share (%)")
    x, y, n = np.array([[each[k] for k in ("predicted", "observed", "rows")] for each in bins]).T
    middle = (n * y + 1.92) / (n + 3.84)  # Wilson's interval
    margin = 1.96 * np.sqrt(n * y * (1 - y).clip(0) + 0.96) / (n + 3.84)
    axes.plot([0, 100], [0, 100], ":", color=GREY)
    axes.vlines(100 * x, 100 * (middle - margin), 100 * (middle + margin), color=INK, lw=0.8)
    axes.plot(100 * x, 100 * y, "o", color=COLOURS[0], ms=4)
    return figure
