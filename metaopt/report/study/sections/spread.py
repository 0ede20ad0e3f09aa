"""Sections on how much the trials' scores vary, and on the sources of that variance.

The spread follows figure 2 of Hoste and Daelemans. The sources are estimated from random trials
only, because other strategies concentrate their trials where scores are high.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from metaopt._utils.formatting import counted
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Note,
    Number,
    Picture,
    Table,
    averaging_note,
    listed,
    score,
)
from metaopt.report.study.drawing import add_legend, label, panels, picture
from metaopt.report.study.variance import (
    BETWEEN,
    FEWEST_TRIALS,
    MOST_TRIALS,
    REST,
    Sample,
    Share,
    variance_shares,
)
from metaopt.results.study import Dataset, StoredSearch, grouped

_SOURCES = {
    BETWEEN: "Learner",
    "features": "Features",
    "learner": "Parameters",
    "sampling": "Sampling",
    "mentions": "Mentions",
    "decoding": "Decoding",
    REST: "Interactions and the rest",
}


@dataclass(frozen=True)
class Spread:
    trials: float
    worst: float
    mean: float
    deviation: float
    best: float


def spreads(dataset: Dataset) -> dict[str, Spread]:
    """Summarise each learner's distinct validation trials per repetition, and average that."""
    found = {}
    for learner, searches in dataset.learners.items():
        repetitions = grouped(searches, lambda search: search.repetition).values()
        scores = [_distinct_scores(each, dataset.validation) for each in repetitions]
        if all(len(each) > 1 for each in scores):
            figures = [(len(s), min(s), fmean(s), stdev(s), max(s)) for s in scores]
            found[learner] = Spread(*map(fmean, zip(*figures, strict=True)))
    return found


