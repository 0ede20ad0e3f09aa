"""What a metric is given: a key and a response, their mentions already matched."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from metaopt._utils.arrays import freeze_arrays
from metaopt.errors import UserError
from metaopt.metrics.decisions import Decisions, counted_on
from metaopt.metrics.overlap import Integers, Overlap

Chains = list[frozenset[int]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """One entry for each mention of either side. Two matched mentions are one entry."""

    key: Integers | None  # the entry's chain, or -1 where this side lacks it; None if no clusters
    response: Integers | None
    groups: Integers  # the entry's document; no chain is in two
    n_groups: int
    decisions: Decisions | None = None
    is_one_document: bool = False  # the groups are only parts of it, cut for counting

    def __post_init__(self) -> None:
        freeze_arrays(self)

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
            return counted_on(ids, [len(each) for each in ids]) if ids else None

        decisions = [part.decisions for part in parts if part.decisions is not None]
        return cls(
            chains([part.key for part in parts]),
            chains([part.response for part in parts]),
            counted_on([part.groups for part in parts], [part.n_groups for part in parts]),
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


def _renumbered(clusters: ArrayLike) -> Integers:
    ids = np.asarray(clusters)
    return np.where(ids < 0, -1, np.unique(ids, return_inverse=True)[1])


def _as_sets(chains: Integers) -> Chains:
    members = defaultdict(list)
    for entry, chain in enumerate(chains.tolist()):
        if chain >= 0:
            members[chain].append(entry)
    return [frozenset(entries) for entries in members.values()]
