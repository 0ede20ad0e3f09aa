"""Find the id and cluster columns of a user's tables, and build the graph of items and pairs.

Gold files list one cluster after another, and pair files often list matches first. Either order
would leak the labels to a closest-first decoder, so items are ordered by a hash of their id.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, notify
from metaopt.tasks import linking
from metaopt.tasks.linking import Items
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import simplify_spelling

_LABEL_NAME = re.compile(
    r"((gold|true)[\W_]?)?(labels?|class|target|y)|y_true|gold|(ground[\W_]?)?truth"
    r"|((is|gold|true)[\W_]?)?(match(ed)?|duplicate|dupe?|coref|coreferent)"
    r"|(is|gold|true)[\W_]?(link|same)|same[\W_]?(cluster|chain)",
    re.IGNORECASE,
)
_CLUSTER_NAME = re.compile(
    r"((gold|true)[\W_]?)?clusters?([\W_]?(id|no|name|label))?", re.IGNORECASE
)
_TRIES = 12
_GROUP, _ITEM, _CLUSTER = "group", "item", "cluster"


@dataclass(frozen=True)
class Layout:
    """The roles of the columns in the table of pairs and the table of clusters."""

    left: str
    right: str
    item: str
    cluster: str
    documents: str | None  # a column of both tables; ids and clusters are local to its values
    blocks: str | None  # a column of groups that only the table of pairs has
    ordered: bool  # ids are positions in a text


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Numbered items, their gold clusters, and the distinct pairs between them."""

    items: pd.DataFrame  # group and item ids, sorted by group and then by position
    key: Items  # each item's gold cluster, as the number of its first item
    parts: Items  # each item's document, or its component under pairs, blocks and clusters
    later: Items  # each pair's later item; pairs are sorted by it, then by `earlier`
    earlier: Items
    rows: NDArray[np.intp]  # each pair's row in `sheet`
    sheet: Sheet

    @classmethod
    def of(cls, pairs: Sheet, clusters: Sheet | None, layout: Layout) -> "Graph":
        """Without `clusters`, take the items from the pairs. Unlabelled items are singletons."""
        ends = [_item_ids(pairs, side, layout) for side in (layout.left, layout.right)]
        listed = (
            pd.concat(ends).drop_duplicates()
            if clusters is None
            else _listed_items(clusters, layout)
        )
        items = _sort_items(listed, layout, clusters or pairs)
        index = pd.MultiIndex.from_frame(items[[_GROUP, _ITEM]])
        one, other = (index.get_indexer(pd.MultiIndex.from_frame(end)) for end in ends)
        for found, end in zip((one, other), ends, strict=True):
            if clusters is not None and (found < 0).any():
                row = found.argmin()
                raise _unlisted_item(pairs.location(row), end.iloc[row], clusters, layout)
        rows, later, earlier = _distinct_pairs(
            pairs, np.maximum(one, other), np.minimum(one, other)
        )
        key = _first_occurrences(
            items.groupby([_GROUP, _CLUSTER if _CLUSTER in items else _ITEM]).ngroup()
        )
        if layout.documents:
            parts = pd.factorize(items[_GROUP])[0]
        else:
            edges = [(later, earlier), (np.arange(len(key)), key)]
            if layout.blocks and layout.blocks in pairs.columns:
                edges.append((later, later[_first_occurrences(pairs.ids(layout.blocks)[0][rows])]))
            parts = np.unique(_components(edges, len(key)), return_inverse=True)[1]
        return cls(items[[_GROUP, _ITEM]], key, parts.astype(np.int32), later, earlier, rows, pairs)

    @property
    def labels(self) -> NDArray[np.bool_]:
        return np.asarray(self.key[self.later] == self.key[self.earlier])

    def joined_by(self, later: Items, earlier: Items) -> Items:
        """Each item's component under these pairs and the gold clusters."""
        return _components([(later, earlier), (np.arange(len(self.key)), self.key)], len(self.key))

    def pairs_within(self, blocks: Items) -> tuple[NDArray[np.intp], Items, Items]:
        """The pairs of some blocks of whole gold clusters, and their items, sorted as `later` is.

        `blocks` has each item's, or -1. Left out, the non-matches between blocks would make
        precision too high. So all pairs between two clusters belong to one of them, and in its
        block a cluster of about the same size stands in for the other.
        """
        if (blocks[self.later] == blocks[self.earlier]).all():
            pairs = np.flatnonzero(blocks[self.later] >= 0)
            return pairs, self.later[pairs], self.earlier[pairs]
        one, other = self.key[self.later], self.key[self.earlier]
        coin = pd.util.hash_array(one.astype(np.int64) * other + one + other) % 2 == 0
        is_owner = (one > other) == coin
        own, guest = np.where(is_owner, [self.later, self.earlier], [self.earlier, self.later])
        pairs = np.flatnonzero(blocks[own] >= 0)
        own, guest = own[pairs], guest[pairs]
        absent = blocks[guest] != blocks[own]
        for block in np.unique(blocks[own[absent]]):
            some = blocks[own] == block
            guest[some] = self._stand_ins(own[some], guest[some], blocks == block)
        later, earlier = np.maximum(own, guest), np.minimum(own, guest)
        order = np.lexsort((earlier, later))
        order = order[(~absent | (self.key[own] != self.key[guest]))[order]]
        return pairs[order], later[order], earlier[order]

    def _stand_ins(self, own: Items, guests: Items, kept: NDArray[np.bool_]) -> Items:
        """Replace each guest that is not kept by an item of the next kept cluster by size.

        One that is already paired with the own cluster is passed over, or a decoder would have
        more evidence on two clusters than it has in new data.
        """
        sizes = np.bincount(self.key, minlength=len(self.key))
        members = np.lexsort((self.key, sizes[self.key]))  # cluster by cluster
        place = np.argsort(members)
        firsts = np.flatnonzero((self.key[members] == members) & kept[members])
        ends = np.stack([self.key[own], self.key[guests]], axis=1)
        links, link = np.unique(ends, axis=0, return_inverse=True)
        host, is_absent = links[:, 0], ~kept[links[:, 1]]
        nearest = np.searchsorted(firsts, place[links[:, 1]]).clip(max=len(firsts) - 1)
        order = np.argsort(is_absent, kind="stable")
        for step in range(1, _TRIES):
            other = members[firsts[nearest]]
            names = np.minimum(host, other) * len(sizes) + np.maximum(host, other)
            is_taken = other == host
            is_taken[order] |= pd.Series(names[order]).duplicated().to_numpy()
            nearest = (nearest + (is_taken & is_absent) * step * (-1) ** step).clip(
                0, len(firsts) - 1
            )
        first = firsts[nearest][link.ravel()]
        rank = place[guests] - place[self.key[guests]]
        return np.asarray(members[first + rank % sizes[members[first]]], np.int32)


