"""Rows that are pairs of items, and whose response is a clustering."""

from abc import abstractmethod

import numpy as np

from metaopt.space import Outcome, Values
from metaopt.tasks import decoding
from metaopt.tasks.decoding import Items
from metaopt.tasks.task import Mask, Rows, Scores


class PairRows(Rows):
    """Sorted by anaphor, then antecedent. Items count from 0 through these rows' units."""

    anaphor: Items
    antecedent: Items
    n_items: int

    @abstractmethod
    def chains(self, scores: Scores, values: Values) -> Items:
        """Each item's chain in the response, or -1 where the response leaves it out."""

    def decode(self, scores: Scores, values: Values) -> tuple[Mask, Items]:
        linked = decoding.links(scores, self.anaphor, values)
        return linked, decoding.clusters(linked, self.anaphor, self.antecedent, self.n_items)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        linked, cluster = self.decode(scores, values)
        together = cluster[self.anaphor] == cluster[self.antecedent]
        return Outcome(self.labels, scores, linked, together, self.anaphor)

    def weighted_by(self, scheme: str) -> Mask | Scores:
        """Soon et al. (2001): an anaphor's closest antecedent, and the mentions between them."""
        positives = np.flatnonzero(self.labels)
        closest = np.full(self.n_items, self.n_items, np.int32)
        is_last = np.diff(self.anaphor[positives], append=-1) != 0
        closest[self.anaphor[positives[is_last]]] = self.antecedent[positives[is_last]]
        return np.asarray(self.antecedent >= closest[self.anaphor])
