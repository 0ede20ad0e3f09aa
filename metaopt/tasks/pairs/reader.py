"""Turn tables of pairs into rows for a learner, and predictions into a table of clusters."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metaopt._utils.formatting import canonical_text
from metaopt.errors import UserError, notify
from metaopt.learners import Column
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.scoring import STANDARD
from metaopt.space import Values
from metaopt.tasks import decoding
from metaopt.tasks.columns.encoder import Cells, Matrix, select
from metaopt.tasks.folds import COUNT_BLOCKS, random_blocks
from metaopt.tasks.linking import Items
from metaopt.tasks.pair_rows import PairRows
from metaopt.tasks.pairs.graph import Graph, Layout
from metaopt.tasks.pairs.leakage_checks import warn_of_ambiguous_clusters, warn_of_biased_pairs
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.files import with_index
from metaopt.tasks.tabular_reader import TabularReader
from metaopt.tasks.task import Applied, Mask, Rows, Scores

_CLUSTERS_PER_BLOCK, _CLUSTERS_PER_NEIGHBOUR, _MAX_BLOCKS = 40, 3, 20


class OwnPairRows(PairRows):
    """Pairs of a graph. `units` gives each item's unit; -1 excludes the item."""

    def __init__(
        self,
        graph: Graph,
        matrix: Matrix,
        cells: Cells,
        units: Items,
        *,
        documents: bool,
        singletons: str,
    ) -> None:
        kept = units >= 0
        renumbered = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        pairs, later, earlier = graph.pairs_within(_blocks(graph, units))
        self.ids, self.sheet_rows = np.arange(len(pairs), dtype=np.int32), graph.rows[pairs]
        self.anaphor, self.antecedent = renumbered[later], renumbered[earlier]
        self.labels = graph.key[later] == graph.key[earlier]
        self.groups, self.n_items = units[later], int(kept.sum())
        self._matrix, self._documents, self._singletons = matrix[pairs], documents, singletons
        self._cells = cells

        self._key = self._apply_singleton_rule(renumbered[graph.key[kept]])

        # No predicted cluster can span two parts, so a metric's counts add up over parts.
        every = graph.parts if documents else graph.joined_by(later, earlier)
        parts, part_of = np.unique(every[kept], return_inverse=True)
        self._count_blocks = (
            part_of if documents else random_blocks(len(parts), COUNT_BLOCKS)[part_of]
        )

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self._matrix, columns, only)

    def frame(self, columns: Mapping[int, Column], only: Mask | None = None) -> pd.DataFrame:
        rows = self.sheet_rows if only is None else self.sheet_rows[only]
        return self._cells.frame(columns.values(), rows)

    def chains(self, scores: Scores, values: Values) -> Items:
        return self.decode(scores, values)[1]

    def compare(self, scores: Scores, values: Values) -> Comparison:
        groups, n_groups = self._count_blocks, int(self._count_blocks.max()) + 1
        predicted = decoding.decisions(scores, values)
        return Comparison(
            self._key,
            self._apply_singleton_rule(self.chains(scores, values)),
            groups,
            n_groups,
            Decisions(self.labels, predicted, groups[self.anaphor], n_groups, scores),
            is_one_document=not self._documents,
        )

    def _apply_singleton_rule(self, clusters: Items) -> Items:
        if self._singletons == "keep":
            return clusters
        return np.where(np.bincount(clusters)[clusters] > 1, clusters, np.int32(-1))


