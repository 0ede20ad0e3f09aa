"""The base class for rows that are pairs of items and are decoded into clusters."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from metaopt.space import Outcome, Values
from metaopt.tasks import linking
from metaopt.tasks.linking import Constraints, Items
from metaopt.tasks.task import Mask, Rows, Scores


class PairRows(Rows):
    """Pairs sorted by anaphor, then by antecedent. Items are numbered from 0 across all units."""

    anaphor: Items
    antecedent: Items
    n_items: int
    constraints: Constraints | None = None

    @abstractmethod
    def chains(self, scores: Scores, values: Values) -> Items:
        """Return each item's predicted chain, or -1 if the response omits the item."""

    def decode(self, scores: Scores, values: Values) -> tuple[Mask, Items]:
        """Return the linked rows and each item's cluster."""
        known = self.constraints, lambda: self._by_item
        linked = linking.links(scores, self.anaphor, self.antecedent, values, *known)
        return linked, linking.clusters(linked, self.anaphor, self.antecedent, self.n_items)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        linked, cluster = self.decode(scores, values)
        together = cluster[self.anaphor] == cluster[self.antecedent]
        return Outcome(self.labels, scores, linked, together, self.anaphor)

    def weighted_by(self, scheme: str) -> Mask | Scores:
        """Sample as Soon et al. (2001): each anaphor's closest antecedent and all closer pairs."""
        positives = np.flatnonzero(self.labels)
        closest = np.full(self.n_items, self.n_items, np.int32)
        is_last = np.diff(self.anaphor[positives], append=-1) != 0
        closest[self.anaphor[positives[is_last]]] = self.antecedent[positives[is_last]]
        return np.asarray(self.antecedent >= closest[self.anaphor])

    @cached_property
    def _by_item(self) -> tuple[Items, Items]:
        return linking.rows_by_item(self.anaphor, self.antecedent)
