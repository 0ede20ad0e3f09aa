import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from metaopt import UserError
from metaopt.space import Values
from metaopt.tasks import decoding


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

        linked = decoding.links(scores, anaphor, values)
        assert np.flatnonzero(linked).tolist() == plain_links(scores, anaphor, decoder, threshold)

        graph = coo_array((np.ones(linked.sum()), (anaphor[linked], antecedent[linked])), (n, n))
        _, component = connected_components(graph, directed=False)
        cluster = decoding.clusters(linked, anaphor, antecedent, n)
        assert np.array_equal(cluster[:, None] == cluster, component[:, None] == component)


def test_an_unknown_decoder_is_refused():
    values = Values({"decoding.decoder": "best-frist", "decoding.threshold": 0.5})
    with pytest.raises(UserError, match="best-first"):
        decoding.links(np.ones(1), np.ones(1, np.int32), values)
