"""Sections on down-sampling and the loss ratio (figure 3 and table 2 of Hoste and Daelemans)."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from metaopt.metrics.scale import SHARE
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Number,
    Picture,
    Table,
    averaging_note,
    axis_label,
    score,
    shown,
)
from metaopt.report.study.drawing import add_legend, label, line_style, panels
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset, System


def downsampling(dataset: Dataset) -> Iterator[Block]:
    if systems := dataset.systems_with_table("downsampling", "negatives", "score"):
        caption = (
            f"Scores on {DATA_NAMES[dataset.validation]} as negative training rows are dropped. "
            f"The scored rows keep their class distribution.{averaging_note(dataset)}"
        )
        yield Picture("downsampling", caption, partial(_draw_downsampling, dataset, systems))


def _draw_downsampling(dataset: Dataset, systems: Sequence[System]) -> Figure:
    figure, grid = panels(len(systems))
    legend: dict[str, Artist] = {}
    measures = ("score", "recall", "precision") if dataset.scale.unit else ("score",)
    for axes, system in zip(grid, systems, strict=True):
        rows = _mean_rows(system, "downsampling", "negatives")
        kept = [100 * row["negatives"] for row in rows]
        for number, measure in enumerate(measures):
            if all(measure in row for row in rows):
                y = [shown(SHARE if number else dataset.scale, row[measure]) for row in rows]
                style: dict[str, Any] = line_style(number) | {
                    "marker": ".",
                    "linewidth": 1 if number else 2,
                }
                (legend[measure],) = axes.plot(kept, y, **style)
        axes.set(xlim=(104, 0), xlabel="Negatives kept (%)", title=label(system.title))
    add_legend(figure, legend)
    figure.supylabel(axis_label(dataset.scale, f"On {dataset.validation}"), fontsize="medium")
    return figure


def loss_ratio(datasets: Sequence[Dataset]) -> Iterator[Block]:
    rows = [
        _extremes(dataset, system)
        for dataset in datasets
        for system in dataset.systems_with_table("loss_ratio", "loss_ratio", "score")
    ]
    if not rows:
        return
    first = datasets[0]
    caption = (
        f"The best (High) and worst (Low) score on {DATA_NAMES[first.validation]} as the loss "
        "ratio falls from 1, and the test score of the sweep's winner."
    )
    if len(first.repetitions) > 1:
        caption += " High and low are those of the mean curve, and each sweep has its own winner."
    yield Table("loss-ratio", caption + averaging_note(first), rows)


def _extremes(dataset: Dataset, system: System) -> dict[str, Cell]:
    rows = _mean_rows(system, "loss_ratio", "loss_ratio")
    scores = {round(row["loss_ratio"], 6): row["score"] for row in rows}
    high, low = max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__)
    return {
        "Data set": dataset.name,
        "Learner": system.learner,
        "Strategy": system.strategy,
        "At ratio 1": score(dataset.scale, scores.get(1.0)),
        "High": score(dataset.scale, scores[high], is_optimistic=True),
        "Ratio of high": Number(high, f"{high:g}"),
        "Low": score(dataset.scale, scores[low]),
        "Ratio of low": Number(low, f"{low:g}"),
        "Test": score(dataset.scale, Unseen(dataset).test_score(system)),
    }


def _mean_rows(system: System, table: str, setting: str) -> list[dict[str, float]]:
    """Average the rows over repetitions, for the settings that all of them tried.

    The share that balances the classes differs between outer folds, and counts as one setting.
    """
    repetitions = [
        {row[setting] if round(row[setting], 2) == row[setting] else None: row for row in rows}
        for rows in (search.tables[table] for search in system.searches)
    ]
    return [
        {column: fmean(each[key][column] for each in repetitions) for column in row}
        for key, row in repetitions[0].items()
        if all(key in each for each in repetitions)
    ]
