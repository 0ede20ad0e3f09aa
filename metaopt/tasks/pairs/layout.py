"""Which columns of the two tables say what."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.errors import UserError, notify
from metaopt.tasks.sheets import Sheet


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
    ids = [name for name in pairs.columns if name != groups][:2] if ids is None else ids
    if isinstance(ids, str) or len(set(ids)) != 2 or len(ids) != 2:
        raise UserError(f"{pairs.source}: ids must name the columns of two items, not {ids!r}.")
    for name in filter(None, (*ids, groups)):
        pairs.column(name)
    free = [name for name in clusters.columns if name not in (groups, item, cluster)]
    if cluster is None:
        usual = [name for name in free if "cluster" in name.lower()]
        cluster = (
            usual[0] if len(usual) == 1 else free[-1] if 0 < len(free) <= 2 - bool(item) else None
        )
    item = item or next((name for name in free if name != cluster), None)
    if item is None or cluster is None:
        raise UserError(
            f"{clusters.source}: needs a column of items and one of clusters, and has "
            f'{", ".join(clusters.columns)}. Name them with item = "..." and cluster = "...".'
        )
    clusters.column(cluster)
    if groups is None or groups not in clusters.columns:
        return Layout(ids[0], ids[1], item, cluster, None, groups, ordered)
    _warn_of_cut_clusters(clusters, item, cluster, groups)
    return Layout(ids[0], ids[1], item, cluster, groups, None, ordered)


def _warn_of_cut_clusters(clusters: Sheet, item: str, cluster: str, groups: str) -> None:
    """Where ids do not start anew in each group, the names of clusters may not either."""
    codes, names = clusters.ids(cluster)
    pieces = len(np.unique(np.column_stack([codes, clusters.ids(groups)[0]]), axis=0))
    if pieces > len(names) and len(clusters.ids(item)[1]) == len(clusters):
        notify(
            f"{clusters.source}: clusters of one name in different groups count as different "
            f"clusters. If they are one, that flatters recall: take {groups!r} out of this table."
        )
