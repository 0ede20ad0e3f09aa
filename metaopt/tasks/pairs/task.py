"""Classification of a user's own pairs, judged on clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.digests import digest
from metaopt.errors import UserError, notify
from metaopt.metrics import Matching
from metaopt.space import Space, Values
from metaopt.tasks import blocks, decoding, sampling, suspects
from metaopt.tasks.decoding import Items
from metaopt.tasks.features import Matrix, choose_columns, switches
from metaopt.tasks.pairs.graph import Graph
from metaopt.tasks.pairs.layout import find_layout
from metaopt.tasks.pairs.reader import PairsReader
from metaopt.tasks.pairs.rows import OwnRows
from metaopt.tasks.sheets import Source, read_sheet
from metaopt.tasks.task import Prepared, Task, Units

_UNITS = 240  # which any usual number of folds shares out evenly


class OwnPairs(Task, Prepared):
    """Learn to link items, from a table of pairs and one of gold clusters.

    `pairs` has the two columns `ids` (by default its first) and features. `clusters` lists every
    `item` with its `cluster`; an item in no pair still counts. `groups` names a column of
    documents or blocks, which folds keep whole. Without it, folds split by gold cluster and drop
    the pairs that cross. `ordered` says that ids are positions in a text, which gives "closest"
    its meaning. `dev` and any test data are (pairs, clusters). The rest is as for `Table`.
    """

    nbytes = 0  # nothing is fitted, so the task is its own preparation
    reader: PairsReader

    def __init__(
        self,
        pairs: Source,
        clusters: Source,
        *,
        dev: tuple[Source, Source] | None = None,
        ids: Sequence[str] | None = None,
        item: str | None = None,
        cluster: str | None = None,
        groups: str | None = None,
        ordered: bool = False,
        singletons: str = "keep",
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        decimal: str | None = None,
    ) -> None:
        Matching(singletons=singletons)  # checks the name
        sheet, gold = read_sheet(pairs, decimal), read_sheet(clusters)
        layout = find_layout(sheet, gold, ids, item, cluster, groups, ordered)
        reserved = layout.left, layout.right, groups
        self.columns = choose_columns(sheet, reserved, features, ignore, nominal)
        self.reader = PairsReader(self.columns, groups, decimal, layout, singletons)
        graph, matrix = self.reader.encoded(sheet, gold)
        if not graph.labels.any():
            raise UserError(
                f"{sheet.source}: no pair has both its items in one cluster of {gold.source}, so "
                f"there is nothing to learn. Check that {layout.cluster!r} names the clusters."
            )
        suspects.warn_of_giveaways(sheet.source, self.columns, matrix, graph.labels)

        self._units = _units(graph, has_documents=bool(layout.documents), has_groups=bool(groups))
        self.unit_name = "separate group" if groups else "cluster"
        self.training, self.dev = tuple(range(self._units.max() + 1)), ()
        self.positive_share = float(graph.labels.mean())
        self.space = Space(
            switches(self.columns) | sampling.dimensions("soon") | decoding.DIMENSIONS
        )
        self._seen = [(graph, matrix)]
        if dev is not None:
            self._seen.append(self._unseen(dev, "dev"))
            self.dev = (len(self.training),)

    def __repr__(self) -> str:
        graph = self._seen[0][0]
        return (
            f"<OwnPairs: {len(graph.later):,} training pairs of {len(graph.key):,} items, "
            f"{len(self.columns)} features>"
        )

    def prepare(self, train: Units, seed: int) -> Prepared:
        return self

    def rows(self, units: Units, values: Values) -> OwnRows:
        if units == self.dev:
            graph, matrix = self._seen[-1]
            return self.reader.rows(graph, matrix, np.full_like(graph.key, units[0]))
        chosen = np.where(np.isin(self._units, units), self._units, np.int32(-1))
        return self.reader.rows(*self._seen[0], chosen)

    def describe(self) -> dict[str, str]:
        arrays = [(g.key, g.parts, g.later, g.earlier) for g, _ in self._seen]
        graph = self._seen[0][0]
        return {
            "task": "pairs",
            "data": digest(self._units, *(array for part in arrays for array in part)),
            "features": digest(self.columns, *(matrix for _, matrix in self._seen)),
            "items": str(len(graph.key)),
            "pairs": str(len(graph.later)),
            "groups": str(self.reader.groups),
            "singletons": self.reader.singletons,
        }

    def check_unseen(self, test: Any) -> None:
        self._unseen(test, "test")

    def fold_facts(self, folds: Sequence[Units]) -> dict[str, float]:
        """The share of the pairs whose two items are in different folds."""
        if self.reader.groups:
            return {}
        graph, homes = self._seen[0][0], np.zeros(len(self.training), np.intp)
        for fold, units in enumerate(folds):
            homes[list(units)] = fold
        homes = homes[self._units]
        return {"crossing_share": float(np.mean(homes[graph.later] != homes[graph.earlier]))}

    def check_folds(self, folds: Sequence[Units]) -> None:
        if share := self.fold_facts(folds).get("crossing_share"):
            notify(
                f"{share:.1%} of the pairs cross the folds, and are in no fold's score. All of "
                "them are non-matches, so the folds flatter precision, and a threshold tuned on "
                "them is too low. Give groups or a dev set to avoid this."
            )

    def _unseen(self, data: Any, role: str) -> tuple[Graph, Matrix]:
        pairs, clusters = self.reader.sheets(data)
        encoded = self.reader.encoded(pairs, clusters)
        new, *known = (_fingerprints(*each) for each in (encoded, *self._seen))
        suspects.warn_of_repeats(pairs.source, role, new, np.concatenate(known))
        return encoded


def _units(graph: Graph, *, has_documents: bool, has_groups: bool) -> Items:
    """Each item's unit: its document, or a block of whole parts, or of whole gold clusters."""
    if has_documents:
        return graph.parts
    things, places = np.unique(graph.parts if has_groups else graph.key, return_inverse=True)
    if has_groups and (share := np.bincount(places[graph.later]).max() / len(graph.later)) > 0.5:
        notify(
            f"groups that share an item or a gold cluster stay in one fold, and one such set holds "
            f"{share:.0%} of the pairs. For even folds, leave out groups or give a dev set."
        )
    return blocks.dealt(len(things), _UNITS)[places]


def _fingerprints(graph: Graph, matrix: Matrix) -> NDArray[np.uint64]:
    names = pd.util.hash_pandas_object(graph.items, index=False).to_numpy()
    return suspects.fingerprints(names[graph.later], names[graph.earlier], matrix)
