"""The input of a metric: a key and a response whose mentions have been matched."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from metaopt._utils.arrays import freeze_arrays
from metaopt.errors import UserError
from metaopt.metrics.decisions import Decisions, concatenate_ids
from metaopt.metrics.mentions import MentionTable, joined_tables
from metaopt.metrics.overlap import Integers, Overlap

Chains = list[frozenset[int]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A key and a response, with one entry per mention. Two matched mentions share an entry.

    Parameters
    ----------
    key, response : ndarray of int, or None
        Each entry's chain on that side, or -1 if the side lacks it. None if the task has no chains.
    groups : ndarray of int
        Each entry's document. A chain cannot span documents.
    n_groups : int
        The number of documents.
    decisions : Decisions, optional
        The classifier's predictions, for classification metrics.
    is_one_document : bool, default False
        Whether the groups are parts of one document, so that BLANC counts pairs across them.
    mentions : MentionTable, optional
        Each entry's span and words. None if the task has no text.

    Examples
    --------
    >>> Comparison.from_clusters(key=[0, 0, 1], response=[0, 0, -1]).chains()
    ([frozenset({0, 1}), frozenset({2})], [frozenset({0, 1})])
    """

    key: Integers | None
    response: Integers | None
    groups: Integers
    n_groups: int
    decisions: Decisions | None = None
    is_one_document: bool = False
    mentions: MentionTable | None = None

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
        """Compare two clusterings of the same items.

        Parameters
        ----------
        key, response : array-like of int
            Each item's cluster. A negative id leaves the item out of that side.
        groups : array-like of int, optional
            Each item's document. By default, all items are in one.
        n_groups : int, optional
            The number of documents. By default, the highest group plus one.

        Returns
        -------
        Comparison
        """
        key_ids, response_ids = _renumbered(key), _renumbered(response)
        group_ids = np.zeros_like(key_ids) if groups is None else np.asarray(groups, np.intp)
        if not len(key_ids) == len(response_ids) == len(group_ids):
            raise ValueError("key, response and groups must have one entry for each item")
        if n_groups is None:
            n_groups = int(group_ids.max(initial=0)) + 1
        return cls(key_ids, response_ids, group_ids, n_groups)

    @classmethod
    def from_decisions(cls, decisions: Decisions) -> "Comparison":
        """Build the comparison for a classification task, which has no chains.

        Parameters
        ----------
        decisions : Decisions
            The true and predicted classes.

        Returns
        -------
        Comparison
        """
        return cls(None, None, np.empty(0, np.intp), decisions.n_groups, decisions)

    @classmethod
    def joined(cls, parts: Sequence["Comparison"]) -> "Comparison":
        """Concatenate comparisons, renumbering their chains and documents.

        Parameters
        ----------
        parts : sequence of Comparison
            Comparisons of different documents.

        Returns
        -------
        Comparison
        """

        def chains(sides: list[Integers | None]) -> Integers | None:
            ids = [_renumbered(side) for side in sides if side is not None]
            return concatenate_ids(ids, [len(each) for each in ids]) if ids else None

        decisions = [part.decisions for part in parts if part.decisions is not None]
        mentions = [part.mentions for part in parts if part.mentions is not None]
        return cls(
            chains([part.key for part in parts]),
            chains([part.response for part in parts]),
            concatenate_ids([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            Decisions.joined(decisions) if len(decisions) == len(parts) else None,
            all(part.is_one_document for part in parts),
            joined_tables(mentions) if len(mentions) == len(parts) else None,
        )

    def with_decisions(self, decisions: Decisions) -> "Comparison":
        """Copy the comparison with a classifier's predictions added.

        Parameters
        ----------
        decisions : Decisions
            Predictions on the same documents.

        Returns
        -------
        Comparison
        """
        if decisions.n_groups != self.n_groups:
            raise ValueError(f"decisions on {decisions.n_groups} documents, not {self.n_groups}")
        return replace(self, decisions=decisions)

    @cached_property
    def overlap(self) -> Overlap:
        """The contingency table of key and response chains, computed once for all metrics."""
        return Overlap.of(*self.clusters(), self.groups, self.n_groups)

    def chains(self) -> tuple[Chains, Chains]:
        """List the chains of both sides.

        Returns
        -------
        key, response : list of frozenset of int
            Each chain as a set of entry numbers.
        """
        key, response = self.clusters()
        return _as_sets(key), _as_sets(response)

    def rows(self, metric: str) -> Decisions:
        """Return `decisions`, or raise `UserError` if there are none.

        Parameters
        ----------
        metric : str
            The name of the calling metric, for the error message.

        Returns
        -------
        Decisions
        """
        if self.decisions is None:
            raise UserError(
                f"{metric!r} scores a classifier's row decisions, and chains alone hold none. "
                "For the links between all mentions of a chain, use 'blanc' or 'lea'."
            )
        return self.decisions

    def classes_for(self, metric: str) -> Decisions:
        """Return `decisions`, or raise `UserError` unless they are classes.

        Parameters
        ----------
        metric : str
            The name of the calling metric, for the error message.

        Returns
        -------
        Decisions
        """
        if (rows := self.rows(metric)).are_numbers:
            raise UserError(
                f"{metric!r} scores classes, and the label holds numbers. Choose a metric such as "
                "'rmse' or 'mae', or set target = \"classes\"."
            )
        return rows

    def mentions_for(self, metric: str) -> MentionTable:
        """Return `mentions`, or raise `UserError` if the task has no text.

        Parameters
        ----------
        metric : str
            The name of the calling metric, for the error message.

        Returns
        -------
        MentionTable
        """
        if self.mentions is None:
            raise UserError(
                f"{metric!r} reads the words of mentions, and only coreference has those. "
                "Choose another metric, such as 'b3' for own pairs or 'fbeta' for a table."
            )
        return self.mentions

    def clusters(self) -> tuple[Integers, Integers]:
        """Return `key` and `response`, or raise `UserError` if the task has no chains.

        Returns
        -------
        key, response : ndarray of int
        """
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