def spread(datasets: Sequence[Dataset]) -> Iterator[Block]:
    measured = [(dataset, found) for dataset in datasets if (found := spreads(dataset))]
    if not measured:
        yield Note(
            "No learner has several trials on validation, so there is no spread to show. Add a "
            "strategy such as random, grid or genetic."
        )
        return
    first, most = measured[0][0], max(len(found) for _, found in measured)
    figure, grid = panels(len(measured), columns=max(1, 8 // most), height=2.8)
    legend: dict[str, Artist] = {}
    for axes, (dataset, found) in zip(grid, measured, strict=True):
        legend |= _draw_spread(axes, dataset, found)
    add_legend(figure, legend)
    figure.supylabel(f"Score on {first.validation} (%)", fontsize="medium")
    caption = (
        f"All distinct trials of each learner on {DATA_NAMES[first.validation]}. The best is "
        "optimistic, and the mean and deviation depend on which settings were tried."
    ) + averaging_note(first)
    if any(trial.score is None for d in datasets for s in d.searches for trial in s.trials):
        caption += " Trials that failed, or were dropped by racing, are left out."
    yield picture("spread", f"{caption} Boxes are clipped at the best and worst.", figure)
    rows = [_spread_row(dataset, *each) for dataset, found in measured for each in found.items()]
    yield Table("spread", caption, rows)


def _distinct_scores(searches: Sequence[StoredSearch], kind: str) -> list[float]:
    trials = (trial for search in searches for trial in search.trials if trial.scored_on == kind)
    return list({t.digest: t.score for t in trials if t.score is not None}.values())


def _default(dataset: Dataset, learner: str) -> float | None:
    system = dataset.defaults.get(learner)
    return system.mean(dataset.validation) if system else None


def _draw_spread(axes: Axes, dataset: Dataset, found: dict[str, Spread]) -> dict[str, Artist]:
    legend: dict[str, Artist] = {}
    for place, (learner, each) in enumerate(found.items()):
        ends, mean = [100 * each.worst, 100 * each.best], 100 * each.mean
        low, high = (
            max(mean - 100 * each.deviation, ends[0]),
            min(mean + 100 * each.deviation, ends[1]),
        )
        (legend["worst to best"],) = axes.plot([place] * 2, ends, "_-", color=INK, lw=1, ms=12)
        (legend["mean ± deviation"],) = axes.bar(
            place, high - low, 0.3, low, color=COLOURS[0], alpha=0.3, lw=0
        )
        axes.plot([place - 0.15, place + 0.15], [mean] * 2, color=COLOURS[0], solid_capstyle="butt")
        if (default := _default(dataset, learner)) is not None:
            (legend["at defaults"],) = axes.plot(place, 100 * default, "D", color=COLOURS[1], ms=5)
    names = [label(name) for name in found]
    angle, anchor = (20, "right") if max(map(len, names)) > 10 else (0, "center")
    axes.set_xticks(range(len(found)), names, rotation=angle, ha=anchor)
    margin = 0.6 + max(3 - len(found), 0) / 2
    axes.set(xlim=(-margin, len(found) - 1 + margin), title=label(dataset.name or ""))
    axes.use_sticky_edges = False
    return legend


def _spread_row(dataset: Dataset, learner: str, each: Spread) -> dict[str, Cell]:
    return {
        "Data set": dataset.name,
        "Learner": learner,
        "Trials": round(each.trials),
        "Default": score(_default(dataset, learner)),
        "Worst": score(each.worst),
        "Mean": score(each.mean),
        "Deviation": score(each.deviation),
        "Best": score(each.best, is_optimistic=True),
    }


def variance_sources(dataset: Dataset) -> Iterator[Block]:
    random = [search for search in dataset.searches if search.method == "random"]
    if not random:
        yield Note(
            "The shares of variance due to learner, features, parameters and sampling need "
            "random trials, since other trials are biased. Add the strategy random."
        )
        return
    # Use one random strategy only, because two may vary different groups of dimensions.
    by_title = grouped(random, lambda search: search.strategy)
    title = max(by_title, key=lambda t: (len(by_title[t]), len(by_title[t][0].varied)))
    searches = by_title[title]
    failures = sum(trial.score is None for search in searches for trial in search.trials)
    if failures and searches[0].is_raced:
        yield Note(
            "Racing dropped the worst random trials, so the shares of variance cannot be "
            "estimated. Set racing = false under [validation]."
        )
        return
    samples = {name: _sample(own) for name, own in grouped(searches, lambda s: s.learner).items()}
    sizes = {name: min(len(sample.scores), MOST_TRIALS) for name, sample in samples.items()}
    if few := [f"{name} has {size}" for name, size in sizes.items() if size < FEWEST_TRIALS]:
        yield Note(
            f"The shares of variance need {FEWEST_TRIALS} distinct random trials of each learner, "
            f"and {listed(few)}. Give random more trials, budget or seeds."
        )
        return
    if np.ptp(np.concatenate([sample.scores for sample in samples.values()])) == 0:
        yield Note("All random trials score the same, so there is no variance to explain.")
        return
    shares = variance_shares(list(samples.values()))
    shares = {source: shares[name] for name, source in _SOURCES.items() if name in shares}
    caption = (
        f"Estimated shares of the variance among random trials on {DATA_NAMES[dataset.validation]} "
        f"({listed(f'{size} of {name}' for name, size in sizes.items())}), with one standard "
        "error. They hold for the ranges searched: a wider range gives a larger share."
    )
    if failures:
        caption += f" Left out: {counted(failures, 'failed trial')}."
    yield _shares_picture(shares, caption)
    yield Table("variance", caption, [_share_row(*each) for each in shares.items()])
    if len(samples) == 1:
        yield Note("The share due to the learner needs random trials of a second learner.")


def _sample(searches: Sequence[StoredSearch]) -> Sample:
    """Pool the trials. Omit the starting point, and remove mean differences between splits."""
    drawn = [
        [(t.values, t.score) for t in search.trials if t.score is not None and t.values]
        for search in searches
    ]
    drawn = [[t for t in own if t[0] != s.start] for own, s in zip(drawn, searches, strict=True)]
    overall = fmean([score for own in drawn for _, score in own] or [0])
    scores, values = defaultdict(list), {}
    for own in filter(None, drawn):
        shift = overall - fmean(score for _, score in own)
        for candidate, value in own:  # outer folds repeat a seed's candidates
            values[key := repr(candidate)] = candidate
            scores[key].append(value + shift)
    return Sample(list(values.values()), np.round([fmean(each) for each in scores.values()], 12))


def _shares_picture(shares: dict[str, Share], caption: str) -> Picture:
    figure, (axes,) = panels(1, height=0.3 * len(shares) + 0.3)
    axes.barh(
        list(shares),
        [100 * each.share for each in shares.values()],
        0.6,
        xerr=[100 * each.error for each in shares.values()],
        color=[*[COLOURS[0]] * (len(shares) - 1), GREY],
        error_kw={"ecolor": INK, "elinewidth": 1, "capsize": 2},
    )
    axes.set(xlim=(0, 100), xlabel="Share of the variance (%)")
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.grid(axis="x")
    return picture("variance", caption, figure)


def _share_row(source: str, each: Share) -> dict[str, Cell]:
    share, error = (Number(round(100 * x, 1), f"{100 * x:.0f}") for x in (each.share, each.error))
    return {"Source": source, "Share (%)": share, "Standard error": error}
