"""The section that sets validation scores against unseen scores, to show overtuning."""

from collections.abc import Iterator, Sequence

from matplotlib.artist import Artist

from metaopt.report.plotting import GREY
from metaopt.report.study.blocks import Block, Cell, Table, difference, seeds_note
from metaopt.report.study.drawing import add_legend, line_style, narrow_figure, picture
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset, System

Point = tuple[float, float]  # validation and unseen score, in percent


def overtuning(datasets: Sequence[Dataset]) -> Iterator[Block]:
    """Scores on several data sets are not comparable, so their gains are drawn instead."""
    are_gains, source = len(datasets) > 1, Unseen(datasets[0]).source
    found = [
        (dataset, name, _point(dataset, dataset.defaults.get(name)), after)
        for dataset in datasets
        for name, system in dataset.optimised.items()
        if (after := _point(dataset, system))
    ]
    if not (found := [each for each in found if each[2] or not are_gains]):
        return
    learners = list(dict.fromkeys(name for _, name, _, _ in found))
    figure, (axes,) = narrow_figure(3.6)
    legend: dict[str, Artist] = {}
    for _, name, before, after in found:
        number = learners.index(name)
        style = {"color": line_style(number)["color"], "marker": "osD^vP"[number % 6], "ls": ""}
        if before and are_gains:
            after = after[0] - before[0], after[1] - before[1]
        elif before:
            axes.plot(*zip(before, after, strict=True), color=style["color"], lw=1)
            axes.plot(*before, mfc="white", **style)
        (legend[name],) = axes.plot(*after, **style)
    ends = (*axes.get_xlim(), *axes.get_ylim())
    margin = 0.03 * (max(ends) - min(ends))
    low, high = min(ends) - margin, max(ends) + margin
    axes.plot([low, high], [low, high], ":", color=GREY, zorder=0)
    what, unit = ("Gain", "points") if are_gains else ("Score", "%")
    axes.set(xlim=(low, high), ylim=(low, high), xlabel=f"{what} on validation ({unit})")
    axes.set_ylabel(f"{what} {source} ({unit})")
    axes.grid()
    add_legend(figure, legend)
    caption = (
        f"What optimisation gains on validation and {source}, for each learner and data set. A "
        "point below the diagonal gained less than validation promised, which is overtuning."
        if are_gains
        else f"Each learner's score on validation and {source}, at defaults (hollow) and optimised "
        "(filled). A line flatter than the diagonal is overtuning. If the defaults lie off the "
        "diagonal too, the two kinds of data, or the sizes of the training data, differ."
    )
    yield picture("overtuning", caption + seeds_note(datasets[0]), figure)
    if rows := [_row(d, name, before, after) for d, name, before, after in found if before]:
        caption = (
            f"What optimisation gains on validation and {source}, in points. Overtuning is the "
            "first minus the second."
        )
        yield Table("gains", caption + seeds_note(datasets[0]), rows)


def _point(dataset: Dataset, system: System | None) -> Point | None:
    seen = system.mean(dataset.validation) if system else None
    unseen = Unseen(dataset).estimate(system) if system else None
    return None if seen is None or unseen is None else (100 * seen, 100 * unseen.score)


def _row(dataset: Dataset, learner: str, before: Point, after: Point) -> dict[str, Cell]:
    seen, unseen = ((new - old) / 100 for old, new in zip(before, after, strict=True))
    return {
        "Data set": dataset.name,
        "Learner": learner,
        "Validation": difference(seen, is_optimistic=True),
        "Unseen" if Unseen(dataset).is_tested else "Expected": difference(unseen),
        "Overtuning": difference(seen - unseen),
    }
