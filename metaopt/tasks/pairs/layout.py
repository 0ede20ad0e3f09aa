"""Which columns of the two tables say what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from metaopt.errors import UserError
from metaopt.tasks.sheets import Sheet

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
