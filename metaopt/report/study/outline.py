"""The sections in their order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from metaopt._utils.progress import track
from metaopt.report.study.blocks import Block, Gap
from metaopt.report.study.model import Dataset, Study
from metaopt.report.study.sections import curves, scores, skew, winners
from metaopt.report.study.sections.answer import answer, overview
from metaopt.report.study.sections.scores import combined
from metaopt.report.study.sections.spread import sources, spread

Parts = dict[str | None, list[Block]]  # by data set; None for what holds of all


@dataclass(frozen=True)
class Section:
    title: str
    parts: Parts


def outline(study: Study) -> Iterator[Section]:
    """A section with nothing to show gives way to a sentence near the end."""

    def each(build: Callable[[Dataset], Iterable[Block]]) -> Callable[[], Parts]:
        return lambda: {dataset.name: list(build(dataset)) for dataset in study.datasets}

    def together(build: Callable[[Sequence[Dataset]], Iterable[Block]]) -> Callable[[], Parts]:
        return lambda: {None: list(build(study.datasets))}

    builders: dict[str, Callable[[], Parts]] = {
        "Overview": together(overview),
        "The answer": each(answer),
        "Scores": each(scores.scores),
        "Significance": each(scores.tests),
        "The combined resolver": lambda: {None: list(combined(study))},
        "Spread within a learner": together(spread),
        "Sources of variance": each(sources),
        "Best so far": each(curves.best_so_far),
        "Fitness by generation": each(curves.generations),
        "Down-sampling": each(skew.downsampling),
        "Loss ratio": together(skew.loss_ratio),
        "Feature selection": each(winners.selection),
        "Surviving features": each(winners.survival),
        "Rules and trees": each(winners.winners),
    }
    gaps: list[Block] = []
    for title, build in track(builders.items(), "Report", unit="section"):
        parts = build()
        blocks = [block for own in parts.values() for block in own]
        if all(isinstance(block, Gap) for block in blocks) and len(set(blocks)) == 1:
            gaps.append(blocks[0])
        elif blocks:
            yield Section(title, parts)
    if gaps:
        yield Section("What this experiment cannot say", {None: gaps})
    setup: list[Block] = [*map(winners.problem, study.datasets), winners.settings(study.results)]
    yield Section("Set-up", {None: setup})
