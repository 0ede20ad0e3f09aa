import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

import metaopt
from metaopt import Comparison, Document, Matching, Mention, UserError, get_metric, score
from metaopt.coreference import mention_types
from metaopt.corpus.document import Syntax
from metaopt.metrics import Decisions, compare
from metaopt.metrics.pooling import part_of
from tests import mention_oracle as oracle
from tests.searching import quietly

PRONOUNS = get_metric("pronouns")


@pytest.mark.parametrize("singletons", ["keep", "drop"])
@pytest.mark.parametrize("seed", range(20))
def test_pronoun_accuracy_equals_its_plain_definition(seed, singletons):
    keys, responses, _ = oracle.random_systems(seed)
    expected = []
    for key, response in zip(keys, responses, strict=True):
        words = range(len(key.words))
        asked = [w for w in words if oracle.description(w, key, singletons)[1] == "pronoun"]
        right = [w for w in asked if oracle.outcome(w, key, response, singletons) == "right"]
        expected.append([len(right), len(asked)])
    matching = Matching(singletons=singletons)
    assert PRONOUNS.counts(compare(keys, responses, matching)).tolist() == expected
    parts = [compare(*pair, matching) for pair in zip(keys, responses, strict=True)]
    joined = pickle.loads(pickle.dumps(Comparison.joined(parts)))
    assert PRONOUNS.counts(joined).tolist() == expected


def test_neither_one_chain_nor_no_link_scores_well(sample):
    keys = sample[1]
    merged = [key.with_chains((tuple(key.mentions),)) for key in keys]
    apart = [key.with_chains(tuple((m,) for m in key.mentions)) for key in keys]
    accuracy = [PRONOUNS.counts(compare(keys, side)).sum(0) for side in (keys, merged)]
    assert PRONOUNS.score(accuracy[0]) == 1 and PRONOUNS.score(accuracy[1]) < 0.5
    with pytest.warns(metaopt.Notice, match="singleton"):
        assert score(keys, apart, "pronouns")["pronouns"] == {"score": 0}


@pytest.mark.parametrize("seed", range(5))
def test_each_entry_has_its_own_words_and_type(seed):
    keys, responses, _ = oracle.random_systems(seed)
    comparison = compare(keys, responses, Matching(singletons="drop"))
    mentions = comparison.mentions
    columns = comparison.groups, mentions.spans, mentions.words, mention_types(mentions)
    for entry, (group, span, words, type_) in enumerate(zip(*columns, strict=True)):
        key = mentions.documents[group]
        assert words == (key.words[span.start],) and type_ == oracle.TYPES[oracle.TAGS[words[0]]]
        for chains, side in ((comparison.key, keys), (comparison.response, responses)):
            assert (chains[entry] >= 0) == (span.start in oracle.entities(side[group], "drop"))


@pytest.mark.parametrize(
    "syntax", [Syntax(), Syntax(xpos=("NNP", "VBD", "DT", "NN", "IN", "PRP", "CC", "PRP$", "NN"))]
)
def test_types_need_no_tree(syntax):
    spans = [(0, 1), (2, 6), (5, 6), (7, 8), (7, 9)]
    words = ("Ann", "met", "the", "man", "with", "him", "and", "his", "dog")
    key = Document("d", words, (0,), (tuple(Mention(*span) for span in spans),), syntax=syntax)
    types = mention_types(compare(key, key).mentions)
    assert " ".join(types) == "proper common pronoun pronoun common"


def test_guessing_pronouns_in_an_unknown_language_warns():
    key = Document("d", ("Marie", "dort", "elle", "rêve"), (0,), ((Mention(0, 1), Mention(2, 3)),))
    with pytest.warns(metaopt.Notice, match="Use a key with tags"):
        score(key, key, "pronouns")


def test_a_function_gets_the_mentions_only_if_it_requires_them():
    def long_words(key, response, mentions):
        return sum(len(mentions.words[entry][0]) > 2 for chain in key for entry in chain)

    key = oracle.random_systems(0, documents=1)[0][0]
    expected = sum(len(key.words[mention.start]) > 2 for mention in key.mentions)
    assert score(key, key, long_words)["long_words"] == {"score": expected}
    assert score(key, key, lambda key, response, mentions=7: mentions)["lambda"] == {"score": 7}


def test_an_attribute_is_computed_once_for_all_responses():
    key, calls = oracle.random_systems(0, documents=1)[0][0], []

    def starts(document, mentions):
        calls.append(document)
        return [mention.start for mention in mentions]

    prepared = metaopt.metrics.PreparedKey([key], [key.mentions], Matching())
    for seed in range(3):
        chains = np.array(random.Random(seed).choices(range(-1, 3), k=len(key.mentions)))
        mentions = prepared.compare(chains).mentions
        assert mentions.column(starts).tolist() == [span.start for span in mentions.spans]
    assert calls == [key]


def test_a_task_without_text_is_refused():
    with pytest.raises(UserError, match="only coreference"):
        PRONOUNS.counts(Comparison.from_clusters([0, 0], [0, 0]))


def test_a_split_that_is_kept_for_pooling_holds_no_documents():
    key, labels = oracle.random_systems(0, documents=1)[0], np.array([True, False])
    decisions = Decisions(labels, labels, np.zeros(2, int), 1, labels * 1.0)
    comparison = replace(compare(key, key), decisions=decisions)
    assert part_of(get_metric("roc_auc"), comparison).comparison.mentions is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"mentions": "gold"}, {"mentions": "predicted", "match": "head", "singletons": "drop"}],
)
def test_a_trial_a_model_and_a_file_give_the_same_accuracy(sample, settings, tmp_path):
    train, dev = sample[0][:8], sample[1]
    task = metaopt.Coreference(train, dev=dev, **settings)
    result = quietly(metaopt.Problem(task, "c45", "pronouns"), "random", max_trials=4, jobs=1)
    assert 0 < result.best.score < 1
    model = result.model
    assert model.evaluate(dev)["pronouns"]["score"] == result.best.score
    metaopt.write_corpus(model.resolve(dev), path := tmp_path / "response.conllu")
    in_file = score(dev, path, "pronouns", task.settings.matching)
    assert in_file["pronouns"]["score"] == result.best.score
