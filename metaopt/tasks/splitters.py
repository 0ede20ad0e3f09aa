"""Folds that a scikit-learn splitter or a list of indices defines."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError

Indices = NDArray[np.intp]


class _HasSplit(Protocol):
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[Any, Any]]: ...


Splitter = _HasSplit | Iterable[tuple[Any, Any]]


@dataclass(frozen=True)
class GivenFolds:
    name: str
    sides: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]  # the units to train on and score

    @classmethod
    def of(cls, name: str, splits: list[tuple[Indices, Indices]], units: Indices) -> "GivenFolds":
        """`units` has the unit of each index. A split that occurs twice is scored once."""

        def side(indices: Indices) -> tuple[int, ...]:
            return tuple(np.unique(units[indices]).tolist())

        return cls(name, tuple(dict.fromkeys((side(train), side(test)) for train, test in splits)))


def is_splitter(folds: object) -> bool:
    is_refused = isinstance(folds, str | bytes | type)
    return not is_refused and (hasattr(folds, "split") or isinstance(folds, Iterable))


def is_positional(splitter: Splitter) -> bool:
    """Whether it lists positions, as `PredefinedSplit` does, instead of computing them."""
    return not hasattr(splitter, "split") or hasattr(splitter, "test_fold")


def splitter_name(splitter: Splitter) -> str:
    return type(splitter).__name__ if hasattr(splitter, "split") else "the list of folds"


def split_indices(
    splitter: Any, X: Any, y: Any, groups: Any, noun: str
) -> list[tuple[Indices, Indices]]:
    """Return the positions on each side of each split. `noun` says what they are positions of."""
    name, positions = splitter_name(splitter), np.arange(len(X))
    if getattr(splitter, "random_state", 0) is None:  # or else no search could be resumed
        splitter = copy.copy(splitter)
        splitter.random_state = 0
    if len(getattr(splitter, "test_fold", X)) != len(X):
        raise UserError(f"{name} has {len(splitter.test_fold)} entries for {len(X)} {noun}s.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            given = splitter.split(X, y, groups) if hasattr(splitter, "split") else splitter
            splits = [(positions[list(train)], positions[list(test)]) for train, test in given]
    except (TypeError, ValueError, IndexError) as error:
        hint = " Give the table its groups." if groups is None and "groups" in str(error) else ""
        raise UserError(f"{name} cannot divide the {len(X)} {noun}s: {error}{hint}") from error
    if not splits:
        raise UserError(f"{name} has no split. A generator can be used only once.")
    for number, (train, test) in enumerate(splits):
        if not (len(train) and len(test)) or np.bincount(np.r_[train, test]).max() > 1:
            raise UserError(
                f"split {number} of {name} has an empty side, or a {noun} twice. Train on some "
                f"{noun}s and score others."
            )
    return splits


def units_within(splits: Sequence[tuple[Indices, Indices]], units: Indices) -> Indices:
    """Divide each row's unit until all rows of a unit are on the same side of every split."""
    for train, test in splits:
        sides = np.zeros_like(units)
        sides[train], sides[test] = 1, 2
        units = np.unique(3 * units + sides, return_inverse=True)[1]
    return units
