"""Sections on how much the trials' scores vary, and on the sources of that variance.

The spread follows figure 2 of Hoste and Daelemans. The sources are estimated from random trials
only, because other strategies concentrate their trials where scores are high.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from metaopt._utils.formatting import counted
from metaopt.metrics import Scale
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Number,
    Picture,
    Table,
    averaging_note,
    axis_label,
    listed,
    score,
    shown,
    unsigned,
)
from metaopt.report.study.drawing import add_legend, label, narrow_figure, panels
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
    default: float | None  # its trial, before any selection tuned it


def spreads(dataset: Dataset) -> dict[str, Spread]:
    """Summarise each learner's distinct validation trials per repetition, and average that.

    Only trials on the commonest folds count, since scores on other folds are not comparable.
    """
    found, kind, trials = {}, dataset.validation, Counter[str]()
    for search in dataset.searches:
        trials[search.problem["validation"]] += len(search.curve(kind))
    usual = [s for s in dataset.searches if s.problem["validation"] == trials.most_common(1)[0][0]]
    learned = (search for search in usual if not search.is_rules)
    for learner, searches in grouped(learned, lambda search: search.learner).items():
        repetitions = grouped(searches, lambda search: search.repetition).values()
        scores = [_distinct_scores(each, kind) for each in repetitions]
        if all(len(each) > 1 for each in scores):
            figures = [(len(s), min(s), fmean(s), stdev(s), max(s)) for s in scores]
            defaults = dataset.defaults[learner].searches if learner in dataset.defaults else ()
            own = [x for s in defaults if s in usual for x in _distinct_scores([s], kind)]
            count, worst, mean, deviation, best = map(fmean, zip(*figures, strict=True))
            found[learner] = Spread(
                count, worst, mean, deviation, best, fmean(own) if own else None
            )
    return found


def spread(dataset: Dataset) -> Iterator[Block]:
    if dataset.is_plain_fit or not (found := spreads(dataset)):
        return
    caption = (
        f"All distinct trials of each learner on {DATA_NAMES[dataset.validation]}, before any "
        "selection. The mean and the deviation depend on which settings were tried."
    ) + averaging_note(dataset)
    if any(trial.score is None for search in dataset.searches for trial in search.trials):
        caption += " Trials that failed, or were dropped by racing, are left out."
    if len(found) > 1:
        yield Picture("spread", caption, partial(_draw_spread, dataset, found))
    yield Table("spread", caption, [_spread_row(dataset.scale, *each) for each in found.items()])


def _distinct_scores(searches: Sequence[StoredSearch], kind: str) -> list[float]:
    trials = (trial for search in searches for trial in search.trials if trial.scored_on == kind)
    return list({t.digest: t.score for t in trials if t.score is not None}.values())


def _draw_spread(dataset: Dataset, found: dict[str, Spread]) -> Figure:
    figure, (axes,) = narrow_figure(1.1 + 0.35 * len(found))
    legend: dict[str, Artist] = {}
    for y, each in enumerate(found.values()):
        box = (
            max(each.mean - each.deviation, each.worst),
            min(each.mean + each.deviation, each.best),
        )
        low, high, mean, *ends = shown(
            dataset.scale, np.array([*box, each.mean, each.worst, each.best])
        )
        (legend["range"],) = axes.plot(ends, [y] * 2, "|-", color=INK, lw=1, ms=10)
        (legend["mean ± SD"],) = axes.barh(y, high - low, 0.4, low, color=COLOURS[0], alpha=0.3)
        axes.plot([mean] * 2, [y - 0.2, y + 0.2], color=COLOURS[0], solid_capstyle="butt")
        if each.default is not None:
            x = shown(dataset.scale, each.default)
            (legend["default"],) = axes.plot(x, y, "D", color=COLOURS[1], ms=5)
    axes.set_yticks(range(len(found)), [label(name) for name in found])
    axes.set_xlabel(axis_label(dataset.scale, f"Score on {dataset.validation}"))
    axes.set_ylim(len(found) - 0.5, -0.5)
    axes.use_sticky_edges = False
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    add_legend(figure, legend)
    return figure


def _spread_row(scale: Scale, learner: str, each: Spread) -> dict[str, Cell]:
    return {
        "Learner": learner,
        "Trials": round(each.trials),
        "Default": score(scale, each.default),
        "Worst": score(scale, each.worst),
        "Mean": score(scale, each.mean),
        "Deviation": score(unsigned(scale), each.deviation),
        "Best": score(scale, each.best, is_optimistic=True),
    }


def variance_sources(dataset: Dataset) -> Iterator[Block]:
    random = [search for search in dataset.searches if search.method == "random"]
    if not random:
        return
    # Use one random strategy only, because two may vary different groups of dimensions.
    by_title = grouped(random, lambda search: search.strategy)
    title = max(by_title, key=lambda t: (len(by_title[t]), len(by_title[t][0].varied)))
    searches = by_title[title]
    failures = sum(trial.score is None for search in searches for trial in search.trials)
    if failures and searches[0].is_raced:  # racing drops the worst trials
        return
    samples = {name: _sample(own) for name, own in grouped(searches, lambda s: s.learner).items()}
    sizes = {name: min(len(sample.scores), MOST_TRIALS) for name, sample in samples.items()}
    if min(sizes.values()) < FEWEST_TRIALS:
        return
    if np.ptp(np.concatenate([sample.scores for sample in samples.values()])) == 0:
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
    yield Picture("variance", caption, partial(_draw_shares, shares))
    yield Table("variance", caption, [_share_row(*each) for each in shares.items()])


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


def _draw_shares(shares: dict[str, Share]) -> Figure:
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
    return figure


def _share_row(source: str, each: Share) -> dict[str, Cell]:
    share, error = (Number(round(100 * x, 1), f"{100 * x:.0f}") for x in (each.share, each.error))
    return {"Source": source, "Share (%)": share, "Standard error": error}