def find_layout(
    pairs: Sheet,
    clusters: Sheet,
    ids: Sequence[str] | None,
    item: str | None,
    cluster: str | None,
    groups: str | None,
    ordered: bool,
) -> Layout:
    """Identify the columns that the user did not name, by their usual name or their position."""
    if groups is not None:
        pairs.column(groups)
    if ids is None:
        ids = [name for name in pairs.columns if name != groups and not is_label(pairs, name)][:2]
    if isinstance(ids, str) or len(set(ids)) != 2 or len(ids) != 2:
        raise UserError(f"{pairs.source}: ids must name the columns of two items, not {ids!r}.")
    for name in ids:
        pairs.column(name)
    unused = [name for name in clusters.columns if name not in (groups, item, cluster)]
    if not (item or cluster or any(map(_CLUSTER_NAME.fullmatch, unused))) and set(ids) <= set(
        unused
    ):
        raise UserError(
            f"{clusters.source}: has the columns of pairs. Give gold clusters: a row for each "
            "item, with one name for all items that matches join."
        )
    cluster = cluster or _cluster_column(unused, has_item=bool(item))
    item = item or _item_column([name for name in unused if name != cluster], clusters, pairs, ids)
    if item is None or cluster is None:
        raise UserError(
            f"{clusters.source}: needs a column of items and one of clusters, and has "
            f'{", ".join(clusters.columns)}. Name them with item = "..." and cluster = "...".'
        )
    clusters.column(cluster)
    if groups is None or groups not in clusters.columns:
        return Layout(ids[0], ids[1], item, cluster, None, groups, ordered)
    return Layout(ids[0], ids[1], item, cluster, groups, None, ordered)


def is_label(pairs: Sheet, name: str) -> bool:
    """Whether a column has a typical label name and at most three values (yes, no, unsure)."""
    return bool(_LABEL_NAME.fullmatch(name)) and len(pairs.factorize(name)[1]) <= 3


def _item_column(
    unused: list[str], clusters: Sheet, pairs: Sheet, ids: Sequence[str]
) -> str | None:
    """Return the first column, or None if it numbers the rows and another one fits too."""
    columns = (clusters.texts(name) for name in unused)
    first = next(columns, None)
    if any(first == [str(start + row) for row in range(len(clusters))] for start in (0, 1)):
        paired = {name for side in ids for name in pairs.ids(side)[1]}
        if any(other != first and paired.issubset(other) for other in columns):
            return None
    return unused[0] if unused else None


