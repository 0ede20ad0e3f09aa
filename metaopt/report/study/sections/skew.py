"""Sections on down-sampling and the loss ratio (figure 3 and table 2 of Hoste and Daelemans)."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from matplotlib.artist import Artist

from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Note,
    Number,
    Table,
    averaging_note,
    score,
)
from metaopt.report.study.drawing import add_legend, label, line_style, panels, picture
from metaopt.report.study.paired import TestSetResults
from metaopt.results.study import Dataset, System


def downsampling(dataset: Dataset) -> Iterator[Block]:
    systems = dataset.systems_with_table("downsampling", "negatives", "score")
    if not systems:
        yield Note("Down-sampling curves need the strategy downsample.")
        return
    figure, grid = panels(len(systems))
    legend: dict[str, Artist] = {}
    for axes, system in zip(grid, systems, strict=True):
        rows = _mean_rows(system, "downsampling", "negatives")
        kept = [100 * row["negatives"] for row in rows]
        for number, measure in enumerate(("score", "recall", "precision")):
            if all(measure in row for row in rows):
                style: dict[str, Any] = line_style(number) | {
                    "marker": ".",
                    "linewidth": 1 if number else 2,
                }
                (legend[measure],) = axes.plot(kept, [100 * row[measure] for row in rows], **style)
        axes.set(xlim=(104, 0), xlabel="Negatives kept (%)", title=label(system.title))
    add_legend(figure, legend)
    figure.supylabel(f"On {dataset.validation} (%)", fontsize="medium")
    caption = (
        f"Scores on {DATA_NAMES[dataset.validation]} as negative training rows are dropped. The "
        "scored rows keep their class distribution."
    )
    yield picture("downsampling", caption + averaging_note(dataset), figure)


def loss_ratio(datasets: Sequence[Dataset]) -> Iterator[Block]:
    rows = [
        _extremes(dataset, system)
        for dataset in datasets
        for system in dataset.systems_with_table("loss_ratio", "loss_ratio", "score")
    ]
    if not rows:
        yield Note("The loss-ratio table needs the strategy loss-ratio, with the learner ripper.")
        return
    first = datasets[0]
    caption = (
        f"The highest and lowest score on {DATA_NAMES[first.validation]} as the loss ratio falls "
        "from 1, and the test score of the sweep's winner."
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
        "At ratio 1": score(scores.get(1.0)),
        "High": score(scores[high], is_optimistic=True),
        "Ratio of high": Number(high, f"{high:g}"),
        "Low": score(scores[low]),
        "Ratio of low": Number(low, f"{low:g}"),
        "Test": score(TestSetResults(dataset).score(system)),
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
