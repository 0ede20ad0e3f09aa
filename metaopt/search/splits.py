"""Splits of the training data into units to train on and units to score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.tasks import Task, Units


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

    task: Task
    fold_count: int
    seed: int

    @cached_property
    def training(self) -> tuple[Split]:
        return (Split(self.task.training, self.task.training, "train"),)

    @cached_property
    def can_validate(self) -> bool:
        return bool(self.task.dev) or len(self.task.training) >= self.fold_count

    @cached_property
    def folds(self) -> tuple[Split, ...]:
        if self.task.dev:
            return (Split(self.task.training, self.task.dev, "dev"),)
        if not self.can_validate:
            raise UserError(
                f"{self.fold_count} folds need as many training {self.task.unit_name}s, and there "
                f"are {len(self.task.training)}. Ask for fewer folds, or give a dev set."
            )
        self.task.check_folds(self.held_out)
        splits = map(self._without, self.held_out)
        return tuple(replace(s, scheme="folds", scheme_size=self.fold_count) for s in splits)

    @cached_property
    def held_out(self) -> list[Units]:
        """The units of each fold of the training data."""
        return [tuple(self._shuffled[fold :: self.fold_count]) for fold in range(self.fold_count)]

    def holdout(self, share: float) -> Split:
        total = len(self.task.training)
        if not 0 < share < 1 or total < 2:
            raise UserError(
                f"cannot hold out a share of {share} of {total} training {self.task.unit_name}(s). "
                "Give a share between 0 and 1, and at least two of them."
            )
        size = min(max(round(share * total), 1), total - 1)
        if self.task.strata is None:
            return self._without(self._shuffled[:size])
        return self._without(self._shuffled[(2 * i + 1) * total // (2 * size)] for i in range(size))

    @cached_property
    def _shuffled(self) -> list[int]:
        rng = np.random.default_rng([self.seed, *b"splits"])  # independent of the strategy's stream
        units = rng.permutation(self.task.training)
        if self.task.strata is not None:  # sort by stratum, so each fold gets its share
            units = units[np.argsort(self.task.strata[units], kind="stable")]
        return [int(unit) for unit in units]

    def _without(self, test: Iterable[int]) -> Split:
        held_out = set(test)
        train = tuple(unit for unit in self.task.training if unit not in held_out)
        return Split(train, tuple(sorted(held_out)))
