"""Sections that plot the progress of searches: best score so far, and fitness by generation."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from metaopt._utils.arrays import Floats
from metaopt.report.plotting import COLOURS, GREY
from metaopt.report.study.blocks import DATA_NAMES, Block, Note, Picture, averaging_note
from metaopt.report.study.drawing import add_legend, label, line_style, panels, picture
from metaopt.results.study import Dataset, StoredSearch, System

_X_AXES = ("Trials", "Seconds")
_MIN_RANGE = 5.0  # points


def best_so_far(dataset: Dataset) -> Iterator[Block]:
    """Draw one figure for each kind of score, because the kinds are not comparable."""
    by_kind = {
        kind: [s for s in dataset.systems if all(len(each.curve(kind)) > 1 for each in s.searches)]
        for kind in (dataset.validation, "train")
    }
    if not any(by_kind.values()):
        yield Note("Best-so-far curves need a search. Add a strategy such as genetic or optuna.")
    yield from (_progress(dataset, kind, systems) for kind, systems in by_kind.items() if systems)


def _progress(dataset: Dataset, kind: str, systems: Sequence[System]) -> Picture:
    learners = list(dict.fromkeys(system.learner for system in systems))
    strategies = list(dict.fromkeys(s.strategy for s in dataset.searches if s.is_search))
    figure, grid = panels(2 * len(learners), columns=2, height=2.3)
    legend: dict[str, Artist] = {}
    for system in systems:
        row, style = (
            learners.index(system.learner),
            line_style(strategies.index(str(system.strategy))),
        )
        for column, x_axis in enumerate(_X_AXES):
            axes = grid[2 * row + column]
            times, scores = mean_best(system.searches, kind, x_axis)
            (legend[str(system.strategy)],) = axes.step(times, 100 * scores, where="post", **style)
            axes.plot(times[-1], 100 * scores[-1], "o", color=style["color"], markersize=3.5)
            axes.set(xlabel=x_axis, title="" if column else label(system.learner))
    for axes in grid:
        axes.set_xlim(left=0)
    for axes in grid[::2]:
        axes.locator_params(axis="x", integer=True)
    is_cut = _limit_y_axis(grid[0], dataset, kind, systems)
    add_legend(figure, legend)
    figure.supylabel(f"Best score on {kind} (%)", fontsize="medium")
    caption = (
        f"The best score so far on {DATA_NAMES[kind]}, by trials and by seconds, with a dot at the "
        "last trial. This score is optimistic, and more so the longer a search runs."
    )
    if is_cut:
        caption += " The axis leaves out early scores far below the defaults."
    return picture(f"best-so-far-{kind}", caption + averaging_note(dataset), figure)


def _limit_y_axis(axes: Axes, dataset: Dataset, kind: str, systems: Sequence[System]) -> bool:
    """Limit the y axis if a very low first score would flatten all the curves."""
    defaults = [score for s in dataset.defaults.values() if (score := s.mean(kind)) is not None]
    curves = [mean_best(system.searches, kind, "Trials")[1] for system in systems]
    shown = 100 * np.array([*defaults, *(curve[-1] for curve in curves)])
    span = max(np.ptp(shown), _MIN_RANGE)
    if not defaults or 100 * min(curve[0] for curve in curves) >= shown.min() - span:
        return False
    axes.set_ylim(shown.min() - span / 2, shown.max() + span / 10)
    return True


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
    if not systems:
        yield Note("Fitness by generation needs the strategy genetic, and budget for a generation.")
        return
    figure, grid = panels(len(systems))
    for axes, system in zip(grid, systems, strict=True):
        legend = _draw_generations(axes, system)
    add_legend(figure, legend)
    figure.supylabel(f"Score on {dataset.validation} (%)", fontsize="medium")
    caption = (
        f"The fitness of each generation on {DATA_NAMES[dataset.validation]}. The scores of later "
        "generations are optimistic, because they were selected on this data."
    )
    yield picture("generations", caption + averaging_note(dataset), figure)


def _draw_generations(axes: Axes, system: System) -> dict[str, Artist]:
    tables = [search.tables["generations"] for search in system.searches]
    count = min(map(len, tables))
    rows = [[(r["best"], r["mean"], r["worst"]) for r in table[:count]] for table in tables]
    best, mean, worst = 100 * np.mean(rows, axis=0).T
    numbers = np.arange(count)
    axes.fill_between(numbers, worst, best, color=COLOURS[0], alpha=0.1, lw=0)
    axes.set(xlabel="Generation", title=label(system.title))
    axes.locator_params(axis="x", integer=True)
    return {
        "best": axes.plot(numbers, best, ".-", color=COLOURS[0])[0],
        "mean": axes.plot(numbers, mean, ".--", color=COLOURS[1])[0],
        "worst": axes.plot(numbers, worst, ".:", color=GREY)[0],
    }
