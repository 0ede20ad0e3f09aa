"""Sections that plot the progress of searches: best score so far, and fitness by generation."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaopt._utils.arrays import Floats
from metaopt.metrics import Scale
from metaopt.report.plotting import COLOURS, GREY
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Picture,
    averaging_note,
    axis_label,
    shown,
)
from metaopt.report.study.conditions import division
from metaopt.report.study.drawing import add_legend, label, line_style, panels
from metaopt.results.study import Dataset, StoredSearch, System

_X_AXES = ("Trials", "Seconds")
_MIN_RANGE = 0.05  # of a share, or relative to another score


def best_so_far(dataset: Dataset) -> Iterator[Block]:
    """Draw one figure for each kind of score, because the kinds are not comparable."""
    for kind in (dataset.validation, "train"):
        systems = [s for s in dataset.systems if all(len(e.curve(kind)) > 1 for e in s.searches)]
        if not systems or dataset.is_plain_fit:
            continue
        caption = (
            f"The best score so far on {DATA_NAMES[kind]}, by trials and by seconds, with a dot at "
            "the last trial. This score is optimistic, and more so the longer a search runs."
        )
        if len({system.searches[0].problem["validation"] for system in systems}) > 1:
            caption += f" {division([dataset])}"
        if limits := _y_limits(dataset, kind, systems):
            caption += " The axis leaves out early scores far behind the defaults."
        draw = partial(_draw_progress, dataset, kind, systems, limits)
        yield Picture(f"best-so-far-{kind}", caption + averaging_note(dataset), draw)


def _draw_progress(
    dataset: Dataset, kind: str, systems: Sequence[System], limits: list[float]
) -> Figure:
    """The lines are the learners if they share one strategy, and else each learner has a row."""
    learners = list(dict.fromkeys(system.learner for system in systems))
    strategies = list(dict.fromkeys(str(system.strategy) for system in systems))
    names, rows = (strategies, learners) if len(strategies) > 1 else (learners, strategies)
    figure, grid = panels(2 * len(rows), columns=2, height=2.3)
    legend: dict[str, Artist] = {}
    for system in systems:
        name, row = (str(system.strategy), system.learner)[:: 1 if names is strategies else -1]
        style = line_style(names.index(name))
        for column, x_axis in enumerate(_X_AXES):
            axes = grid[2 * rows.index(row) + column]
            times, scores = mean_best(system.searches, kind, x_axis)
            scores = shown(dataset.scale, scores)
            (legend[name],) = axes.step(times, scores, where="post", **style)
            axes.plot(times[-1], scores[-1], "o", color=style["color"], markersize=3.5)
            axes.set(xlabel=x_axis, title="" if column else label(row))
    for axes in grid:
        axes.set_xlim(left=0)
    for axes in grid[::2]:
        axes.locator_params(axis="x", integer=True)
    if limits:
        grid[0].set_ylim(*limits)
    add_legend(figure, legend)
    figure.supylabel(axis_label(dataset.scale, f"Best on {kind}"), fontsize="medium")
    return figure


def _y_limits(dataset: Dataset, kind: str, systems: Sequence[System]) -> list[float]:
    """Limit the y axis if a very poor first score would flatten all the curves."""
    defaults = [score for s in dataset.defaults.values() if (score := s.mean(kind)) is not None]
    curves = [mean_best(system.searches, kind, "Trials")[1] for system in systems]
    ends = np.array([*defaults, *(curve[-1] for curve in curves)])
    span = max(np.ptp(ends), _MIN_RANGE * (1 if dataset.scale.unit else np.abs(ends).max()))
    if not defaults or min(curve[0] for curve in curves) >= ends.min() - span:
        return []
    return sorted(shown(dataset.scale, np.array([ends.min() - span / 2, ends.max() + span / 10])))


def mean_best(searches: Sequence[StoredSearch], kind: str, x_axis: str) -> tuple[Floats, Floats]:
    """Average the searches' best scores so far, from the time that all of them have one.

    A search that has ended keeps its final score.
    """
    curves = []
    for search in searches:
        points = sorted(
            (number if x_axis == "Trials" else seconds, score)
            for number, seconds, score in search.curve(kind)
        )
        times, scores = np.array(points).T
        curves.append((times, np.maximum.accumulate(scores)))
    every = np.unique(np.concatenate([times for times, _ in curves]))
    every = every[every >= max(times[0] for times, _ in curves)]
    held = [best[np.searchsorted(times, every, side="right") - 1] for times, best in curves]
    return every, np.mean(held, axis=0)


def generations(dataset: Dataset) -> Iterator[Block]:
    systems = dataset.systems_with_table("generations", "best", "mean", "worst")
    systems = [s for s in systems if all(len(e.tables["generations"]) > 1 for e in s.searches)]
    caption = (
        f"The fitness of each generation on {DATA_NAMES[dataset.validation]}. The scores of later "
        "generations are optimistic, because they were selected on this data."
    )

    def draw() -> Figure:
        figure, grid = panels(len(systems))
        for axes, system in zip(grid, systems, strict=True):
            legend = _draw_generations(axes, system, dataset.scale)
        add_legend(figure, legend)
        figure.supylabel(axis_label(dataset.scale, f"On {dataset.validation}"), fontsize="medium")
        return figure

    if systems:
        yield Picture("generations", caption + averaging_note(dataset), draw)


def _draw_generations(axes: Axes, system: System, scale: Scale) -> dict[str, Artist]:
    tables = [search.tables["generations"] for search in system.searches]
    count = min(map(len, tables))
    rows = [[(r["best"], r["mean"], r["worst"]) for r in table[:count]] for table in tables]
    best, mean, worst = shown(scale, np.mean(rows, axis=0).T)
    numbers = np.arange(count)
    axes.fill_between(numbers, worst, best, color=COLOURS[0], alpha=0.1, lw=0)
    axes.set(xlabel="Generation", title=label(system.title))
    axes.locator_params(axis="x", integer=True)
    return {
        "best": axes.plot(numbers, best, ".-", color=COLOURS[0])[0],
        "mean": axes.plot(numbers, mean, ".--", color=COLOURS[1])[0],
        "worst": axes.plot(numbers, worst, ".:", color=GREY)[0],
    }
