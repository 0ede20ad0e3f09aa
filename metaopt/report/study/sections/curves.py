"""How the searches went: best so far, and fitness by generation."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from metaopt.report.plotting import COLOURS, GREY
from metaopt.report.study.blocks import PLACES, Block, Gap, Picture, averaged
from metaopt.report.study.drawing import add_legend, label, panels, picture, stroke
from metaopt.report.study.model import Dataset, StoredSearch, System
from metaopt.report.study.variance import Floats

_CLOCKS = ("Trials", "Seconds")
_LEAST_ROOM = 5.0  # points


def best_so_far(dataset: Dataset) -> Iterator[Block]:
    """One figure for each kind of score, since they do not compare."""
    by_kind = {
        kind: [s for s in dataset.systems if all(len(each.curve(kind)) > 1 for each in s.searches)]
        for kind in (dataset.validation, "train")
    }
    if not any(by_kind.values()):
        yield Gap("Best-so-far curves need a search. Add a strategy such as genetic or optuna.")
    yield from (_progress(dataset, kind, systems) for kind, systems in by_kind.items() if systems)


def _progress(dataset: Dataset, kind: str, systems: Sequence[System]) -> Picture:
    learners = list(dict.fromkeys(system.learner for system in systems))
    strategies = list(dict.fromkeys(s.strategy for s in dataset.searches if len(s.trials) > 1))
    figure, grid = panels(2 * len(learners), columns=2, height=2.3)
    legend: dict[str, Artist] = {}
    for system in systems:
        row, look = learners.index(system.learner), stroke(strategies.index(str(system.strategy)))
        for column, clock in enumerate(_CLOCKS):
            axes = grid[2 * row + column]
            times, scores = mean_best(system.searches, kind, clock)
            (legend[str(system.strategy)],) = axes.step(times, 100 * scores, where="post", **look)
            axes.plot(times[-1], 100 * scores[-1], "o", color=look["color"], markersize=3.5)
            axes.set(xlabel=clock, title="" if column else label(system.learner))
    for axes in grid:
        axes.set_xlim(left=0)
    for axes in grid[::2]:
        axes.locator_params(axis="x", integer=True)
    is_cut = _cut_poor_starts(grid[0], dataset, kind, systems)
    add_legend(figure, legend)
    figure.supylabel(f"Best score on {kind} (%)", fontsize="medium")
    caption = (
        f"The best score so far on {PLACES[kind]}, by trials and by seconds, with a dot at the "
        "last. It is optimistic, and more so the longer a search runs."
    )
    if is_cut:
        caption += " The axis leaves out early scores far below the defaults."
    return picture(f"best-so-far-{kind}", caption + averaged(dataset), figure)


def _cut_poor_starts(axes: Axes, dataset: Dataset, kind: str, systems: Sequence[System]) -> bool:
    """A search that starts from one feature scores near 0 at first, which flattens all others."""
    defaults = [score for s in dataset.defaults.values() if (score := s.mean(kind)) is not None]
    curves = [mean_best(system.searches, kind, "Trials")[1] for system in systems]
    landmarks = 100 * np.array([*defaults, *(curve[-1] for curve in curves)])
    room = max(np.ptp(landmarks), _LEAST_ROOM)
    if not defaults or 100 * min(curve[0] for curve in curves) >= landmarks.min() - room:
        return False
    axes.set_ylim(landmarks.min() - room / 2, landmarks.max() + room / 10)
    return True


def mean_best(searches: Sequence[StoredSearch], kind: str, clock: str) -> tuple[Floats, Floats]:
    """From when every search has a score. One that has ended keeps its last."""
    curves = []
    for search in searches:
        points = sorted(
            (number if clock == "Trials" else seconds, score)
            for number, seconds, score in search.curve(kind)
        )
        times, scores = np.array(points).T
        curves.append((times, np.maximum.accumulate(scores)))
    every = np.unique(np.concatenate([times for times, _ in curves]))
    every = every[every >= max(times[0] for times, _ in curves)]
    held = [best[np.searchsorted(times, every, side="right") - 1] for times, best in curves]
    return every, np.mean(held, axis=0)


def generations(dataset: Dataset) -> Iterator[Block]:
    systems = dataset.recording("generations", "best", "mean", "worst")
    if not systems:
        yield Gap("Fitness by generation needs the strategy genetic, and budget for a generation.")
        return
    figure, grid = panels(len(systems))
    for axes, system in zip(grid, systems, strict=True):
        legend = _draw_generations(axes, system)
    add_legend(figure, legend)
    figure.supylabel(f"Score on {dataset.validation} (%)", fontsize="medium")
    caption = (
        f"The fitness of each generation on {PLACES[dataset.validation]}. Selection makes the "
        "later ones optimistic."
    )
    yield picture("generations", caption + averaged(dataset), figure)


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
