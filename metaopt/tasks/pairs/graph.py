"""Which columns of the two tables say what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, notify
from metaopt.tasks import decoding
from metaopt.tasks.decoding import Items
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import loosely

_LABEL = re.compile(
    r"((gold|true)[\W_]?)?(labels?|class|target|y)|y_true|gold|(ground[\W_]?)?truth"
    r"|((is|gold|true)[\W_]?)?(match(ed)?|duplicate|dupe?|coref|coreferent)"
    r"|(is|gold|true)[\W_]?(link|same)|same[\W_]?(cluster|chain)",
    re.IGNORECASE,
)
_CLUSTER = re.compile(r"((gold|true)[\W_]?)?clusters?([\W_]?(id|no|name|label))?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    left: str
    right: str
    item: str
    cluster: str
    documents: str | None  # a column of both tables, within which ids and clusters are named
    blocks: str | None  # a column of the pairs alone
    ordered: bool  # ids are positions in a text


def find_layout(
    pairs: Sheet,
    clusters: Sheet,
    ids: Sequence[str] | None,
    item: str | None,
    cluster: str | None,
    groups: str | None,
    ordered: bool,
) -> Layout:
    """Columns that the user does not name are found by their usual name, or by their place."""
    if groups is not None:
        pairs.column(groups)
    if ids is None:
        ids = [name for name in pairs.columns if name != groups and not is_label(pairs, name)][:2]
    if isinstance(ids, str) or len(set(ids)) != 2 or len(ids) != 2:
        raise UserError(f"{pairs.source}: ids must name the columns of two items, not {ids!r}.")
    for name in ids:
        pairs.column(name)
    free = [name for name in clusters.columns if name not in (groups, item, cluster)]
    if not (item or cluster or any(map(_CLUSTER.fullmatch, free))) and set(ids) <= set(free):
        raise UserError(
            f"{clusters.source}: has the columns of pairs. Give gold clusters: a row for each "
            "item, with one name for all items that matches join."
        )
    cluster = cluster or _cluster_column(free, has_item=bool(item))
    item = item or _item_column([name for name in free if name != cluster], clusters, pairs, ids)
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
    """Whether a column is named as labels are, and holds no more than yes, no and unsure."""
    return bool(_LABEL.fullmatch(name)) and len(pairs.names(name)[1]) <= 3


def _item_column(free: list[str], clusters: Sheet, pairs: Sheet, ids: Sequence[str]) -> str | None:
    """The first, unless it may only count the rows, and a later one could be the items too."""
    columns = (clusters.texts(name) for name in free)
    first = next(columns, None)
    if any(first == [str(start + row) for row in range(len(clusters))] for start in (0, 1)):
        paired = {name for side in ids for name in pairs.ids(side)[1]}
        if any(other != first and paired.issubset(other) for other in columns):
            return None
    return free[0] if free else None


def _cluster_column(free: list[str], *, has_item: bool) -> str | None:
    """Among further columns only a plain name counts: `cluster_size` is not the cluster."""
    has_further = len(free) > (1 if has_item else 2)
    usual = [n for n in free if (_CLUSTER.fullmatch(n) if has_further else "cluster" in n.lower())]
    if len(usual) == 1:
        return usual[0]
    return free[-1] if free and not has_further else None


_GROUP, _ITEM, _CLUSTER = "group", "item", "cluster"


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    items: pd.DataFrame  # group and item by name, sorted by group and then by position
    key: Items  # each item's gold cluster, named by its first item
    parts: Items  # each item's document, or else the part that no pair, block or cluster leaves
    later: Items  # of each pair; sorted by this, then by `earlier`
    earlier: Items
    rows: NDArray[np.intp]  # each pair's row in its sheet

    @classmethod
    def of(cls, pairs: Sheet, clusters: Sheet | None, layout: Layout) -> "Graph":
        """Without `clusters`, the items are those in the pairs. Without their column, no key."""
        ends = [_named(pairs, side, layout) for side in (layout.left, layout.right)]
        listed = (
            pd.concat(ends).drop_duplicates() if clusters is None else _listed(clusters, layout)
        )
        items = _sorted(listed, layout, clusters or pairs)
        index = pd.MultiIndex.from_frame(items[[_GROUP, _ITEM]])
        one, other = (index.get_indexer(pd.MultiIndex.from_frame(end)) for end in ends)
        for found, end in zip((one, other), ends, strict=True):
            if clusters is not None and (found < 0).any():
                row = found.argmin()
                raise _unlisted(pairs.place(row), end.iloc[row], clusters, layout)
        rows, later, earlier = _distinct(pairs, np.maximum(one, other), np.minimum(one, other))
        key = _firsts(items.groupby([_GROUP, _CLUSTER if _CLUSTER in items else _ITEM]).ngroup())
        if layout.documents:
            parts = pd.factorize(items[_GROUP])[0]
        else:
            ties = [(later, earlier), (np.arange(len(key)), key)]
            if layout.blocks and layout.blocks in pairs.columns:
                ties.append((later, later[_firsts(pairs.ids(layout.blocks)[0][rows])]))
            parts = _components(ties, len(key))
        return cls(items[[_GROUP, _ITEM]], key, parts.astype(np.int32), later, earlier, rows)

    @property
    def labels(self) -> NDArray[np.bool_]:
        return np.asarray(self.key[self.later] == self.key[self.earlier])


def _texts(sheet: Sheet, column: str) -> pd.Categorical:
    return pd.Categorical.from_codes(*sheet.ids(column))


def _named(sheet: Sheet, column: str, layout: Layout) -> pd.DataFrame:
    groups = _texts(sheet, layout.documents) if layout.documents else ""
    return pd.DataFrame({_GROUP: groups, _ITEM: _texts(sheet, column)})


def _listed(clusters: Sheet, layout: Layout) -> pd.DataFrame:
    items = _named(clusters, layout.item, layout)
    if layout.cluster in clusters.columns:
        items[_CLUSTER] = clusters.ids(layout.cluster, any_text=False)[0]
    items = items.drop_duplicates()
    if (again := items.duplicated([_GROUP, _ITEM])).any():
        raise UserError(
            f"{clusters.place(again.idxmax())}: the item {items[_ITEM][again.idxmax()]!r} is in a "
            "second cluster. Keep one. If ids start anew in each document, name that column as "
            "groups; if in each of two tables, give each table's ids a prefix. If "
            f"{layout.item!r} holds no items, name the columns with item and cluster."
        )
    return items


def _unlisted(place: str, item: pd.Series, clusters: Sheet, layout: Layout) -> UserError:
    name, listed = item[_ITEM], clusters.ids(layout.item)[1]
    home = f" of {item[_GROUP]!r}" if layout.documents else ""
    alike = [other for other in listed if loosely(other) == loosely(name)]
    mend = (
        f"That has {alike[0]!r}, and ids are compared as text. Spell them the same in both."
        if alike and name not in alike
        else "List every item there, also one that is alone in its cluster, or name the right "
        "columns with ids and item."
    )
    return UserError(
        f"{place}: the item {name!r}{home} is not in the column {layout.item!r} of "
        f"{clusters.source}. {mend}"
    )


def _sorted(items: pd.DataFrame, layout: Layout, sheet: Sheet) -> pd.DataFrame:
    items = items.astype({_GROUP: object, _ITEM: object})
    places = pd.util.hash_array(items[_ITEM].to_numpy(object))
    if layout.ordered:
        places = pd.to_numeric(items[_ITEM], errors="coerce").to_numpy()
        if np.isnan(places).any():
            raise UserError(
                f"{sheet.source}: the id {items[_ITEM].iloc[np.isnan(places).argmax()]!r} is no "
                "number, so it cannot be a position. Number the items, or leave out ordered."
            )
        if (tied := items.assign(place=places).duplicated([_GROUP, "place"]).to_numpy()).any():
            raise UserError(
                f"{sheet.source}: the id {items[_ITEM].iloc[tied.argmax()]!r} is the same number "
                "as another, so their order is not known. Give each item a whole number."
            )
    return items.iloc[np.lexsort((places, pd.factorize(items[_GROUP])[0]))].reset_index(drop=True)


def _distinct(
    pairs: Sheet, later: NDArray[np.intp], earlier: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Items, Items]:
    """The first row of each pair of two items, in the decoders' order."""
    _, rows = np.unique(later.astype(np.int64) * (later.max() + 1) + earlier, return_index=True)
    rows = rows[later[rows] != earlier[rows]]
    if len(rows) < len(later):
        first = np.setdiff1d(np.arange(len(later)), rows)[0]
        notify(
            f"{pairs.place(first)}: {len(later) - len(rows)} row(s) repeat an earlier pair, in "
            "either direction, or pair an item with itself. They were left out."
        )
    return rows, later[rows].astype(np.int32), earlier[rows].astype(np.int32)


def _firsts(values: Any) -> Items:
    """For each value, the place where it first occurs."""
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return firsts[places].astype(np.int32)


def _components(ties: list[tuple[Any, Any]], n_items: int) -> NDArray[np.intp]:
    one, other = (np.concatenate(side, dtype=np.int32) for side in zip(*ties, strict=True))
    firsts = decoding.clusters(np.ones(len(one), np.bool_), one, other, n_items)
    return np.unique(firsts, return_inverse=True)[1]
