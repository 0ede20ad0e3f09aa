"""Best, worst, mean and deviation of each learner's trials: figure 2 of Hoste and Daelemans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from metaopt.report.plotting import COLOURS, INK
from metaopt.report.study.blocks import Block, Cell, Gap, Table, score
from metaopt.report.study.drawing import add_legend, label, panels, picture
from metaopt.report.study.model import Dataset, StoredSearch, grouped
from metaopt.report.study.wording import PLACES, averaged


@dataclass(frozen=True)
class Spread:
    trials: float
    worst: float
    mean: float
    deviation: float
    best: float


def spreads(dataset: Dataset) -> dict[str, Spread]:
    """Over a learner's distinct trials on validation, round by round: their splits differ."""
    found = {}
    for learner, searches in dataset.learners.items():
        rounds = grouped(searches, lambda search: search.round).values()
        scores = [_distinct_scores(each, dataset.validation) for each in rounds]
        if all(len(each) > 1 for each in scores):
            figures = [(len(s), min(s), fmean(s), stdev(s), max(s)) for s in scores]
            found[learner] = Spread(*map(fmean, zip(*figures, strict=True)))
    return found


def spread(datasets: Sequence[Dataset]) -> Iterator[Block]:
    measured = [(dataset, found) for dataset in datasets if (found := spreads(dataset))]
    if not measured:
        yield Gap(
            "No learner has several trials on validation, so there is no spread to show. Add a "
            "strategy such as random, grid or genetic."
        )
        return
    first, most = measured[0][0], max(len(found) for _, found in measured)
    figure, grid = panels(len(measured), columns=max(1, 8 // most), height=2.8)
    legend: dict[str, Artist] = {}
    for axes, (dataset, found) in zip(grid, measured, strict=True):
        legend |= _draw(axes, dataset, found)
    add_legend(figure, legend)
    figure.supylabel(f"Score on {first.validation} (%)", fontsize="medium")
    caption = (
        f"All distinct trials of each learner on {PLACES[first.validation]}. The best is "
        "optimistic, and the mean and deviation depend on where the strategies looked."
    ) + averaged(first)
    if any(trial.score is None for d in datasets for s in d.searches for trial in s.trials):
        caption += " Trials that failed, or were dropped in a race, are left out."
    yield picture("spread", f"{caption} No box is drawn past the best or worst.", figure)
    rows = [_row(dataset, *each) for dataset, found in measured for each in found.items()]
    yield Table("spread", caption, rows)


def _distinct_scores(searches: Sequence[StoredSearch], kind: str) -> list[float]:
    trials = (trial for search in searches for trial in search.trials if trial.scored_on == kind)
    return list({t.digest: t.score for t in trials if t.score is not None}.values())


def _default(dataset: Dataset, learner: str) -> float | None:
    system = dataset.defaults.get(learner)
    return system.mean(dataset.validation) if system else None


def _draw(axes: Axes, dataset: Dataset, found: dict[str, Spread]) -> dict[str, Artist]:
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


def _row(dataset: Dataset, learner: str, each: Spread) -> dict[str, Cell]:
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
