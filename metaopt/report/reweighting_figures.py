"""Draw a search over instance weights: its search tree, tuning curves and final weights."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from metaopt.metrics import Scale
from metaopt.report.plotting import COLOURS, GREY, INK, add_legend, new_figure
from metaopt.search import Result, Split, Trial
from metaopt.search.result import Weights

Rows = Sequence[Mapping[str, Any]]
_DATA_NAMES = {"train": "the training data", "holdout": "held-out data"}
_TUNED = {"beam_size": ("Beam size M", "δ", "delta"), "delta": ("Step δ", "M", "beam_size")}
_FEWEST_BARS, _MOST_BARS = 4, 12
_MOST_LABELS = 14


@dataclass(frozen=True)
class State:
    """One set of weights, with the score of the best decoding that was tried with it."""

    number: int
    parent: int | None
    depth: int
    step: str | None  # the kind of step that led here
    score: float
    scored_on: str
    is_best: bool


def search_tree(result: Result) -> list[State]:
    """Rebuild the tree from the trials on the winner's splits, or else on the last with a tree."""
    by_splits: dict[tuple[Split, ...], dict[str, Trial]] = {}
    for trial in result.trials:
        if not trial.error:
            fits = by_splits.setdefault(trial.on, {})
            if trial.score > fits.setdefault(trial.candidate.fit_digest, trial).score:
                fits[trial.candidate.fit_digest] = trial
    trees = (_tree(by_splits[on], result.best) for on in [result.best.on, *reversed(by_splits)])
    return next(filter(None, trees), [])


def _tree(fits: dict[str, Trial], winner: Trial) -> list[State]:
    parents = {
        fit: parent.fit_digest
        for fit, trial in fits.items()
        if (parent := trial.candidate.parent) and parent.fit_digest in fits
    }
    related = {*parents, *parents.values()}  # omits the trials of other strategies in a chain
    numbers = {fit: number for number, fit in enumerate(fit for fit in fits if fit in related)}
    best = max(
        numbers, key=lambda fit: (fit == winner.candidate.fit_digest, fits[fit].score), default=None
    )
    return [
        State(
            number=number,
            parent=numbers[parents[fit]] if fit in parents else None,
            depth=len(fits[fit].candidate.steps),
            step=type(fits[fit].candidate.step).__name__ if fit in parents else None,
            score=fits[fit].score,
            scored_on=fits[fit].scored_on,
            is_best=fit == best,
        )
        for fit, number in numbers.items()
    ]


