"""The section that sets validation scores against unseen scores, to show overtuning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from metaopt.report.plotting import GREY
from metaopt.report.study.benchmark import Benchmark
from metaopt.report.study.blocks import Block, Picture, seeds_note
from metaopt.report.study.drawing import add_legend, line_style, narrow_figure
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset, System

Points = dict[str, list[tuple[float, float]]]  # by strategy or learner


def overtuning(datasets: Sequence[Dataset]) -> Iterator[Block]:
    benchmark, points = Benchmark(datasets), defaultdict(list)
    for dataset in datasets:
        size, is_one = benchmark.unit_of(dataset), len(dataset.learners) == 1
        for system in dataset.systems if is_one else dataset.optimised.values():
            if system.is_search and (gains := _gains(Unseen(dataset), system)):
                name = str(system.strategy) if is_one else system.learner
                points[name].append((size * gains[0], size * gains[1]))
    if sum(map(len, points.values())) < 2:
        return
    source = benchmark.source
    caption = (
        f"What optimisation gains over the defaults on validation and {source}. A point below the "
        "diagonal gained less than validation promised, which is overtuning."
    )
    draw = partial(_draw, points, source, benchmark.unit)
    yield Picture("overtuning", caption + seeds_note(datasets[0]), draw)


def _gains(unseen: Unseen, system: System) -> tuple[float, float] | None:
    """On validation and on test data. The first needs the same folds for both systems."""
    kind, default = unseen.dataset.validation, unseen.dataset.defaults.get(system.learner)
    if (
        default is None
        or len({s.problem["validation"] for s in (*system.searches, *default.searches)}) > 1
    ):
        return None
    before, after = ([each.mean(kind), unseen.test_score(each)] for each in (default, system))
    sides = zip(before, after, strict=True)
    gains = [new - old for old, new in sides if old is not None and new is not None]
    return (gains[0], gains[1]) if len(gains) == 2 else None


def _draw(points: Points, source: str, unit: str) -> Figure:
    figure, (axes,) = narrow_figure(3.6)
    legend: dict[str, Artist] = {}
    for number, (name, own) in enumerate(points.items()):
        style = {"color": line_style(number)["color"], "marker": "osD^vP"[number % 6], "ls": ""}
        (legend[name],) = axes.plot(*zip(*own, strict=True), alpha=0.8, **style)
    ends = (0, *axes.get_xlim(), *axes.get_ylim())
    margin = 0.03 * (max(ends) - min(ends))
    low, high, unit = min(ends) - margin, max(ends) + margin, f" ({unit})" * bool(unit)
    axes.plot([low, high], [low, high], ":", color=GREY, zorder=0)
    axes.set(xlim=(low, high), ylim=(low, high), xlabel=f"Gain on validation{unit}")
    axes.set_ylabel(f"Gain {source}{unit}")
    axes.locator_params(nbins=6)
    axes.grid()
    add_legend(figure, legend)
    return figure
