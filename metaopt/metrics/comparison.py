"""What a metric is given: a key and a response, their mentions already matched."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.errors import UserError
from metaopt.metrics.overlap import Integers, Overlap

Chains = list[frozenset[int]]


@dataclass(frozen=True, eq=False)
class Decisions:
    """The classifier's own decision on each row, before any clustering."""

    labels: NDArray[Any]  # bools, or classes as integers
    predicted: NDArray[Any]
    groups: Integers  # each row's document
    n_groups: int
    scores: NDArray[Any] | None = None  # of the positive class, or a column for each of `classes`
    classes: tuple[str, ...] = ()  # a table's, by name
    has_positive: bool = True  # class 1 is the one to find

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.predicted) == len(self.groups):
            raise ValueError("labels, predicted and groups must have one entry for each row")

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """The decisions on several sets of documents, as those on one."""
        classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        if len({part.classes[1:2] for part in parts if part.has_positive}) > 1:
            raise UserError('the folds differ in their positive class. Set positive = "...".')
        parts = [part._among(classes) for part in parts]
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            _counted_on([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            classes,
            all(part.has_positive for part in parts),
        )

    def _among(self, classes: tuple[str, ...]) -> "Decisions":
        """Each outer fold of a table numbers the classes that it has in its own way."""
        if classes == self.classes:
            return self
        places = np.array([classes.index(name) for name in self.classes])
        scores = None if self.scores is None else self.scores @ np.eye(len(classes))[places]
        labels, predicted = places[self.labels], places[self.predicted]
        return replace(self, labels=labels, predicted=predicted, scores=scores, classes=classes)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One entry for each mention of either side. Two matched mentions are one entry."""

    key: Integers | None  # the entry's chain, or -1 where this side lacks it; None if no clusters
    response: Integers | None
    groups: Integers  # the entry's document; no chain is in two
    n_groups: int
    decisions: Decisions | None = None
    is_one_document: bool = False  # the groups are only parts of it, cut for counting

    @classmethod
    def from_clusters(
        cls,
        key: ArrayLike,
        response: ArrayLike,
        groups: ArrayLike | None = None,
        n_groups: int | None = None,
    ) -> "Comparison":
        """Compare two clusterings of the same items. A negative id leaves an item out."""
        key_ids, response_ids = _renumbered(key), _renumbered(response)
        homes = np.zeros_like(key_ids) if groups is None else np.asarray(groups, np.intp)
        if not len(key_ids) == len(response_ids) == len(homes):
            raise ValueError("key, response and groups must have one entry for each item")
        if n_groups is None:
            n_groups = int(homes.max(initial=0)) + 1
        return cls(key_ids, response_ids, homes, n_groups)

    @classmethod
    def from_decisions(cls, decisions: Decisions) -> "Comparison":
        """The comparison of a task that has rows and no clusters."""
        return cls(None, None, np.empty(0, np.intp), decisions.n_groups, decisions)

    @classmethod
    def joined(cls, parts: Sequence["Comparison"]) -> "Comparison":
        """The comparisons of several sets of documents, as that of one."""

        def chains(sides: list[Integers | None]) -> Integers | None:
            ids = [_renumbered(side) for side in sides if side is not None]
            return _counted_on(ids, [len(each) for each in ids]) if ids else None

        decisions = [part.decisions for part in parts if part.decisions is not None]
        return cls(
            chains([part.key for part in parts]),
            chains([part.response for part in parts]),
            _counted_on([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            Decisions.joined(decisions) if len(decisions) == len(parts) else None,
            all(part.is_one_document for part in parts),
        )

    def with_decisions(self, decisions: Decisions) -> "Comparison":
        if decisions.n_groups != self.n_groups:
            raise ValueError(f"decisions on {decisions.n_groups} documents, not {self.n_groups}")
        return replace(self, decisions=decisions)

    @cached_property
    def overlap(self) -> Overlap:
        """The contingency table, computed once for all metrics."""
        return Overlap.of(*self._clusters(), self.groups, self.n_groups)

    def chains(self) -> tuple[Chains, Chains]:
        """The key's chains and the response's, as sets of entry numbers."""
        key, response = self._clusters()
        return _as_sets(key), _as_sets(response)

    def rows(self, metric: str) -> Decisions:
        if self.decisions is None:
            raise UserError(
                f"{metric!r} scores a classifier's row decisions, and chains alone hold none. "
                "For the links between all mentions of a chain, use 'blanc' or 'lea'."
            )
        return self.decisions

    def _clusters(self) -> tuple[Integers, Integers]:
        if self.key is None or self.response is None:
            raise UserError(
                "this metric scores clusters, and the task has only row decisions. "
                "Choose a metric of rows, such as 'accuracy' or 'fbeta'."
            )
        return self.key, self.response


def class_values(names: Sequence[str]) -> NDArray[Any]:
    """Classes as a user would write them in Python: truth values, whole numbers, or text."""
    if set(names) <= {"true", "false"}:
        return np.array([name == "true" for name in names])
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array([int(name) for name in names] if are_whole else names)


def _counted_on(ids: Sequence[Integers], sizes: Sequence[int]) -> Integers:
    """One array, in which each part's ids start where the earlier parts' end. -1 stays."""
    starts = np.cumsum([0, *sizes[:-1]])
    return np.concatenate([np.where(i < 0, -1, i + s) for i, s in zip(ids, starts, strict=True)])


def _renumbered(clusters: ArrayLike) -> Integers:
    ids = np.asarray(clusters)
    return np.where(ids < 0, -1, np.unique(ids, return_inverse=True)[1])


def _as_sets(chains: Integers) -> Chains:
    members = defaultdict(list)
    for entry, chain in enumerate(chains.tolist()):
        if chain >= 0:
            members[chain].append(entry)
    return [frozenset(entries) for entries in members.values()]
