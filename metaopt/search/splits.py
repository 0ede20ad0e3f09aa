"""Splits of the training data into units to train on and units to score."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.tasks import TrainingData, Units
from metaopt.tasks.splitters import GivenFolds


@dataclass(frozen=True, repr=False)
class Split:
    """The units (documents, or blocks of rows) that one fit trains on and is scored on.

    Parameters
    ----------
    train, test : tuple of int
        Sorted unit numbers. They must not overlap, unless `scheme` is "train".
    scheme : str
        "train", "folds" or "dev" if the split is part of that scheme, and otherwise "holdout".
    scheme_size : int
        The number of splits in that scheme.
    """

    train: Units
    test: Units
    scheme: str = "holdout"
    scheme_size: int = 1

    def __post_init__(self) -> None:
        if self.scheme != "train" and not set(self.train).isdisjoint(self.test):
            raise UserError(
                f"a {self.scheme} split scores data that it trains on. Keep the two apart, or "
                'write Split(units, units, "train") for a training score.'
            )

    @cached_property
    def digest(self) -> str:
        return digest(self.train, self.test, self.scheme)

    def __hash__(self) -> int:
        return hash(self.digest)  # which is cached, whereas a tuple is hashed anew each time

    def __repr__(self) -> str:
        return f"<Split: {len(self.train)} to train on, {len(self.test)} to score>"


@dataclass(frozen=True)
class Splits:
    """The splits of one search. They depend on the seed, not on the learner or strategy."""

    task: TrainingData
    fold_count: int
    seed: int
    repeats: int = 1
    given: GivenFolds | None = None
    scores_one: bool = False  # of the folds: the last given one, or the first of each repeat

    @cached_property
    def training(self) -> tuple[Split]:
        return (Split(self.task.training, self.task.training, "train"),)

    @cached_property
    def can_validate(self) -> bool:
        return bool(self.task.dev or self.given) or len(self.task.training) >= self.fold_count

    @cached_property
    def folds(self) -> tuple[Split, ...]:
        if self.task.dev:
            return (Split(self.task.training, self.task.dev, "dev"),)
        if self.given:
            used = self.given.sides[-1:] if self.scores_one else self.given.sides
            return tuple(Split(*sides, "folds", len(used)) for sides in used)
        if not self.can_validate:
            raise UserError(
                f"{self.fold_count} folds need as many training {self.task.unit_name}s, and there "
                f"are {len(self.task.training)}. Ask for fewer folds, or give a dev set."
            )
        self.task.check_folds(self.held_out)
        count = 1 if self.scores_one else None
        parts = [part for repeat in range(self.repeats) for part in self._parts(repeat)[:count]]
        splits = map(self._without, parts)
        return tuple(replace(split, scheme="folds", scheme_size=len(parts)) for split in splits)

    @cached_property
    def held_out(self) -> list[Units]:
        """The units of each fold of the training data, in the first repeat."""
        return self._parts(0)

    def holdout(self, share: float) -> Split:
        total = len(self.task.training)
        if not 0 < share < 1 or total < 2:
            raise UserError(
                f"cannot hold out a share of {share} of {total} training {self.task.unit_name}(s). "
                "Give a share between 0 and 1, and at least two of them."
            )
        if self.given:  # random units could train on the future of a time series
            return Split(*self.given.sides[-1])
        size = min(max(round(share * total), 1), total - 1)
        return self._without(self._sample(self._shuffled(), size))

    @property
    def are_random(self) -> bool:
        """Whether the validation data is a random division into folds."""
        return self.can_validate and not (self.task.dev or self.given)

    def with_another_repeat(self, on: tuple[Split, ...]) -> tuple[Split, ...] | None:
        """`on` and fresh folds, if `on` is this search's own random folds."""
        if not self.are_random or on != self.folds:
            return None
        return replace(self, repeats=self.repeats + 1).folds

    def first_look(self, share: float) -> Split:
        """The first fold, with only `share` of the units on each side."""
        if not 0 < share <= 1:
            raise UserError(f"a first look takes a share above 0 and at most 1, not {share}.")
        fold = self.folds[0]

        def reduced(side: Units, least: int) -> Units:
            members = set(side)
            units = [unit for unit in self._shuffled() if unit in members] or list(side)
            size = max(math.ceil(share * len(units)), min(least, len(units)))
            return tuple(sorted(self._sample(units, size)))

        # A task may itself cross-validate on the training units.
        return Split(reduced(fold.train, 2), reduced(fold.test, 1))

    def _parts(self, repeat: int) -> list[Units]:
        units = self._shuffled(repeat)
        return [tuple(units[fold :: self.fold_count]) for fold in range(self.fold_count)]

    def _sample(self, shuffled: list[int], size: int) -> list[int]:
        if self.task.strata is None:
            return shuffled[:size]
        return [shuffled[(2 * i + 1) * len(shuffled) // (2 * size)] for i in range(size)]

    def _shuffled(self, repeat: int = 0) -> list[int]:
        stream = [self.seed, *b"splits", *([repeat] if repeat else [])]  # not the strategy's
        units = np.random.default_rng(stream).permutation(self.task.training)
        if self.task.strata is not None:  # sort by stratum, so each fold gets its share
            units = units[np.argsort(self.task.strata[units], kind="stable")]
        return [int(unit) for unit in units]

    def _without(self, test: Iterable[int]) -> Split:
        held_out = set(test)
        train = tuple(unit for unit in self.task.training if unit not in held_out)
        return Split(train, tuple(sorted(held_out)))


def disjoint_runs(on: Sequence[Split]) -> list[range]:
    """Divide splits into runs that score no unit twice, such as the repeats of folds."""
    starts, scored = [0], set[int]()
    for place, split in enumerate(on):
        if not scored.isdisjoint(split.test):
            starts.append(place)
            scored.clear()
        scored.update(split.test)
    return [range(*ends) for ends in zip(starts, [*starts[1:], len(on)], strict=True)]
