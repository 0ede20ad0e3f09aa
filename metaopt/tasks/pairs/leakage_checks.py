"""What would make the scores of own pairs wrong or flattering, though both tables read well."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify
from metaopt.tasks import leakage_checks
from metaopt.tasks.features import Matrix
from metaopt.tasks.pairs.graph import Graph, Layout, is_label
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import MISSING

_NO_CLUSTER = re.compile(
    r"-1|[-_]+|none|noise|singletons?|unique|unknown|unmatched|no[\W_]?(match|cluster)",
    re.IGNORECASE,
)
_SAMPLE = 1000  # pairs that show what a column holds


def answer_columns(
    pairs: Sheet, clusters: Sheet, layout: Layout, among: Sequence[str]
) -> list[str]:
    """The columns that hold each pair's label, or the gold cluster of one of its items."""

    def rows(sheet: Sheet, *columns: str) -> set[tuple[str, ...]]:
        return set(zip(*map(sheet.texts, filter(None, (layout.documents, *columns))), strict=True))

    gold, names = rows(clusters, layout.item, layout.cluster), set(clusters.texts(layout.cluster))
    some = pairs.only(np.arange(len(pairs)) % (len(pairs) // _SAMPLE + 1) == 0)

    def holds_clusters(name: str) -> bool:
        values = set(some.texts(name)) - MISSING
        if len(values) <= 2 or not values <= names:
            return False
        is_named = layout.cluster.lower() in name.lower()
        return is_named or any(rows(some, end, name) <= gold for end in (layout.left, layout.right))

    found = [name for name in among if is_label(pairs, name) or holds_clusters(name)]
    for name in found:
        notify(
            f"{pairs.source}: the column {name!r} looks like the answer, so it was left out: the "
            f"labels come from {clusters.source}. List it under ignore to agree, or list the "
            "features."
        )
    return found


def warn_of_doubtful_clusters(clusters: Sheet, layout: Layout) -> None:
    """Names that join what the user may mean to be apart, or part what is meant to be one."""
    codes, names = clusters.ids(layout.cluster, any_text=False)
    clusters.warn_of_spellings(layout.cluster)
    sizes = np.bincount(codes)
    for name, size in zip(names, sizes.tolist(), strict=True):
        is_heap = name == "0" and size > 3 * np.sort(sizes)[:-1].max(initial=1)
        if size > 1 and (_NO_CLUSTER.fullmatch(name) or (is_heap and not layout.documents)):
            notify(
                f"{clusters.source}: the {size} items of cluster {name} count as one cluster. If "
                "they are each alone, give each a cluster of its own."
            )
    # Where ids do not start anew in each document, the names of clusters may not either.
    if layout.documents:
        items, homes = (clusters.ids(name)[0] for name in (layout.item, layout.documents))
        if _count(items, codes) == _count(items) and _count(codes, homes) > len(names):
            notify(
                f"{clusters.source}: clusters of one name in different groups count as different "
                "clusters. If they are one, that flatters recall: take "
                f"{layout.documents!r} out of this table."
            )


def warn_of_lopsided_pairs(source: str, role: str, graph: Graph) -> None:
    """Pairs that were chosen by their answer, or that cover only a part of their clusters."""
    if not graph.labels.any():
        notify(
            f"{source}: no {role} pair is a match, so a model that links nothing scores best. "
            "Check that the gold clusters belong to these pairs."
        )
    elif graph.labels.all():
        notify(
            f"{source}: every {role} pair is a match, so no wrong link is possible, and scores on "
            "them will flatter. Give all candidate pairs."
        )
    matched = np.bincount(graph.key)[graph.key] > 1
    paired = np.zeros_like(matched)
    paired[graph.later] = paired[graph.earlier] = True
    if (missed := np.count_nonzero(matched & ~paired)) > matched.sum() / 2:
        notify(
            f"{source}: {missed} of the {matched.sum()} {role} items that have a match are in no "
            "pair, and still count. If they are of another split, take them out of the clusters."
        )


def warn_of_leaks(
    source: str, role: str, new: tuple[Graph, Matrix], seen: Sequence[tuple[Graph, Matrix]]
) -> None:
    """Dev or test pairs that are known already."""
    known = np.concatenate([_fingerprints(*each) for each in seen])
    leakage_checks.warn_of_repeats(source, role, _fingerprints(*new), known)
    graph = new[0]
    matches = np.count_nonzero(graph.labels)
    # Sets that number their items alike share some matches by chance.
    if (shared := max(_shared_matches(graph, other) for other, _ in seen)) > matches / 2:
        notify(
            f"{source}: {shared} of {matches} {role} matches lie in a gold cluster that the search "
            "also uses, so scores on them will mislead, unless the two sides only number their "
            "items alike. Split by cluster, and give each side the clusters of its own items."
        )


def _count(*columns: NDArray[np.intp]) -> int:
    """Of distinct rows."""
    return len(np.unique(np.column_stack(columns), axis=0))


def _shared_matches(graph: Graph, other: Graph) -> int:
    places = pd.Index(_names(other)).get_indexer(_names(graph))
    homes = np.where(places < 0, -1, other.key[places])
    one, two = homes[graph.later], homes[graph.earlier]
    return int(np.count_nonzero(graph.labels & (one == two) & (one >= 0)))


def _fingerprints(graph: Graph, matrix: Matrix) -> NDArray[np.uint64]:
    names = _names(graph)
    return leakage_checks.fingerprints(names[graph.later], names[graph.earlier], matrix)


def _names(graph: Graph) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(graph.items, index=False))
