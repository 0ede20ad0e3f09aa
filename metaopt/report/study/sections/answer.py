"""The opening for one data set: its verdict, and a figure of the systems that it compares."""

from collections.abc import Iterator
from functools import partial

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import Answer, Block, Picture, axis_label, seeds_note, shown
from metaopt.report.study.conditions import caveats, division, metric_name
from metaopt.report.study.drawing import add_legend, label, narrow_figure
from metaopt.report.study.questions import contenders
from metaopt.report.study.unseen import Estimate, Unseen
from metaopt.report.study.verdict import STAGES, name_of, verdict
from metaopt.results.study import Dataset

Rows = dict[str, dict[str, Estimate]]  # by name and stage

_COLOURS = {"at defaults": GREY, "other strategies": INK, "baseline": COLOURS[1]}


def answer(dataset: Dataset) -> Iterator[Block]:
    unseen = Unseen(dataset)
    inner = " That is within each outer fold." * bool(dataset.outer_folds)
    notes = list(caveats([dataset])), division([dataset]) + inner
    yield Answer(*verdict(unseen), _picture(unseen), *notes)


def _rows(unseen: Unseen) -> Rows:
    """A row is a learner, or else a strategy. The best comes first."""
    dataset, (question, rivals) = unseen.dataset, contenders(unseen.dataset)
    rows: Rows = {}
    for system, found in unseen.ranked(rivals).items():
        name = name_of(system, question)
        if question in STAGES:
            stages = {"at defaults": dataset.defaults, "optimised": dataset.optimised}
            own = {s: unseen.estimate(each[name]) for s, each in stages.items() if name in each}
            rows[name] = {stage: each for stage, each in own.items() if each}
        elif system in dataset.defaults.values():
            rows[name] = {"at defaults": found}
        else:
            is_chosen = system in dataset.optimised.values()
            rows[name] = {"chosen on validation" if is_chosen else "other strategies": found}
    if len(rows) < 2:
        return {}
    # A constant is seldom near, and would squeeze the rest.
    drawn = [*rivals, *dataset.defaults.values()]
    rules = dataset.floor if dataset.floor and dataset.floor.is_rules else None
    for system, found in unseen.ranked(filter(None, [unseen.baseline, rules])).items():
        if system not in drawn and system.title != "constant":
            rows[system.title] = {"baseline": found}
    return rows


def _picture(unseen: Unseen) -> Picture | None:
    if not (rows := _rows(unseen)):
        return None
    dataset = unseen.dataset
    caption = f"Each {'learner' if len(dataset.learners) > 1 else 'strategy'}'s score "
    caption += f"{unseen.source}."
    if not unseen.is_tested:
        caption += " Lines are 90% intervals, corrected for each search."
        if len({s.strategy for s in dataset.searches if s.is_search}) > 1:
            caption += " The choice among strategies is not corrected for."
    elif any(found.interval for stages in rows.values() for found in stages.values()):
        caption += " Lines are 95% bootstrap intervals; paired tests can separate two that overlap."
    return Picture("answer", caption + seeds_note(dataset), partial(_draw, unseen, rows))


def _draw(unseen: Unseen, rows: Rows) -> Figure:
    scale, lines = unseen.dataset.scale, max(map(len, rows.values()))
    figure, (axes,) = narrow_figure(1.0 + len(rows) * (0.1 + 0.2 * lines))
    legend: dict[str, Artist] = {}
    for place, stages in enumerate(rows.values()):
        for number, (stage, found) in enumerate(stages.items()):
            y, x = place + 0.38 * (number - (len(stages) - 1) / 2), shown(scale, found.score)
            colour, is_default = _COLOURS.get(stage, COLOURS[0]), stage == "at defaults"
            ends = [shown(scale, end) for end in found.interval or (found.score,)]
            axes.plot(ends, [y] * len(ends), color=colour, lw=1.6, solid_capstyle="butt")
            face = "white" if is_default else colour
            (legend[stage],) = axes.plot(x, y, "o", color=colour, mfc=face, ms=6.5, mew=1.4)
            text, beside = scale.format(scale.value(found.score)), axes.get_yaxis_transform()
            ink = "#555555" if is_default else colour
            axes.text(1.02, y, text, transform=beside, va="center", color=ink)
    axes.set_yticks(range(len(rows)), [label(name) for name in rows], color=INK)
    axes.set(ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(axis_label(scale, label(metric_name(unseen.dataset))))
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    add_legend(figure, legend)
    return figure
