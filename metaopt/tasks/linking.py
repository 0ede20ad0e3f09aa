"""Turn the scores of pairs into links, and links into clusters.

A decoder chooses which of the positive pairs become links. To add one, write a function like
`best_first` and list it in `DECODERS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.errors import UserError, unknown_name
from metaopt.space import Choice, Dimension, Values
from metaopt.tasks.decoding import THRESHOLD, THRESHOLDS
from metaopt.tasks.task import Mask, Scores

Items = NDArray[np.int32]
ALONE = -1
RULES = "rules"  # no decoder of scores: the baseline that links the rule-based entities


class Constraints(NamedTuple):
    """What is certain about items, whatever their scores.

    Items with the same identity are one entity. An identity is 0 if it is unknown, and `ALONE` for
    an item that takes no link. `claims` has the shape items × claims × 2, and holds a small key, or
    0 for none, and a value. No cluster has two values for one key. An item prefers the `nearby`
    items just before it to all others.
    """

    identities: Items
    claims: Items
    nearby: Items

    def joins(self, anaphor: Items, antecedent: Items) -> Mask:
        own = self.identities[anaphor]
        return np.asarray((own > 0) & (own == self.identities[antecedent]))


class ScoredPairs(NamedTuple):
    """Pairs of items, sorted by anaphor and then by antecedent."""

    scores: Scores
    anaphor: Items
    antecedent: Items
    threshold: float
    constraints: Constraints | None = None
    by_item: Callable[[], tuple[Items, Items]] | None = None  # a cached `rows_by_item`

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


def consistent(pairs: ScoredPairs) -> Mask:
    """Link each anaphor to its best positive antecedent whose cluster does not clash with its own.

    Items of one identity are linked first, then nearby pairs, and then the others, each from the
    highest score down. Without constraints, the links are those of `best_first`.
    """
    if pairs.constraints is None:
        return best_first(pairs)
    scores, anaphor, antecedent, threshold = pairs[:4]
    identities, claims, nearby = pairs.constraints
    certain, likely = _proposals(scores, anaphor, antecedent, threshold, identities)
    is_nearby = anaphor[likely] - antecedent[likely] <= nearby[anaphor[likely]]
    order = np.lexsort((scores[likely], is_nearby))[::-1]  # on a tie, the closer one wins
    proposals = np.concatenate([certain, likely[order]])
    return _merge_unless_clashing(proposals, len(certain), anaphor, antecedent, claims)


def average_link(pairs: ScoredPairs) -> Mask:
    """Merge two clusters only if the mean score of the pairs between them is positive.

    Positive pairs propose the merges, from the highest score down. If fewer pairs lie between two
    clusters than the smaller one has items, the missing ones count as 0. So a single wrong link
    is outvoted, whether or not the other pairs were scored.
    """
    positive = np.flatnonzero(pairs.positive)
    proposals = positive[np.argsort(-pairs.scores[positive], kind="stable")]
    scores, anaphor, antecedent, threshold, _, by_item = pairs
    starts, rows = by_item() if by_item else rows_by_item(anaphor, antecedent)
    return _merge_by_mean(proposals, starts, rows, scores, anaphor, antecedent, threshold)


DECODERS: dict[str, Callable[[ScoredPairs], Mask]] = {
    "closure": closure,
    "closest-first": closest_first,
    "best-first": best_first,
    "average-link": average_link,
    "consistent": consistent,
}
READS_POSITIVES_ONLY = ("closure", "closest-first", "best-first", "consistent")

# Only a task with constraints offers `consistent`.
DIMENSIONS: dict[str, Dimension] = {
    "decoding.decoder": Choice([n for n in DECODERS if n != "consistent"], default="closure"),
    THRESHOLD: THRESHOLDS,
}


def links(scores: Scores, anaphor: Items, antecedent: Items, values: Values, *known: Any) -> Mask:
    """Return the rows that the decoder in `values` links. `known` completes `ScoredPairs`."""
    if (name := str(values["decoding.decoder"])) == RULES:
        raise UserError("rules resolves coreference, and own pairs have no rules. Use default.")
    if name not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    threshold = float(values.number(THRESHOLD))
    return DECODERS[name](ScoredPairs(scores, anaphor, antecedent, threshold, *known))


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
def _proposals(
    scores: Scores, anaphor: Items, antecedent: Items, threshold: float, identities: Items
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows within one identity, and the positive rows that may be linked."""
    certain, likely = [0][:0], [0][:0]  # empty lists, whose type numba can tell
    for row in range(len(scores)):
        own = identities[anaphor[row]]
        if own > 0 and own == identities[antecedent[row]]:
            certain.append(row)
        if scores[row] > threshold and own != ALONE and identities[antecedent[row]] != ALONE:
            likely.append(row)
    return np.array(certain), np.array(likely)


@kernel
def _merge_unless_clashing(
    proposals: NDArray[np.intp], n_certain: int, anaphor: Items, antecedent: Items, claims: Items
) -> Mask:
    """The first `n_certain` proposals leave their anaphor free to take one more link."""
    n_items = len(claims)
    cluster, next_member = np.arange(n_items), np.arange(n_items)  # members form a ring
    size, has_link = np.ones(n_items, np.intp), np.zeros(n_items, np.bool_)
    refused = np.full(n_items, -1)  # a cluster's last refused partner; a clash never goes away
    n_keys = claims[:, :, 0].max() + 1 if claims.size else 0
    claimed_in, claimed = np.full(n_keys, -1), np.zeros(n_keys, np.int32)
    linked = np.zeros(len(anaphor), np.bool_)
    for rank, row in enumerate(proposals):
        small, large = cluster[anaphor[row]], cluster[antecedent[row]]
        if size[small] > size[large]:
            small, large = large, small
        has_link[anaphor[row]] |= small == large and rank >= n_certain
        if has_link[anaphor[row]] or small == large or refused[small] == large:
            continue
        item = small
        for _ in range(size[small]):
            for key, value in claims[item]:
                claimed_in[key], claimed[key] = row, value
            item = next_member[item]
        item = large
        for _ in range(size[large]):
            for key, value in claims[item]:
                if key and claimed_in[key] == row and claimed[key] != value:
                    refused[small] = large
            item = next_member[item]
        if refused[small] == large:
            continue
        for _ in range(size[small]):
            cluster[small], small = large, next_member[small]
        next_member[small], next_member[large] = next_member[large], next_member[small]
        size[large] += size[small]
        linked[row], has_link[anaphor[row]] = True, rank >= n_certain
    return linked


@kernel
def _merge_by_mean(
    proposals: NDArray[np.intp],
    starts: Items,
    rows: Items,
    scores: Scores,
    anaphor: Items,
    antecedent: Items,
    threshold: float,
) -> Mask:
    n_items = len(starts) - 2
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
def rows_by_item(anaphor: Items, antecedent: Items) -> tuple[Items, Items]:
    """Return `starts` and `rows`, such that an item is in `rows[starts[item]:starts[item + 1]]`."""
    n_items = anaphor.max() + 1 if len(anaphor) else 1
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
