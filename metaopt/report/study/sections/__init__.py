"""The sections of the report, in order.

To add a section, write a function in this package that yields `blocks`, and list it in `SECTIONS`.
A section that yields nothing is left out. If it yields only one note, such as which strategy it
needs, that note is moved to the section "Missing from this report".
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from metaopt._utils.progress import track
from metaopt.report.study.blocks import Block, Note
from metaopt.report.study.model import Dataset, Study
from metaopt.report.study.sections import answer, curves, fronts, scores, skew, spread, winners

Parts = dict[str | None, list[Block]]  # by data set; None for blocks that cover all data sets
Builder = Callable[[Study], Parts]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Parts


def _per_dataset(build: Callable[[Dataset], Iterable[Block]]) -> Builder:
    return lambda study: {dataset.name: list(build(dataset)) for dataset in study.datasets}


def _across_datasets(build: Callable[[Sequence[Dataset]], Iterable[Block]]) -> Builder:
    return lambda study: {None: list(build(study.datasets))}


SECTIONS: dict[str, Builder] = {
    "Overview": _across_datasets(answer.overview),
    "The answer": _per_dataset(answer.answer),
    "Scores": _per_dataset(scores.scores),
    "Significance": _per_dataset(scores.significance),
    "The combined resolver": lambda study: {None: list(scores.combined(study))},
    "Trade-offs": _per_dataset(fronts.fronts),
    "Spread within a learner": _across_datasets(spread.spread),
    "Sources of variance": _per_dataset(spread.variance_sources),
    "Best so far": _per_dataset(curves.best_so_far),
    "Fitness by generation": _per_dataset(curves.generations),
    "Down-sampling": _per_dataset(skew.downsampling),
    "Loss ratio": _across_datasets(skew.loss_ratio),
    "Feature selection": _per_dataset(winners.feature_selection),
    "Surviving features": _per_dataset(winners.kept_features),
    "Rules and trees": _per_dataset(winners.winners),
}


def build_sections(study: Study) -> Iterator[Section]:
    missing: list[Block] = []
    for title, build in track(SECTIONS.items(), "Report", unit="section"):
        parts = build(study)
        blocks = [block for own in parts.values() for block in own]
        if all(isinstance(block, Note) for block in blocks) and len(set(blocks)) == 1:
            missing.append(blocks[0])
        elif blocks:
            yield Section(title, parts)
    if missing:
        yield Section("Missing from this report", {None: missing})
    setup: list[Block] = [*map(winners.problem, study.datasets), winners.settings(study.results)]
    yield Section("Set-up", {None: setup})
