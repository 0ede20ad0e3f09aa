"""Warn about pairs and gold clusters that are valid, but would make scores misleading."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify, warn_of_leak
from metaopt.tasks import leakage_checks
from metaopt.tasks.columns import Matrix
from metaopt.tasks.pairs.graph import Graph, Layout, is_label
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import MISSING

_NO_CLUSTER = re.compile(
    r"-1|[-_]+|none|noise|singletons?|unique|unknown|unmatched|no[\W_]?(match|cluster)",
    re.IGNORECASE,
)
_SAMPLE = 1000  # the number of pairs inspected


def find_label_columns(
    pairs: Sheet, clusters: Sheet, layout: Layout, among: Sequence[str]
) -> list[str]:
    """Find the columns that hold a pair's label or an item's gold cluster."""

    def rows(sheet: Sheet, *columns: str) -> set[tuple[str, ...]]:
        return set(zip(*map(sheet.texts, filter(None, (layout.documents, *columns))), strict=True))

    gold, names = rows(clusters, layout.item, layout.cluster), set(clusters.texts(layout.cluster))
    sample = pairs.subset(np.arange(len(pairs)) % (len(pairs) // _SAMPLE + 1) == 0)

    def holds_clusters(name: str) -> bool:
        values = set(sample.texts(name)) - MISSING
        if len(values) <= 2 or not values <= names:
            return False
        is_named = layout.cluster.lower() in name.lower()
        return is_named or any(
            rows(sample, end, name) <= gold for end in (layout.left, layout.right)
        )

    return [name for name in among if is_label(pairs, name) or holds_clusters(name)]


def warn_of_ambiguous_clusters(clusters: Sheet, layout: Layout) -> None:
    """Warn about cluster names that may merge or split clusters unintentionally."""
    codes, names = clusters.ids(layout.cluster, any_text=False)
    clusters.warn_of_spellings(layout.cluster)
    sizes = np.bincount(codes)
    for name, size in zip(names, sizes.tolist(), strict=True):
        is_catch_all = name == "0" and size > 3 * np.sort(sizes)[:-1].max(initial=1)
        if size > 1 and (_NO_CLUSTER.fullmatch(name) or (is_catch_all and not layout.documents)):
            warn_of_leak(
                f"{clusters.source}: the {size} items of cluster {name} count as one cluster. If "
                "they are singletons, give each a cluster of its own."
            )
    # If item ids are unique across documents, cluster names may be meant that way too.
    if layout.documents:
        items, documents = (clusters.ids(name)[0] for name in (layout.item, layout.documents))
        if _count_distinct(items, codes) == _count_distinct(items) and _count_distinct(
            codes, documents
        ) > len(names):
            warn_of_leak(
                f"{clusters.source}: clusters of one name in different groups count as different "
                "clusters. If they are one, recall will be too high: take "
                f"{layout.documents!r} out of this table."
            )


def warn_of_biased_pairs(source: str, role: str, graph: Graph) -> None:
    """Warn if all pairs have the same label, or if most matched items occur in no pair."""
    if not graph.labels.any():
        warn_of_leak(
            f"{source}: no {role} pair is a match, so a model that links nothing scores best. "
            "Check that the gold clusters belong to these pairs."
        )
    elif graph.labels.all():
        warn_of_leak(
            f"{source}: every {role} pair is a match, so no wrong link is possible, and scores on "
            "them will be too high. Give all candidate pairs."
        )
    matched = np.bincount(graph.key)[graph.key] > 1
    paired = np.zeros_like(matched)
    paired[graph.later] = paired[graph.earlier] = True
    if (missed := np.count_nonzero(matched & ~paired)) > matched.sum() / 2:
        notify(
            f"{source}: {missed} of the {matched.sum()} {role} items that have a match are in no "
            "pair, and still count. If they belong to another split, take them out of the clusters."
        )


def warn_of_overlap(
    source: str, role: str, new: tuple[Graph, Matrix], seen: Sequence[tuple[Graph, Matrix]]
) -> None:
    """Warn if dev or test pairs, or their gold clusters, occur in data that the search uses."""
    known = np.concatenate([_pair_hashes(*each) for each in seen])
    leakage_checks.check_repeats(source, role, _pair_hashes(*new), known)
    graph = new[0]
    matches = np.count_nonzero(graph.labels)
    # Data sets with the same numbering of items share some matches by chance.
    if (shared := max(_shared_matches(graph, other) for other, _ in seen)) > matches / 2:
        warn_of_leak(
            f"{source}: {shared} of {matches} {role} matches lie in a gold cluster that the search "
            "also uses, so scores on them will mislead, unless the two sides only number their "
            "items alike. Split by cluster, and give each side the clusters of its own items."
        )


def _count_distinct(*columns: NDArray[np.intp]) -> int:
    return len(np.unique(np.column_stack(columns), axis=0))


def _shared_matches(graph: Graph, other: Graph) -> int:
    places = pd.Index(_item_hashes(other)).get_indexer(_item_hashes(graph))
    clusters = np.where(places < 0, -1, other.key[places])
    one, two = clusters[graph.later], clusters[graph.earlier]
    return int(np.count_nonzero(graph.labels & (one == two) & (one >= 0)))


def _pair_hashes(graph: Graph, matrix: Matrix) -> NDArray[np.uint64]:
    names = _item_hashes(graph)
    return leakage_checks.row_hashes(names[graph.later], names[graph.earlier], *matrix.T)


def _item_hashes(graph: Graph) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(graph.items, index=False))
