"""The pairs among some of a graph's items."""

from collections.abc import Sequence

import numpy as np

from metaopt.metrics import Comparison, Decisions
from metaopt.space import Values
from metaopt.tasks import blocks, decoding
from metaopt.tasks.decoding import Items
from metaopt.tasks.features import Matrix, select
from metaopt.tasks.pair_rows import PairRows
from metaopt.tasks.pairs.graph import Graph
from metaopt.tasks.task import Mask, Scores


class OwnRows(PairRows):
    """`units` gives each of the graph's items its unit, or -1 to leave it and its pairs out."""

    def __init__(
        self, graph: Graph, matrix: Matrix, units: Items, *, documents: bool, singletons: str
    ) -> None:
        kept = units >= 0
        renumbered = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        self.ids = np.flatnonzero(kept[graph.later] & kept[graph.earlier]).astype(np.int32)
        later, earlier = graph.later[self.ids], graph.earlier[self.ids]
        self.anaphor, self.antecedent = renumbered[later], renumbered[earlier]
        self.labels = graph.key[later] == graph.key[earlier]
        self.groups, self.n_items = units[later], int(kept.sum())
        self._matrix, self._documents, self._singletons = matrix[self.ids], documents, singletons
        self._key = self._judged(renumbered[graph.key[kept]])

        # Whatever the scores, no cluster leaves its part, so the parts' counts add up.
        parts, counted = np.unique(graph.parts[kept], return_inverse=True)
        self._counted = counted if documents else blocks.dealt(len(parts), blocks.COUNTED)[counted]

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self._matrix, columns, only)

    def chains(self, scores: Scores, values: Values) -> Items:
        return self.decode(scores, values)[1]

    def compare(self, scores: Scores, values: Values) -> Comparison:
        groups, n_groups = self._counted, int(self._counted.max()) + 1
        predicted = decoding.decisions(scores, values)
        return Comparison(
            self._key,
            self._judged(self.chains(scores, values)),
            groups,
            n_groups,
            Decisions(self.labels, predicted, groups[self.anaphor], n_groups, scores),
            is_one_document=not self._documents,
        )

    def _judged(self, clusters: Items) -> Items:
        if self._singletons == "keep":
            return clusters
        return np.where(np.bincount(clusters)[clusters] > 1, clusters, np.int32(-1))