def tree(states: Sequence[State], metric: str, scale: Scale) -> Figure:
    """Plot each state by depth and score, with a line to its parent."""
    factor, path = scale.sign * scale.factor, [next(state for state in states if state.is_best)]
    while (parent := path[-1].parent) is not None:
        path.append(states[parent])
    note = "" if len(path) > 1 else ", of which the initial state is best"
    figure, (axes,) = new_figure(f"Search tree: {len(states)} states{note}")
    points = np.array([(state.depth, factor * state.score) for state in states])
    steps = dict.fromkeys(state.step for state in states if state.step)
    for step, colour in zip(steps, cycle(COLOURS)):
        children = [state for state in states if state.step == step]
        edges = [points[[state.parent or 0, state.number]] for state in children]
        axes.add_collection(LineCollection(edges, colors=colour, linewidths=0.8, alpha=0.6))
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", step).lower()
        own = points[[state.number for state in children]]
        axes.plot(*own.T, "o", color=colour, markersize=4, label=f"Reweighting {words}")

    route = points[[state.number for state in path]]
    axes.plot(*route.T, "o-", color=INK, markersize=8, fillstyle="none", label="Path to the best")
    for depth, score in route if points[:, 0].max() < _MOST_LABELS else route[[0, -1]]:
        _label(axes, scale.format(score / scale.factor), depth, score)

    axes.margins(y=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Steps from the start")
    _score_axis(axes, scale.heading(metric), states[0].scored_on)
    add_legend(figure, axes)
    return figure


def tuning(curves: Rows, baselines: Rows, metric: str, scale: Scale) -> Figure:
    """Draw figures 3 and 4 of Zhao and Ng (2010), or only the first if the budget ran out."""
    factor = scale.sign * scale.factor
    settings = list(dict.fromkeys(row["tuning"] for row in curves))
    figure, panels = new_figure("Tuning MMST", len(settings))
    for axes, setting in zip(panels, settings, strict=True):
        rows = [row for row in curves if row["tuning"] == setting]
        points = np.array(sorted((row[setting], factor * row["score"]) for row in rows))
        axes.plot(*points.T, "o-", color=COLOURS[0], markersize=4, label="MMST")
        best = max(rows, key=lambda row: row["score"])
        chosen = best[setting], factor * best["score"]
        axes.plot(*chosen, "o", color=INK, markersize=10, fillstyle="none", label="Chosen")
        for row, colour, dashes in zip(baselines, COLOURS[1:], ("--", ":"), strict=False):
            axes.axhline(
                factor * row["score"], color=colour, linestyle=dashes, label=row["baseline"]
            )
        name, symbol, fixed = _TUNED[setting]
        axes.set_xlabel(f"{name}, at {symbol} = {best[fixed]:g} (chosen: {best[setting]:g})")
        axes.margins(y=0.1)
        if setting == "beam_size":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    panels[-1].sharey(panels[0])
    panels[0].autoscale(axis="y")
    _score_axis(panels[0], scale.heading(metric), curves[0]["scored_on"])
    add_legend(figure, panels[0])
    return figure


def weights(before: Weights, after: Weights) -> Figure:
    """Plot each class's final weights, and the positive class's share before and after."""
    note = ": unchanged by the search" if before == after else ""
    figure, (counts, shares) = new_figure(f"Final instance weights{note}", 2)
    counts.set_position((0.15, 0.13, 0.53, 0.69))
    shares.set_position((0.79, 0.13, 0.18, 0.69))

    edges = np.array(sorted({*after.positive, *after.negative}))
    names = [f"{weight:.3g}" for weight in edges]
    if len(edges) > _MOST_BARS:
        edges = np.geomspace(edges[0], edges[-1], _MOST_BARS, endpoint=False)
        names = [f"{edge:.3g}+" for edge in edges]
    sides = (-0.2, "Positive rows", after.positive), (0.2, "Negative rows", after.negative)
    for (shift, label, side), colour in zip(sides, COLOURS, strict=False):
        bins = np.searchsorted(edges, list(side), side="right") - 1
        rows = np.bincount(bins, list(side.values()), len(edges))
        places = np.arange(len(edges)) + shift
        bars = counts.bar(places, rows, 0.4, color=colour, label=label, log=True)
        if len(edges) <= _FEWEST_BARS:  # with more bars, the labels would overlap
            counts.bar_label(bars, [f"{n:,.0f}" if n else "" for n in rows], fontsize="small")
    counts.set_xticks(range(len(edges)), names)
    counts.yaxis.set_minor_locator(NullLocator())
    counts.yaxis.set_major_formatter("{x:,.0f}")
    counts.set(xlabel="Weight", xlim=(-0.6, max(len(edges), _FEWEST_BARS) - 0.4))
    counts.set(ylabel="Rows (log scale)", ylim=(0.5, 2 * counts.get_ylim()[1]))
    add_legend(figure, counts)

    heights = [100 * before.positive_share, 100 * after.positive_share]
    shares.bar_label(shares.bar(["Before", "After"], heights, color=[GREY, COLOURS[0]]), fmt="%.2f")
    shares.margins(y=0.1)
    shares.set_ylabel("Positives' share of all weight (%)")
    return figure


def _score_axis(axes: Axes, metric: str, scored_on: str) -> None:
    axes.set_ylabel(f"{metric}\non {_DATA_NAMES.get(scored_on, scored_on)}")


def _label(axes: Axes, text: str, x: float, y: float) -> None:
    background = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    axes.annotate(text, (x, y), (0, 8), textcoords="offset points", ha="center", bbox=background)
