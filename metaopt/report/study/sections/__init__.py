"""The sections of the report, in order.

To add a section, write a function in this package that yields `blocks`, and list it in `SECTIONS`,
wrapped in `_per_dataset` or `_across_datasets`.

A section that yields nothing is left out. With several data sets, all that concerns a single one
is folded under its name.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from metaopt._utils.progress import track
from metaopt.report.study.blocks import Answer, Block, Picture
from metaopt.report.study.sections import (
    answer,
    curves,
    datasets,
    fronts,
    importance,
    methods,
    model,
    overtuning,
    scores,
    skew,
    spread,
    winners,
)
from metaopt.results.study import Dataset, Study

Parts = dict[str | None, list[Block]]  # by data set; None for blocks that cover all data sets
Builder = Callable[[Study], Parts]

MOST_DRAWN = 4  # data sets; more would take seconds for figures that nobody unfolds


@dataclass(frozen=True)
class Section:
    title: str
    parts: Parts
    is_folded: bool = False
    sections: Sequence["Section"] = ()


def _per_dataset(build: Callable[[Dataset], Iterable[Block]]) -> Builder:
    return lambda study: {dataset.name: list(build(dataset)) for dataset in study.datasets}


def _across_datasets(build: Callable[[Sequence[Dataset]], Iterable[Block]]) -> Builder:
    return lambda study: {None: list(build(study.datasets))}


def _opening(study: Study) -> Parts:
    parts = _per_dataset(answer.answer)(study)
    return parts | {None: list(datasets.answer(study.datasets))} if len(parts) > 1 else parts


SECTIONS: dict[str, Builder] = {
    "The answer": _opening,
    "Ranks": _across_datasets(datasets.ranks),
    "The standard table": _per_dataset(scores.standard),
    "Significance": _per_dataset(scores.significance),
    "Errors": _per_dataset(model.errors),
    "Probabilities": _per_dataset(model.probabilities),
    "What mattered": _per_dataset(importance.features),
    "Scores": _per_dataset(scores.scores),
    "The combined resolver": lambda study: {None: list(scores.combined(study))},
    "Validation against unseen data": _across_datasets(overtuning.overtuning),
    "Trade-offs": _per_dataset(fronts.fronts),
    "Methods": _across_datasets(methods.methods),
    "Settings that mattered": _per_dataset(importance.settings),
    "Spread within a learner": _per_dataset(spread.spread),
    "Sources of variance": _per_dataset(spread.variance_sources),
    "Best so far": _per_dataset(curves.best_so_far),
    "Fitness by generation": _per_dataset(curves.generations),
    "Down-sampling": _per_dataset(skew.downsampling),
    "Loss ratio": _across_datasets(skew.loss_ratio),
    "Feature selection": _per_dataset(winners.feature_selection),
    "Surviving features": _per_dataset(winners.kept_features),
    "Models": _per_dataset(winners.winners),
}


def build_sections(study: Study) -> Iterator[Section]:
    folded: dict[str | None, list[Section]] = {each.name: [] for each in study.datasets}
    for title, build in track(SECTIONS.items(), "Report", unit="section"):
        for name, blocks in build(study).items():
            if name is not None and len(folded) > 1:
                own = blocks if len(folded) <= MOST_DRAWN else list(_undrawn(blocks))
                folded[name] += [Section(title, {name: own})] if own else []
            elif blocks:
                yield Section(title, {name: blocks})
    if len(folded) > 1:
        each = [Section(_summary(name, own), {}, True, own) for name, own in folded.items()]
        yield Section("Each data set", {}, sections=each)
    yield Section("Set-up", {None: [winners.problem(study.datasets), winners.settings(study)]})


def headline(study: Study) -> str:
    """The first line of the report."""
    first, *others = study.datasets
    blocks = datasets.answer(study.datasets) if others else answer.answer(first)
    return next(block.headline for block in blocks if isinstance(block, Answer))


def _undrawn(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if not isinstance(block, Picture):
            yield replace(block, picture=None) if isinstance(block, Answer) else block


def _summary(name: str | None, sections: Sequence[Section]) -> str:
    blocks = (block for section in sections for block in section.parts[name])
    return f"{name} · {next(block.headline for block in blocks if isinstance(block, Answer))}"
