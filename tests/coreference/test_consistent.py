"""The decoder `consistent`, and the constraints that it gets from a text."""

import re
from itertools import combinations

import numpy as np
import pytest

from metaopt.coreference import build_table
from metaopt.coreference.annotation import parse_text
from metaopt.space import Values
from metaopt.tasks import linking
from metaopt.tasks.linking import ALONE, Constraints
from tests.resolving import needs_pipeline


def decoded(decoder, scores, anaphor, antecedent, constraints):
    values = Values({"decoding.decoder": decoder, "decoding.threshold": 0.5})
    linked = linking.links(scores, anaphor, antecedent, values, constraints)
    return linking.clusters(linked, anaphor, antecedent, len(constraints.identities)).tolist()


def by_definition(scores, pairs, identities, claims, nearby):
    chain_of, has_link = [{item} for item in range(len(identities))], set()

    def join(one, other):
        chain = chain_of[one] | chain_of[other]
        made = {(key, value) for item in chain for key, value in claims[item].tolist() if key}
        if is_possible := len(dict(made)) == len(made):
            for item in chain:
                chain_of[item] = chain
        return is_possible

    for one, other in pairs:
        if identities[one] == identities[other] > 0:
            join(one, other)
    is_nearby = [one - other <= nearby[one] for one, other in pairs]
    for _, score, (one, other) in sorted(zip(is_nearby, scores, pairs, strict=True), reverse=True):
        is_free = one not in has_link and ALONE not in identities[[one, other]]
        if score > 0.5 and is_free and join(one, other):
            has_link.add(one)
    return [min(chain) for chain in chain_of]


@pytest.mark.parametrize("seed", range(40))
def test_the_decoder_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    anaphor, antecedent = np.array(np.tril_indices(12, -1), np.int32)
    scores = rng.random(len(anaphor)).round(1) ** 2
    identities = rng.choice(np.array([0, 0, 0, 0, 1, 2, ALONE], np.int32), 12)
    claims = rng.integers(1, 3, (12, 3, 2), np.int32)
    claims[:, :, 0] = (claims[:, :, 0] + [0, 2, 4]) * (rng.random((12, 3)) < 0.4)
    constraints = Constraints(identities, claims, rng.integers(0, 3, 12, np.int32))
    found = decoded("consistent", scores, anaphor, antecedent, constraints)
    pairs = list(zip(anaphor.tolist(), antecedent.tolist(), strict=True))
    assert found == by_definition(scores, pairs, *constraints)
    given = scores, anaphor, antecedent, Constraints(*(0 * each for each in constraints))
    assert decoded("consistent", *given) == decoded("best-first", *given)


def chains_under(marked, score):
    """Return the entity and the chain of each word that is marked as in "Anna/1"."""
    text = re.sub(r"/\d", "", marked)
    document = parse_text(text, "en_core_web_sm")
    table = build_table([document], "predicted", language="en")
    scores = score(len(table.labels))
    chains = decoded("consistent", scores, table.anaphor, table.antecedent, table.constraints)
    ends = {mark.start() - 2 * n: mark[1] for n, mark in enumerate(re.finditer(r"/(\d)", marked))}
    found = {}
    for mention, chain in zip(table.mentions[0], chains, strict=True):
        if (end := document.offsets[mention.head][1]) in ends:
            found.setdefault(end, (ends[end], chain))
    assert len(found) == len(ends)
    return found.values()


@pytest.mark.slow
@needs_pipeline
@pytest.mark.parametrize(
    "marked",
    [
        '"I/1 am tired," said Anna/1.\n\n"I/2 am hungry," said Tom/2.',
        '"I/1 agree," Clara/1 said. "I/2 object," Helen/2 said.',
        '"I/1 agree," said the doctor/1.\n\n"I/2 object," said the nurse/2.',
        "Mary/1: I/1 am a doctor. Do you/2 work?\nJohn/2: I/2 am a teacher.",
        "Anna/1 Berg phoned Emma/2 Berg.",
        "Mr. Berg/1 came. She/2 left.",
        "My/1 sister/2 has a dog. The dog loves him/3.",
        '"So am I/2," answered his/1 aunt/2.',
        "Oliver/1: Sorry, I/1 am late.\nPriya/2: So am I/2.",
        "John/1 saw him/2.",
        "We met his/1 friend/2.",
        "The train/1 was late. It/2 was raining.",
        "The tables/1 fell. She/2 left.",
    ],
)
def test_no_scores_join_what_a_reader_keeps_apart(marked):
    rng = np.random.default_rng(0)
    for score in (np.zeros, np.ones, rng.random, rng.random):
        for (entity, chain), (other, its_chain) in combinations(chains_under(marked, score), 2):
            assert (entity == other) == (chain == its_chain)


@pytest.mark.slow
@needs_pipeline
def test_a_pronoun_prefers_its_own_sentence():
    document = parse_text("Tom said that he won. John said that he lost.", "en_core_web_sm")
    table = build_table([document], "predicted", language="en")
    assert [document.words[each.head] for each in table.mentions[0]] == ["Tom", "he", "John", "he"]
    scores = np.where(table.antecedent == 1, 0.9, 0.6)
    chains = decoded("consistent", scores, table.anaphor, table.antecedent, table.constraints)
    assert chains == [0, 0, 2, 2]


def test_the_rules_allow_the_chains_of_the_sample_corpus(sample):
    table = build_table(sample[0] + sample[1])
    found = decoded(
        "consistent", table.labels * 1.0, table.anaphor, table.antecedent, table.constraints
    )
    _, firsts, chain = np.unique(table.key_chains, return_index=True, return_inverse=True)
    assert np.mean(found == firsts[chain]) > 0.99
