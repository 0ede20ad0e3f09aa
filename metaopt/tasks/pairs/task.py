"""The `OwnPairs` task: classify a user's pairs of items, and score the resulting clusters."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, notify, warn_of_leak
from metaopt.learners import Learner
from metaopt.metrics import Matching, Metric
from metaopt.space import Space, Value, Values
from metaopt.tasks import leakage_checks, linking, sampling
from metaopt.tasks.features import (
    Matrix,
    choose_columns,
    columns_for,
    encode,
    feature_dimensions,
    features_digest,
    left_out,
)
from metaopt.tasks.folds import random_blocks
from metaopt.tasks.linking import Items
from metaopt.tasks.pairs.graph import Graph, Layout, find_layout
from metaopt.tasks.pairs.leakage_checks import (
    find_label_columns,
    warn_of_ambiguous_clusters,
    warn_of_biased_pairs,
    warn_of_overlap,
)
from metaopt.tasks.pairs.reader import OwnPairRows, PairsReader, read_with_ids
from metaopt.tasks.sheets import Sheet, Source, read_sheet
from metaopt.tasks.splitters import GivenFolds, Splitter
from metaopt.tasks.task import Prepared, Task, Units, keeps_warnings

_N_UNITS = 240  # divisible by the usual numbers of folds


class OwnPairs(Task, Prepared):
    """A linking task on your own pairs of items, such as mentions or database records.

    Parameters
    ----------
    pairs : DataFrame, path, or list of paths
        One row for each candidate pair: two item ids, and features.
    clusters : DataFrame, path, or list of paths
        One row for each item, with its gold cluster. Items that are in no pair are scored too.
    dev : (pairs, clusters), optional
        The data to validate on, instead of cross-validation. Test data has the same form.
    ids : (str, str), optional
        The two id columns of `pairs`. By default, the first two that are no group or label.
    item, cluster : str, optional
        The columns of `clusters`. By default, they are found by name or position.
    groups : str, optional
        A column of documents or blocks, each of which stays in one fold. Without it, folds are
        split by gold cluster, and pairs that span two folds are not scored.
    ordered : bool
        Whether ids are positions in a text. This defines which antecedent is the closest.
    singletons : {"keep", "drop"}
        Whether clusters of one item are scored.
    features, ignore, nominal, decimal, encoding, missing
        As for `Table`.

    Examples
    --------
    >>> import pandas as pd
    >>> pairs = pd.DataFrame({"left": ["a", "a"], "right": ["b", "c"], "overlap": [0.9, 0.2]})
    >>> clusters = pd.DataFrame({"item": ["a", "b", "c"], "cluster": [1, 1, 2]})
    >>> OwnPairs(pairs, clusters)
    <OwnPairs: 2 training pairs of 3 items, 1 feature>
    """

    nbytes = 0  # nothing needs fitting, so `prepare` returns the task itself
    reader: PairsReader

    @keeps_warnings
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
        encoding: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        Matching(singletons=singletons)  # checks the name
        read = partial(read_sheet, decimal=decimal, encoding=encoding, missing=missing)
        sheet = read_with_ids(pairs, "pairs", read)
        gold = read_with_ids(clusters, "clusters", read, item)
        layout = find_layout(sheet, gold, ids, item, cluster, groups, ordered)
        warn_of_ambiguous_clusters(gold, layout)
        graph = Graph.of(sheet, gold, layout)
        _check_pairs(graph, sheet, gold, layout, guessed=ids is None)
        warn_of_biased_pairs(sheet.source, "training", graph)

        reserved = [layout.left, layout.right, groups]
        if features is None:
            taken = {*reserved, *([ignore] if isinstance(ignore, str) else map(str, ignore))}
            free = [name for name in sheet.columns if name not in taken]
            reserved += find_label_columns(sheet, gold, layout, free)
        self.columns = choose_columns(sheet, reserved, features, ignore, nominal)
        self._ids = left_out(sheet, self.columns, reserved, features, ignore)
        self.reader = PairsReader(
            self.columns, groups, decimal, layout, singletons, encoding=encoding, missing=missing
        )
        self._weights = None if sheet.weights is None else sheet.weights[graph.rows]
        matrix = encode(sheet, self.columns)[graph.rows]
        leakage_checks.warn_of_label_leaks(sheet.source, self.columns, matrix, graph.labels)
        leakage_checks.warn_of_telling_ids(sheet.source, self.columns, matrix, graph.labels)

        self._units = _units(graph, layout)
        self.unit_name = "separate group" if groups else "cluster"
        self.training, self.dev = tuple(range(self._units.max() + 1)), ()
        self.n_rows, self.positive_share = len(graph.later), float(graph.labels.mean())
        self.space = self._space()
        self._seen = [(graph, matrix)]
        if dev is not None:
            self._seen.append(self._read_held_out(dev, "dev"))
            self.dev = (len(self.training),)

    def __repr__(self) -> str:
        graph = self._seen[0][0]
        return (
            f"<OwnPairs: {len(graph.later):,} training pairs of {len(graph.key):,} items, "
            f"{counted(len(self.columns), 'feature')}>"
        )

    def for_learner(self, learner: Learner) -> Self:
        sheet = self._seen[0][0].sheet
        if (columns := columns_for(learner, sheet, self.columns, self._ids)) == self.columns:
            return self
        task = copy.copy(self)
        task.columns, task.reader, task._ids = columns, replace(self.reader, columns=columns), []
        task._seen = [(graph, encode(graph.sheet, columns)[graph.rows]) for graph, _ in self._seen]
        task.space = task._space()
        return task

    def divided_by(self, splitter: Splitter) -> tuple[Self, GivenFolds]:
        raise UserError(
            "a splitter cannot divide pairs, since they share their items. Give folds as a "
            "number, with groups or a dev set."
        )

    def prepare(self, train: Units, seed: int) -> Prepared:
        return self

    def rows(self, units: Units, values: Values) -> OwnPairRows:
        if units == self.dev:
            graph, matrix = self._seen[-1]
            return self.reader.rows(graph, matrix, np.full_like(graph.key, units[0]))
        chosen = np.where(np.isin(self._units, units), self._units, np.int32(-1))
        rows = self.reader.rows(*self._seen[0], chosen)
        rows.weights = None if self._weights is None else self._weights[rows.ids]
        return rows

    def describe(self) -> dict[str, str]:
        arrays = [(g.key, g.parts, g.later, g.earlier) for g, _ in self._seen]
        graph, weights = self._seen[0][0], [] if self._weights is None else [self._weights]
        return {
            "task": "pairs",
            "data": digest(self._units, *(array for part in arrays for array in part), *weights),
            "features": features_digest(self.columns, (matrix for _, matrix in self._seen)),
            "items": str(len(graph.key)),
            "pairs": str(len(graph.later)),
            "groups": str(self.reader.groups),
            "singletons": self.reader.singletons,
        }

    def check_unseen(self, test: Any) -> None:
        self._read_held_out(test, "test")

    def fold_facts(self, folds: Sequence[Units]) -> dict[str, float]:
        """Return `crossing_share`, the proportion of pairs whose items are in different folds."""
        if self.reader.groups:
            return {}
        graph, fold_of = self._seen[0][0], np.zeros(len(self.training), np.intp)
        for fold, units in enumerate(folds):
            fold_of[list(units)] = fold
        fold_of = fold_of[self._units]
        return {"crossing_share": float(np.mean(fold_of[graph.later] != fold_of[graph.earlier]))}

    def check_folds(self, folds: Sequence[Units]) -> None:
        if self.reader.layout.blocks:
            self._check_blocks()
        graph = self._seen[0][0]
        if any(np.isin(self._units[graph.later[graph.labels]], units).all() for units in folds):
            warn_of_leak(
                "one fold holds every match, so its model learns from none, and scores on the "
                "folds are meaningless. Give more data, a dev set, or another seed."
            )
        if share := self.fold_facts(folds).get("crossing_share"):
            warn_of_leak(
                f"{share:.1%} of the pairs cross the folds, and are in no fold's score. All of "
                "them are non-matches, so the folds overestimate precision, and a threshold tuned "
                "on them is too low. Give groups or a dev set to avoid this."
            )

    def start_for(self, metric: Metric) -> dict[str, Value]:
        return {"decoding.decoder": "best-first"} if self.reader.layout.ordered else {}

    def _space(self) -> Space:
        dimensions = feature_dimensions(self.columns) | sampling.dimensions("soon")
        return Space(dimensions | linking.DIMENSIONS)

    def _check_blocks(self) -> None:
        graph = self._seen[0][0]
        share = np.bincount(graph.parts[graph.later]).max() / len(graph.later)
        message = (
            "groups that share an item or a gold cluster stay in one fold, and one such set holds "
            f"{share:.0%} of the pairs. For even folds, leave out groups or give a dev set."
        )
        if share == 1:
            raise UserError(message)
        if share > 0.5:
            notify(message)

    def _read_held_out(self, data: Any, role: str) -> tuple[Graph, Matrix]:
        pairs, clusters = self.reader.sheets(data)
        encoded = self.reader.encoded(pairs, clusters)
        warn_of_overlap(pairs.source, role, encoded, self._seen)
        warn_of_biased_pairs(pairs.source, role, encoded[0])
        return encoded


def _check_pairs(graph: Graph, pairs: Sheet, gold: Sheet, layout: Layout, *, guessed: bool) -> None:
    """`guessed` means that the id columns were chosen by position."""
    if guessed and len(graph.rows) < len(pairs) / 3:
        raise UserError(
            f"{pairs.source}: {layout.left!r} and {layout.right!r} were taken for the items, and "
            f"make only {len(graph.rows)} pair(s) in {len(pairs)} rows. Name the columns of the "
            "two items with ids."
        )
    if not graph.labels.any():
        raise UserError(
            f"{pairs.source}: no pair has both its items in one cluster of {gold.source}, so "
            f"there is nothing to learn. Check that {layout.left!r} and {layout.right!r} name the "
            f"items, and {layout.cluster!r} the clusters."
        )
    if graph.labels.all():
        raise UserError(
            f"{pairs.source}: every pair has both its items in one cluster of {gold.source}, so "
            "there is nothing to learn. Give all candidate pairs, also those that do not match."
        )


def _units(graph: Graph, layout: Layout) -> Items:
    """Return each item's unit: its document, or a random block of whole parts or gold clusters."""
    if layout.documents:
        return graph.parts
    distinct, indices = np.unique(graph.parts if layout.blocks else graph.key, return_inverse=True)
    return random_blocks(len(distinct), _N_UNITS)[indices]
