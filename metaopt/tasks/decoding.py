"""From the scores of pairs to clusters. Rows are sorted by anaphor, then by antecedent."""

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.task import Mask, Scores

Items = NDArray[np.int32]

DIMENSIONS: dict[str, Dimension] = {
    "decoding.decoder": Choice(["closure", "closest-first", "best-first"], default="closure"),
    "decoding.threshold": Real(0.02, 0.98, default=0.5),
}


def decisions(scores: Scores, values: Values) -> Mask:
    """The rows called positive. A tie at the threshold is negative, as in a classifier."""
    return scores > values.number("decoding.threshold")


def links(scores: Scores, anaphor: Items, values: Values) -> Mask:
    """The positive rows that the decoder chooses: all of them, or one for each anaphor."""
    positive, decoder = decisions(scores, values), values["decoding.decoder"]
    if decoder == "closure":
        return positive
    return _one_for_each_anaphor(positive, scores, anaphor, decoder == "best-first")


@kernel
def _one_for_each_anaphor(positive: Mask, scores: Scores, anaphor: Items, best: bool) -> Mask:
    linked = np.zeros(len(positive), np.bool_)
    chosen = -1
    for row in range(len(positive)):
        if not positive[row]:
            continue
        if chosen >= 0 and anaphor[chosen] == anaphor[row]:
            if best and scores[row] < scores[chosen]:  # of equals, the closer wins
                continue
            linked[chosen] = False
        linked[row] = True
        chosen = row
    return linked


@kernel
def clusters(linked: Mask, anaphor: Items, antecedent: Items, n_items: int) -> Items:
    """Each item's cluster under the transitive closure of the links, named by its first item."""
    first = np.empty(n_items, np.int32)
    for item in range(n_items):
        first[item] = item
    for row in range(len(linked)):
        if linked[row]:
            one, other = _root(first, anaphor[row]), _root(first, antecedent[row])
            first[max(one, other)] = min(one, other)
    for item in range(n_items):
        first[item] = first[first[item]]  # earlier items already name their roots
    return first


@kernel
def _root(first: Items, item: int) -> int:
    while first[item] != item:
        first[item] = first[first[item]]
        item = first[item]
    return item
