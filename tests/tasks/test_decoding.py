import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from metaopt import UserError
from metaopt.space import Values
from metaopt.tasks import linking


def plain_links(scores, anaphor, decoder, threshold):
    positive = [row for row, score in enumerate(scores) if score > threshold]
    if decoder == "closure":
        return positive
    rank = (lambda row: row) if decoder == "closest-first" else (lambda row: (scores[row], row))
    mentions = sorted({anaphor[row] for row in positive})
    return [max((row for row in positive if anaphor[row] == m), key=rank) for m in mentions]


@pytest.mark.parametrize("decoder", ["closure", "closest-first", "best-first"])
def test_decoders_equal_their_definitions_with_ties(decoder):
    rng = np.random.default_rng(0)
    for _ in range(100):
        n = int(rng.integers(1, 14))
        anaphor, antecedent = (side.astype(np.int32) for side in np.tril_indices(n, -1))
        scores = rng.choice([0, 0.25, 0.5, 0.75, 1], len(anaphor), p=[0.7, 0.1, 0.1, 0.05, 0.05])
        threshold = float(rng.choice([0.25, 0.5]))
        values = Values({"decoding.decoder": decoder, "decoding.threshold": threshold})

        linked = linking.links(scores, anaphor, antecedent, values)
        assert np.flatnonzero(linked).tolist() == plain_links(scores, anaphor, decoder, threshold)

        graph = coo_array((np.ones(linked.sum()), (anaphor[linked], antecedent[linked])), (n, n))
        _, component = connected_components(graph, directed=False)
        cluster = linking.clusters(linked, anaphor, antecedent, n)
        assert np.array_equal(cluster[:, None] == cluster, component[:, None] == component)


def test_an_unknown_decoder_is_refused():
    values = Values({"decoding.decoder": "best-frist", "decoding.threshold": 0.5})
    with pytest.raises(UserError, match="best-first"):
        linking.links(np.ones(1), np.ones(1, np.int32), np.zeros(1, np.int32), values)


def average_linked(scores, anaphor, antecedent, n, threshold):
    values = Values({"decoding.decoder": "average-link", "decoding.threshold": threshold})
    linked = linking.links(scores, anaphor, antecedent, values)
    cluster = linking.clusters(linked, anaphor, antecedent, n)
    return {frozenset(np.flatnonzero(cluster == each).tolist()) for each in cluster}


def test_average_link_equals_its_definition():
    rng = np.random.default_rng(0)
    for _ in range(200):
        n, threshold = int(rng.integers(2, 16)), float(rng.choice([0.2, 0.4, 0.6]))
        pairs = np.array(np.tril_indices(n, -1), np.int32)
        anaphor, antecedent = map(np.ascontiguousarray, pairs[:, rng.random(pairs.shape[1]) < 0.7])
        scores = rng.random(len(anaphor)) ** 2
        of = {item: frozenset([item]) for item in range(n)}
        for row in np.argsort(-scores)[: np.sum(scores > threshold)]:
            one, other = of[anaphor[row]], of[antecedent[row]]
            ends = zip(scores, anaphor, antecedent, strict=True)
            between = [s for s, a, b in ends if {of[a], of[b]} == {one, other}]
            if sum(between) / max(len(between), min(len(one), len(other))) > threshold:
                of |= dict.fromkeys(one | other, one | other)
        assert average_linked(scores, anaphor, antecedent, n, threshold) == set(of.values())


@pytest.mark.parametrize("others_are_scored", [True, False])
def test_one_wrong_link_does_not_merge_two_chains(others_are_scored):
    anaphor, antecedent = (side.astype(np.int32) for side in np.tril_indices(6, -1))
    scores = np.where(anaphor // 3 == antecedent // 3, 0.95, 0.0)
    scores[(anaphor == 3) & (antecedent == 2)] = 0.9
    kept = (scores > 0) | others_are_scored
    found = average_linked(scores[kept], anaphor[kept], antecedent[kept], 6, 0.5)
    assert found == {frozenset({0, 1, 2}), frozenset({3, 4, 5})}
