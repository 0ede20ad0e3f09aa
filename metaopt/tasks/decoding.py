"""Turn the scores of pairs into links, and links into clusters.

Rows are sorted by anaphor, then by antecedent. A decoder chooses which of the positive rows
become links. To add one, write a function like `best_first` and list it in `DECODERS`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.errors import unknown_name
from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.task import Mask, Scores

Items = NDArray[np.int32]


def closure(positive: Mask, scores: Scores, anaphor: Items) -> Mask:
    """Link every positive pair."""
    return positive


def closest_first(positive: Mask, scores: Scores, anaphor: Items) -> Mask:
    """Link each anaphor to its closest positive antecedent."""
    return _one_for_each_anaphor(positive, scores, anaphor, False)


def best_first(positive: Mask, scores: Scores, anaphor: Items) -> Mask:
    """Link each anaphor to its positive antecedent with the highest score."""
    return _one_for_each_anaphor(positive, scores, anaphor, True)


DECODERS: dict[str, Callable[[Mask, Scores, Items], Mask]] = {
    "closure": closure,
    "closest-first": closest_first,
    "best-first": best_first,
}

DIMENSIONS: dict[str, Dimension] = {
    "decoding.decoder": Choice(list(DECODERS), default="closure"),
    "decoding.threshold": Real(0.02, 0.98, default=0.5),
}


def decisions(scores: Scores, values: Values) -> Mask:
    """Return the rows predicted positive. A score equal to the threshold is negative."""
    return scores > values.number("decoding.threshold")


def links(scores: Scores, anaphor: Items, values: Values) -> Mask:
    """Return the rows that the decoder named in `values` links."""
    if (name := str(values["decoding.decoder"])) not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    return DECODERS[name](decisions(scores, values), scores, anaphor)


@kernel
def _one_for_each_anaphor(positive: Mask, scores: Scores, anaphor: Items, best: bool) -> Mask:
    linked = np.zeros(len(positive), np.bool_)
    chosen = -1
    for row in range(len(positive)):
        if not positive[row]:
            continue
        if chosen >= 0 and anaphor[chosen] == anaphor[row]:
            if best and scores[row] < scores[chosen]:  # on a tie, the closer one wins
                continue
            linked[chosen] = False
        linked[row] = True
        chosen = row
    return linked


@kernel
def clusters(linked: Mask, anaphor: Items, antecedent: Items, n_items: int) -> Items:
    """Return the transitive closure of the links: for each item, the first item of its cluster."""
    first = np.empty(n_items, np.int32)
    for item in range(n_items):
        first[item] = item
    for row in range(len(linked)):
        if linked[row]:
            one, other = _root(first, anaphor[row]), _root(first, antecedent[row])
            first[max(one, other)] = min(one, other)
    for item in range(n_items):
        first[item] = first[first[item]]  # earlier items already point to their roots
    return first


@kernel
def _root(first: Items, item: int) -> int:
    while first[item] != item:
        first[item] = first[first[item]]
        item = first[item]
    return item
