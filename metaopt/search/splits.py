"""Which units a trial trains on, and which it is scored on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metaopt.digests import digest
from metaopt.errors import UserError
from metaopt.tasks import Task, Units


@dataclass(frozen=True, repr=False)
class Split:
    train: Units
    test: Units
    scheme: str = "holdout"  # "train", "folds" or "dev" where it is part of that scheme
    scheme_size: int = 1

    @cached_property
    def digest(self) -> str:
        return digest(self.train, self.test, self.scheme)

    def __repr__(self) -> str:
        return f"<Split: {len(self.train)} to train on, {len(self.test)} to score>"


@dataclass(frozen=True)
class Splits:
    """The splits of one search. They follow from the seed alone, whatever learner or strategy."""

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
                f"{self.fold_count} folds need as many training documents, and there are "
                f"{len(self.task.training)}. Ask for fewer folds, or give a dev set."
            )
        count = self.fold_count
        splits = (self._without(self._shuffled[fold::count]) for fold in range(count))
        return tuple(replace(split, scheme="folds", scheme_size=count) for split in splits)

    def holdout(self, share: float) -> Split:
        total = len(self.task.training)
        if not 0 < share < 1 or total < 2:
            raise UserError(
                f"cannot hold out a share of {share} of {total} training document(s). Give a "
                "share between 0 and 1, and at least two documents."
            )
        return self._without(self._shuffled[: min(max(round(share * total), 1), total - 1)])

    @cached_property
    def _shuffled(self) -> list[int]:
        rng = np.random.default_rng([self.seed, *b"splits"])  # apart from the strategy's stream
        return [int(unit) for unit in rng.permutation(self.task.training)]

    def _without(self, test: Iterable[int]) -> Split:
        held_out = set(test)
        train = tuple(unit for unit in self.task.training if unit not in held_out)
        return Split(train, tuple(sorted(held_out)))
