"""Validation's winner against its rivals, at defaults and after optimisation."""

from collections.abc import Iterator
from typing import NamedTuple

from metaopt.report.study.model import Dataset, System


class Contest(NamedTuple):
    stage: str
    winner: System
    rivals: dict[str, System]  # by their names in a sentence, the runner-up first


def contests(dataset: Dataset) -> Iterator[Contest]:
    """A lone learner's rival is its own default."""
    ranking = [system for system, _ in dataset.ranked(dataset.defaults.values())]
    if len(ranking) > 1:
        yield _among("At defaults", ranking)
    ranking = [system for system, _ in dataset.ranked(dataset.optimised.values())]
    if len(ranking) > 1:
        yield _among("After optimisation", ranking)
    elif ranking and (default := dataset.defaults.get(ranking[0].learner)):
        same = (system for system in dataset.systems if system.searches == ranking[0].searches)
        yield Contest("After optimisation", next(same, ranking[0]), {"its defaults": default})


def _among(stage: str, ranking: list[System]) -> Contest:
    return Contest(stage, ranking[0], {rival.learner: rival for rival in ranking[1:]})
