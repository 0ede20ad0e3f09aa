"""What a model of pairs keeps of its task, and its way through new pairs."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from metaopt.errors import UserError
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.scoring import STANDARD
from metaopt.space import Values
from metaopt.tasks.decoding import Items
from metaopt.tasks.features import Matrix, encode
from metaopt.tasks.pairs.graph import Graph
from metaopt.tasks.pairs.layout import Layout
from metaopt.tasks.pairs.rows import OwnRows
from metaopt.tasks.sheet_reader import SheetReader
from metaopt.tasks.sheets import Sheet, read_sheet
from metaopt.tasks.task import Applied, Rows, Scores


@dataclass(frozen=True)
class PairsReader(SheetReader):
    layout: Layout
    singletons: str

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> pd.DataFrame:
        """A table of clusters, for pairs or for (pairs, items), where some items are in no pair."""
        pairs, items = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        pairs = read_sheet(pairs, self.decimal)
        items = None if items is None else read_sheet(items).without(self.layout.cluster)
        graph, matrix = self.encoded(pairs, items)
        rows = self.rows(graph, matrix)
        return self._response(graph, rows.chains(score(rows), values), items or pairs)

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        pairs, clusters = self.sheets(data)
        graph, matrix = self.encoded(pairs, clusters)
        rows = self.rows(graph, matrix)
        scores = score(rows)
        response = self._response(graph, rows.chains(scores, values), clusters)
        return Applied(response, rows.compare(scores, values))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        usual = [*STANDARD, "pairwise"]
        return self._scores(comparison, usual, further, f"singletons:{self.singletons}")

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "PairsReader":
        fields = cls._stored(archive)
        layout = Layout(**fields.pop("layout"))
        return cls(**fields, layout=layout)

    def sheets(self, data: Any) -> tuple[Sheet, Sheet]:
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise UserError("scoring pairs needs their gold clusters. Give (pairs, clusters).")
        pairs, clusters = read_sheet(data[0], self.decimal), read_sheet(data[1])
        clusters.column(self.layout.cluster)
        return pairs, clusters

    def encoded(self, pairs: Sheet, clusters: Sheet | None) -> tuple[Graph, Matrix]:
        graph = Graph.of(pairs, clusters, self.layout)
        return graph, encode(pairs, self.columns)[graph.rows]

    def rows(self, graph: Graph, matrix: Matrix, units: Items | None = None) -> OwnRows:
        return OwnRows(
            graph,
            matrix,
            np.zeros_like(graph.key) if units is None else units,
            documents=bool(self.layout.documents),
            singletons=self.singletons,
        )

    def _response(self, graph: Graph, chains: Items, model: Sheet) -> pd.DataFrame:
        layout = self.layout
        names = [layout.documents, layout.item, layout.cluster]
        frame = graph.items.assign(cluster=pd.factorize(chains)[0]).set_axis(names, axis=1)
        frame = frame.iloc[:, 0 if layout.documents else 1 :]
        return model.like(frame.sort_values(layout.cluster, kind="stable", ignore_index=True))
