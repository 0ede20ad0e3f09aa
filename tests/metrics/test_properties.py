"""What must hold of any key and response, on seeded random documents."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

from metaopt.metrics import Matching, PreparedKey, get_metric, score
from tests.metrics import oracle
from tests.metrics.examples import CLUSTER_METRICS, random_corpus, random_mentions

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
SETTINGS = product(("exact", "head", "partial"), ("keep", "drop"), ("dependent", "linear"))
every_matching = pytest.mark.parametrize("matching", [Matching(*s) for s in SETTINGS], ids=str)


def scored(key, response, matching):
    return score(key, response, CLUSTER_METRICS, matching)


def assert_same(found, expected):
    for name in CLUSTER_METRICS:
        assert found[name] == pytest.approx(expected[name], abs=1e-12), name


@every_matching
def test_arrays_equal_plain_sets(matching):
    rng = random.Random(0)
    for _ in range(60):
        key, response = random_corpus(rng), random_corpus(rng)
        assert_same(scored(key, response, matching), oracle.scores(key, response, matching))


@every_matching
def test_a_key_is_perfect_against_itself(matching):
    key = random_corpus(random.Random(1), documents=40, most=20)
    scores = scored(key, key, matching)
    for name in CLUSTER_METRICS:
        assert scores[name] == pytest.approx(dict.fromkeys(scores[name], 1)), name


@every_matching
def test_the_order_of_documents_chains_and_mentions_is_nothing(matching):
    rng = random.Random(2)

    def shuffled(items):
        return tuple(rng.sample(items, len(items)))

    def scrambled(corpus):
        return shuffled([d.with_chains(shuffled(list(map(shuffled, d.chains)))) for d in corpus])

    key, response = random_corpus(rng, 40, most=20), random_corpus(rng, 40, most=20)
    expected = scored(key, response, matching)
    assert_same(scored(scrambled(key), scrambled(response), matching), expected)


@pytest.mark.parametrize("singletons", ["keep", "drop"])
def test_swapping_sides_swaps_recall_and_precision(singletons):
    rng, matching = random.Random(3), Matching(singletons=singletons)
    key, response = random_corpus(rng, 30, most=20), random_corpus(rng, 30, most=20)
    forth, back = scored(key, response, matching), scored(response, key, matching)
    for name in set(CLUSTER_METRICS) - {"b3-0", "conll"}:
        assert forth[name]["recall"] == pytest.approx(back[name]["precision"]), name
        assert forth[name]["f1"] == pytest.approx(back[name]["f1"]), name


@every_matching
def test_a_key_prepared_once_equals_file_scoring_in_any_thread(matching):
    rng = random.Random(4)
    key = random_corpus(rng, 4, most=14)
    candidates = [random_mentions(rng, most=25) for _ in key]
    prepared = PreparedKey(key, candidates, matching)
    owned = [(d, mention) for d, mentions in enumerate(candidates) for mention in mentions]
    starts = np.cumsum([0, *map(len, candidates)])
    trials = [
        np.array([rng.choice([-1, *range(starts[d], starts[d + 1])[:5]]) for d, _ in owned])
        for _ in range(20)
    ]

    def through_arrays(ids):
        comparison = prepared.compare(ids)
        metrics = map(get_metric, CLUSTER_METRICS)
        return {m.name: m.details(m.counts(comparison).sum(axis=0)) for m in metrics}

    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(through_arrays, trials))
    for ids, found in zip(trials, results, strict=True):
        chains = [{} for _ in key]
        for (d, mention), chain in zip(owned, ids, strict=True):
            if chain >= 0:
                chains[d][chain] = (*chains[d].get(chain, ()), mention)
        response = [d.with_chains(tuple(c.values())) for d, c in zip(key, chains, strict=True)]
        assert_same(found, scored(key, response, matching))