def _cluster_column(unused: list[str], *, has_item: bool) -> str | None:
    """With extra columns, require an exact name, so that `cluster_size` is not chosen."""
    has_further = len(unused) > (1 if has_item else 2)
    usual = [
        n for n in unused if (_CLUSTER_NAME.fullmatch(n) if has_further else "cluster" in n.lower())
    ]
    if len(usual) == 1:
        return usual[0]
    return unused[-1] if unused and not has_further else None


def _texts(sheet: Sheet, column: str) -> pd.Categorical:
    return pd.Categorical.from_codes(*sheet.ids(column))


def _item_ids(sheet: Sheet, column: str, layout: Layout) -> pd.DataFrame:
    groups = _texts(sheet, layout.documents) if layout.documents else ""
    return pd.DataFrame({_GROUP: groups, _ITEM: _texts(sheet, column)})


def _listed_items(clusters: Sheet, layout: Layout) -> pd.DataFrame:
    items = _item_ids(clusters, layout.item, layout)
    if layout.cluster in clusters.columns:
        items[_CLUSTER] = clusters.ids(layout.cluster, any_text=False)[0]
    items = items.drop_duplicates()
    if (again := items.duplicated([_GROUP, _ITEM])).any():
        raise UserError(
            f"{clusters.location(again.idxmax())}: the item {items[_ITEM][again.idxmax()]!r} is in "
            "a second cluster. Keep one. If ids restart in each document, name that column as "
            f"groups; if in each of two tables, give each table's ids a prefix. If {layout.item!r} "
            "holds no items, name the columns with item and cluster."
        )
    return items


def _unlisted_item(place: str, item: pd.Series, clusters: Sheet, layout: Layout) -> UserError:
    name, listed = item[_ITEM], clusters.ids(layout.item)[1]
    in_group = f" of {item[_GROUP]!r}" if layout.documents else ""
    similar = [other for other in listed if simplify_spelling(other) == simplify_spelling(name)]
    fix = (
        f"That has {similar[0]!r}, and ids are compared as text. Spell them the same in both."
        if similar and name not in similar
        else "List every item there, also one that is alone in its cluster, or name the right "
        "columns with ids and item."
    )
    return UserError(
        f"{place}: the item {name!r}{in_group} is not in the column {layout.item!r} of "
        f"{clusters.source}. {fix}"
    )


def _sort_items(items: pd.DataFrame, layout: Layout, sheet: Sheet) -> pd.DataFrame:
    items = items.astype({_GROUP: object, _ITEM: object})
    positions = pd.util.hash_array(items[_ITEM].to_numpy(object))
    if layout.ordered:
        positions = pd.to_numeric(items[_ITEM], errors="coerce").to_numpy()
        if np.isnan(positions).any():
            raise UserError(
                f"{sheet.source}: the id {items[_ITEM].iloc[np.isnan(positions).argmax()]!r} is no "
                "number, so it cannot be a position. Number the items, or leave out ordered."
            )
        if (tied := items.assign(place=positions).duplicated([_GROUP, "place"]).to_numpy()).any():
            raise UserError(
                f"{sheet.source}: the id {items[_ITEM].iloc[tied.argmax()]!r} is the same number "
                "as another, so their order is not known. Give each item a whole number."
            )
    return items.iloc[np.lexsort((positions, pd.factorize(items[_GROUP])[0]))].reset_index(
        drop=True
    )


def _distinct_pairs(
    pairs: Sheet, later: NDArray[np.intp], earlier: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Items, Items]:
    """Drop repeated pairs and self-pairs, and sort the rest as the decoders require."""
    _, rows = np.unique(
        later.astype(np.int64) * (later.max(initial=0) + 1) + earlier, return_index=True
    )
    rows = rows[later[rows] != earlier[rows]]
    if len(rows) < len(later):
        first = np.setdiff1d(np.arange(len(later)), rows)[0]
        notify(
            f"{pairs.location(first)}: {len(later) - len(rows)} row(s) repeat an earlier pair, in "
            "either direction, or pair an item with itself. They were left out."
        )
    return rows, later[rows].astype(np.int32), earlier[rows].astype(np.int32)


def _first_occurrences(values: Any) -> Items:
    _, firsts, positions = np.unique(values, return_index=True, return_inverse=True)
    return firsts[positions].astype(np.int32)


def _components(edges: list[tuple[Any, Any]], n_items: int) -> Items:
    """For each item, the first one that the edges connect it with."""
    one, other = (np.concatenate(side, dtype=np.int32) for side in zip(*edges, strict=True))
    return linking.clusters(np.ones(len(one), np.bool_), one, other, n_items)
