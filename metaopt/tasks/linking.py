"""Turn the scores of pairs into links, and links into clusters.

A decoder chooses which of the positive pairs become links. To add one, write a function like
`best_first` and list it in `DECODERS`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.errors import unknown_name
from metaopt.space import Choice, Dimension, Values
from metaopt.tasks.decoding import THRESHOLD, THRESHOLDS
from metaopt.tasks.task import Mask, Scores

Items = NDArray[np.int32]


class ScoredPairs(NamedTuple):
    """Pairs of items, sorted by anaphor and then by antecedent."""

    scores: Scores
    anaphor: Items
    antecedent: Items
    threshold: float

    @property
    def positive(self) -> Mask:
        return self.scores > self.threshold


def closure(pairs: ScoredPairs) -> Mask:
    """Link every positive pair."""
    return pairs.positive


def closest_first(pairs: ScoredPairs) -> Mask:
    """Link each anaphor to its closest positive antecedent."""
    return _one_for_each_anaphor(pairs.positive, pairs.scores, pairs.anaphor, False)


def best_first(pairs: ScoredPairs) -> Mask:
    """Link each anaphor to its positive antecedent with the highest score."""
    return _one_for_each_anaphor(pairs.positive, pairs.scores, pairs.anaphor, True)


def average_link(pairs: ScoredPairs) -> Mask:
    """Merge two clusters only if the mean score of the pairs between them is positive.

    Positive pairs propose the merges, from the highest score down. If fewer pairs lie between two
    clusters than the smaller one has items, the missing ones count as 0. So a single wrong link
    is outvoted, whether or not the other pairs were scored.
    """
    positive = np.flatnonzero(pairs.positive)
    proposals = positive[np.argsort(-pairs.scores[positive], kind="stable")]
    n_items = int(pairs.anaphor.max(initial=0)) + 1
    return _merge_by_mean(proposals, n_items, *pairs)


DECODERS: dict[str, Callable[[ScoredPairs], Mask]] = {
    "closure": closure,
    "closest-first": closest_first,
    "best-first": best_first,
    "average-link": average_link,
}
READS_POSITIVES_ONLY = ("closure", "closest-first", "best-first")

DIMENSIONS: dict[str, Dimension] = {
    "decoding.decoder": Choice(list(DECODERS), default="closure"),
    THRESHOLD: THRESHOLDS,
}


def links(scores: Scores, anaphor: Items, antecedent: Items, values: Values) -> Mask:
    """Return the rows that the decoder named in `values` links."""
    if (name := str(values["decoding.decoder"])) not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    threshold = float(values.number("decoding.threshold"))
    return DECODERS[name](ScoredPairs(scores, anaphor, antecedent, threshold))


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
def _merge_by_mean(
    proposals: NDArray[np.intp],
    n_items: int,
    scores: Scores,
    anaphor: Items,
    antecedent: Items,
    threshold: float,
) -> Mask:
    starts, rows = _rows_by_item(anaphor, antecedent, n_items)
    cluster, next_member = np.arange(n_items), np.arange(n_items)  # members form a ring
    size = np.ones(n_items, np.intp)
    refused = np.full((n_items, 2), -1)  # a cluster's last refused partner, and their joint size
    linked = np.zeros(len(scores), np.bool_)
    for proposal in proposals:
        small, large = cluster[anaphor[proposal]], cluster[antecedent[proposal]]
        if size[small] > size[large]:
            small, large = large, small
        joint = size[small] + size[large]
        if small == large or (refused[small, 0] == large and refused[small, 1] == joint):
            continue
        total, count, item = 0.0, 0, small
        for _ in range(size[small]):
            for row in rows[starts[item] : starts[item + 1]]:
                if cluster[anaphor[row] + antecedent[row] - item] == large:
                    total, count = total + scores[row], count + 1
            item = next_member[item]
        if total <= threshold * max(count, size[small]):
            refused[small, 0], refused[small, 1] = large, joint
            continue
        for _ in range(size[small]):
            cluster[item], item = large, next_member[item]
        next_member[small], next_member[large] = next_member[large], next_member[small]
        size[large], linked[proposal] = joint, True
    return linked


@kernel
def _rows_by_item(anaphor: Items, antecedent: Items, n_items: int) -> tuple[Items, Items]:
    """Return `starts` and `rows`, such that an item is in `rows[starts[item]:starts[item + 1]]`."""
    starts = np.zeros(n_items + 2, np.int32)
    for row in range(len(anaphor)):
        starts[anaphor[row] + 2] += 1
        starts[antecedent[row] + 2] += 1
    for item in range(n_items):
        starts[item + 2] += starts[item + 1]
    rows = np.empty(2 * len(anaphor), np.int32)
    for row in range(len(anaphor)):
        for item in (anaphor[row], antecedent[row]):
            rows[starts[item + 1]] = row
            starts[item + 1] += 1
    return starts, rows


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
