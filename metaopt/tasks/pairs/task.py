"""The `OwnPairs` task: classify a user's pairs of items, and score the resulting clusters."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, notify, warn_of_leak
from metaopt.learners import Learner
from metaopt.learners.frames import UserData, named_columns
from metaopt.metrics import Matching, Metric
from metaopt.space import Space, Value, Values
from metaopt.tasks import leakage_checks, linking, sampling
from metaopt.tasks.columns import ColumnOptions, Encoder, Matrix, Survey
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
_BY_CLUSTER = "Each cluster stays in one fold, and a pair that spans two folds is scored in one."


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
        split by gold cluster, and a pair that spans two folds is scored in one of them.
    ordered : bool
        Whether ids are positions in a text. This defines which antecedent is the closest.
    singletons : {"keep", "drop"}
        Whether clusters of one item are scored.
    features, ignore, nominal, text, dates, decimal, encoding, missing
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
        groups: str | Literal[False] | None = None,
        ordered: bool = False,
        singletons: str = "keep",
        features: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
        text: Sequence[str] = (),
        dates: Sequence[str] | Mapping[str, str] = (),
        decimal: str | None = None,
        encoding: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        Matching(singletons=singletons)  # checks the name
        groups = None if groups is False else groups
        read = partial(read_sheet, decimal=decimal, encoding=encoding, missing=missing)
        sheet = read_with_ids(pairs, "pairs", read)
        gold = read_with_ids(clusters, "clusters", read, item)
        layout = find_layout(sheet, gold, ids, item, cluster, groups, ordered)
        warn_of_ambiguous_clusters(gold, layout)
        graph = Graph.of(sheet, gold, layout)
        _check_pairs(graph, sheet, gold, layout, guessed=ids is None)
        warn_of_biased_pairs(sheet.source, "training", graph)

        roles = {layout.left: "an item", layout.right: "an item"}
        roles |= {groups: "the groups"} if groups else {}
        if features is None:
            free = [name for name in sheet.columns if name not in roles]
            roles |= dict.fromkeys(
                find_label_columns(sheet, gold, layout, free), "left out as the answer"
            )
        survey = Survey.of(sheet, roles, ColumnOptions(features, ignore, nominal, text, dates))
        keys = {field.name: field.keys(sheet)[graph.rows] for field in survey.used}
        leakage_checks.warn_of_telling_columns(sheet.source, survey.used, keys, graph.labels)
        self.reader = PairsReader(
            Encoder(()), groups, decimal, layout, singletons, encoding=encoding, missing=missing
        )
        self._encode(survey, [graph])

        self._units = _units(graph, layout)
        self.unit_name = "separate group" if groups else "cluster"
        self.training, self.dev = tuple(range(self._units.max() + 1)), ()
        self.n_rows, self.positive_share = len(graph.later), float(graph.labels.mean())
        whole = f"Each {groups!r} stays in one fold." if groups else _BY_CLUSTER
        self.division = whole if dev is None else ""
        if dev is not None:
            self._seen.append(self._read_held_out(dev, "dev"))
            self.dev = (len(self.training),)

    def __repr__(self) -> str:
        graph = self._seen[0][0]
        return (
            f"<OwnPairs: {len(graph.later):,} training pairs of {len(graph.key):,} items, "
            f"{counted(len(self.reader.input_types), 'feature')}>"
        )

    @property
    def columns_report(self) -> dict[str, str]:
        return dict(self.reader.columns_report)

    def for_learner(self, learner: Learner) -> Self:
        if (survey := self._survey.with_ids(named_columns(learner.estimator))) is self._survey:
            return self
        task = copy.copy(self)
        task._encode(survey, [graph for graph, _ in self._seen])
        return task

    def user_data(self, frame: Callable[[], pd.DataFrame]) -> UserData:
        return UserData(frame, list(self._survey.fields))

    def switched_on(self, values: Values) -> tuple[int, ...]:
        return self.reader.encoder.switched_on(values)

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
        if (weights := self._seen[0][0].sheet.weights) is not None:
            rows.weights = weights[rows.sheet_rows]
        return rows

    def describe(self) -> dict[str, str]:
        arrays = [(g.key, g.parts, g.later, g.earlier) for g, _ in self._seen]
        graph = self._seen[0][0]
        weights = [] if graph.sheet.weights is None else [graph.sheet.weights[graph.rows]]
        return {
            "task": "pairs",
            "data": digest(self._units, *(array for part in arrays for array in part), *weights),
            "features": self.reader.encoder.digest((matrix for _, matrix in self._seen), ()),
            "items": str(len(graph.key)),
            "pairs": str(len(graph.later)),
            "groups": str(self.reader.groups),
            "singletons": self.reader.singletons,
        }

    def check_unseen(self, test: Any) -> None:
        self._read_held_out(test, "test")

    def fingerprints(self, most: int | None = None) -> list[int]:
        return leakage_checks.fingerprints_of(self._seen[0][0].sheet.frame, most)

    def check_folds(self, folds: Sequence[Units]) -> None:
        if self.reader.layout.blocks:
            self._check_blocks()
        graph = self._seen[0][0]
        if any(np.isin(self._units[graph.later[graph.labels]], units).all() for units in folds):
            warn_of_leak(
                "one fold holds every match, so its model learns from none, and scores on the "
                "folds are meaningless. Give more data, a dev set, or another seed."
            )

    def start_for(self, metric: Metric) -> dict[str, Value]:
        return {"decoding.decoder": "best-first"} if self.reader.layout.ordered else {}

    def _encode(self, survey: Survey, graphs: Sequence[Graph]) -> None:
        sheet = graphs[0].sheet
        encoder, report = Encoder.of(sheet, survey.used), survey.report(sheet.columns)
        self._survey, self.columns = survey, encoder.columns
        self.reader = replace(self.reader, encoder=encoder, columns_report=report)
        self._seen = [(graph, encoder.encode(graph.sheet)[graph.rows]) for graph in graphs]
        sheet.forget()
        self.space = Space(encoder.dimensions | sampling.dimensions("soon") | linking.DIMENSIONS)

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