@dataclass(frozen=True)
class PairsReader(TabularReader):
    """Applies the columns and layout of `OwnPairs` to new pairs. It is saved with the model."""

    kind = "pairs"

    layout: Layout
    singletons: str

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """Return a table of clusters for pairs, or for (pairs, items) to include unpaired items."""
        graph, rows, items = self._unlabelled(data)
        return self._response(graph, rows.chains(score(rows), values), graph.sheet, items)

    def respond_with_probabilities(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> pd.DataFrame:
        """Return the pairs in their order, with what the learner and the decoder made of each."""
        graph, rows, _ = self._unlabelled(data)
        outcome, layout = rows.outcome(score(rows), values), self.layout
        ids = [name for name in (layout.documents, layout.left, layout.right) if name]
        frame = graph.sheet.frame[ids].iloc[graph.rows]
        frame = frame.assign(
            probability=outcome.scores, linked=outcome.linked, same_cluster=outcome.together
        )
        return graph.sheet.tag_format(frame.iloc[np.argsort(graph.rows)])

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        pairs, clusters = self.sheets(data)
        graph, matrix = self.encoded(pairs, clusters)
        warn_of_biased_pairs(pairs.source, "test", graph)
        rows = self.rows(graph, matrix)
        scores = score(rows)
        response = self._response(graph, rows.chains(scores, values), pairs, clusters)
        return Applied(response, rows.compare(scores, values))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        usual = [*STANDARD, "pairwise"]
        return self._scores(comparison, usual, further, f"singletons:{self.singletons}")

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "PairsReader":
        fields = cls._load_fields(archive)
        layout = Layout(**fields.pop("layout"))
        return cls(**fields, layout=layout)

    def sheets(self, data: Any) -> tuple[Sheet, Sheet]:
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise UserError("scoring pairs needs their gold clusters. Give (pairs, clusters).")
        pairs = read_with_ids(data[0], "pairs", self.read)
        clusters = read_with_ids(data[1], "clusters", self.read, self.layout.item)
        warn_of_ambiguous_clusters(clusters, self.layout)
        return pairs, clusters

    def encoded(self, pairs: Sheet, clusters: Sheet | None) -> tuple[Graph, Matrix]:
        graph = Graph.of(pairs, clusters, self.layout)
        return graph, self.encoder.encode(pairs)[graph.rows]

    def rows(self, graph: Graph, matrix: Matrix, units: Items | None = None) -> OwnPairRows:
        return OwnPairRows(
            graph,
            matrix,
            Cells(graph.sheet, self.encoder),
            np.zeros_like(graph.key) if units is None else units,
            documents=bool(self.layout.documents),
            singletons=self.singletons,
        )

    def _unlabelled(self, data: Any) -> tuple[Graph, OwnPairRows, Sheet | None]:
        layout = self.layout
        pairs, items = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        expected = [*filter(None, (layout.documents, layout.left, layout.right)), *self.input_types]
        pairs = read_with_ids(pairs, "pairs", partial(self.read, expected=expected))
        if items is not None:
            items = read_with_ids(items, "items", self.read, self.layout.item)
            items = items.without(self.layout.cluster)
        graph, matrix = self.encoded(pairs, items)
        return graph, self.rows(graph, matrix), items

    def _response(
        self, graph: Graph, chains: Items, pairs: Sheet, items: Sheet | None
    ) -> pd.DataFrame:
        layout, sheet = self.layout, items or pairs
        groups, names = (column for _, column in graph.items.items())
        sides = [layout.item] if items else [layout.left, layout.right]
        frame = pd.DataFrame(
            {
                layout.item: _original_ids(names, sheet, sides),
                layout.cluster: pd.factorize(chains)[0],
            }
        )
        if layout.documents:
            frame.insert(0, layout.documents, _original_ids(groups, sheet, [layout.documents]))
        return sheet.tag_format(frame.sort_values(layout.cluster, kind="stable", ignore_index=True))


def _blocks(graph: Graph, units: Items) -> Items:
    """Divide a fold whose pairs leave it, so that its score has independent parts to resample."""
    kept, count = units >= 0, 1
    if (kept[graph.later] != kept[graph.earlier]).any():
        clusters = len(np.unique(graph.key[kept]))
        one, other = graph.key[graph.later].astype(np.int64), graph.key[graph.earlier]
        neighbours = 2 * len(np.unique(one * len(kept) + other)) / len(np.unique(graph.key))
        size = max(_CLUSTERS_PER_BLOCK, _CLUSTERS_PER_NEIGHBOUR * neighbours)
        count = min(max(int(clusters / size), 1), _MAX_BLOCKS)
    places = np.unique(units, return_inverse=True)[1]
    return np.asarray(np.where(kept, places % count, -1), np.int32)


def read_with_ids(
    source: Any, what: str, read: Callable[[Any], Sheet], item: str | None = None
) -> Sheet:
    """Read a table. A data frame's named index becomes columns if it appears to hold the ids."""
    if not isinstance(source, pd.DataFrame | pd.Series):
        return read(source)
    frame, title = pd.DataFrame(source), f"the data frame of {what}"
    names = frame.index.names
    if all(names) and (len(names) > 1 or frame.shape[1] == 1 or item in names):
        frame = with_index(frame)
    elif not any(names) and (len(names) > 1 or (frame.shape[1] == 1 and what != "items")):
        notify(
            f"{title}: its index has no name, so it was left out. If it holds ids, name it with "
            "rename_axis."
        )
    return replace(read(frame), source=title)


def _original_ids(names: pd.Series, sheet: Sheet, columns: Sequence[str]) -> pd.Series:
    """Restore the ids' original type and spelling, so that users can join on them."""
    sides = [sheet.column(column).drop_duplicates() for column in columns]
    if len({each.dtype for each in sides}) > 1:  # a common type could round long numbers
        sides = [each.astype(object) for each in sides]
    given = pd.concat(sides)
    given.index = pd.Index(map(canonical_text, given.tolist()))
    return given[~given.index.duplicated()].loc[names].reset_index(drop=True).infer_objects()
