"""The front of a search with several objectives: its entries, its table and its figure."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from statistics import median
from typing import TYPE_CHECKING, Any

from metaopt.metrics import Scale
from metaopt.report.files import Files, csv_file
from metaopt.search import Result
from metaopt.search.trial import FEATURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scores = Mapping[str, float]  # values, by objective
Scales = Mapping[str, Scale]

_MAX_PANELS = 3


def front_entries(result: Result) -> list[dict[str, Any]]:
    """The front as it is stored in JSON. It is empty for a single objective."""
    numbers = {trial.digest: number for number, trial in enumerate(result.trials)}
    return [
        {
            "trial": numbers[trial.digest],
            "scored_on": trial.scored_on,
            "scores": dict(trial.scores),
            "values": dict(trial.candidate.values),
            "steps": [repr(step) for step in trial.candidate.steps],
        }
        for trial in (result.front if len(result.best.scores) > 1 else ())
    ]


def front_files(result: Result) -> Files:
    if not (entries := front_entries(result)):
        return {}
    rows = [
        {
            "trial": each["trial"],
            "scored_on": each["scored_on"],
            **each["scores"],
            "steps": " > ".join(each["steps"]),
            **each["values"],
        }
        for each in entries
    ]
    return {"tables/front.csv": csv_file(rows), "figures/front.png": _figure(result)}


def axis_pairs(scales: Scales) -> list[tuple[str, str]]:
    """The objectives on the y and the x axis of each panel."""
    return list(combinations(scales, 2))


def draw_front(
    axes: "Axes", front: Sequence[Scores], scales: Scales, y: str, x: str, **style: Any
) -> Any:
    """Mark the trials. With two objectives, steps bound the region that they dominate."""
    points = sorted(zip(_shown(front, scales, x), _shown(front, scales, y), strict=True))
    if len(front[0]) > 2:
        style["linestyle"] = "none"
    steps = "steps-post" if x == FEATURES or scales[x].is_lower_better else "steps-pre"
    (line,) = axes.plot(
        *zip(*points, strict=True), drawstyle=steps, marker="o", markersize=3.5, **style
    )
    axes.set_xlabel(_axis_label(scales, x), labelpad=2)
    axes.set_ylabel(_axis_label(scales, y))
    for axis, name in ((axes.xaxis, x), (axes.yaxis, y)):
        if name == FEATURES:
            axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return line


def _shown(trials: Sequence[Scores], scales: Scales, name: str) -> list[float]:
    return [each[name] * (1 if name == FEATURES else scales[name].factor) for each in trials]


def _axis_label(scales: Scales, name: str) -> str:
    return "Number of features" if name == FEATURES else scales[name].heading(name)


def _figure(result: Result) -> bytes:
    from metaopt.report import plotting

    best, front = result.best, [trial.scores for trial in result.front]
    trials = [trial.scores for trial in result.trials if trial.on == best.on and not trial.error]
    scales = dict(zip(best.scores, best.scales, strict=True))
    shown = partial(_shown, scales=scales)
    pairs = axis_pairs(scales)[:_MAX_PANELS]
    title = f"The front on {best.scored_on}: optimistic, since these scores chose its trials"
    others = "Trials (poor ones lie outside the axes)"
    with plotting.figure_style():
        figure, panels = plotting.new_figure(title, len(pairs))
        for axes, (y, x) in zip(panels, pairs, strict=True):
            points = shown(trials, name=x), shown(trials, name=y)
            axes.scatter(*points, s=9, color=plotting.GREY, alpha=0.5, lw=0, label=others)
            draw_front(axes, front, scales, y, x, color=plotting.COLOURS[0], label="Front")
            for name, set_limits in ((x, axes.set_xlim), (y, axes.set_ylim)):
                ends = [*shown(front, name=name), median(shown(trials, name=name))]
                if name != FEATURES and (margin := (max(ends) - min(ends)) / 10):
                    set_limits(min(ends) - margin, max(ends) + margin)
        plotting.add_legend(figure, panels[0])
        return plotting.as_png(figure)
