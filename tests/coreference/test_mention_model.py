import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaopt.coreference import LEARNED_FEATURES, build_table
from metaopt.coreference.mention_model import MentionModel
from metaopt.corpus import read_corpus, sample_corpus


@pytest.fixture(scope="module")
def table():
    return build_table(sample_corpus()[0], "predicted", window=1)


def without_labels(table, mentions):
    return replace(table, key_chains=np.where(mentions, -1, table.key_chains))


def test_it_reads_only_its_own_documents_labels(table):
    blinded = without_labels(table, table.mention_documents >= 5)
    scores = [MentionModel.fit(each, range(5), 0).apply(each, True) for each in (table, blinded)]
    assert np.array_equal(scores[0].keep, scores[1].keep)
    assert np.array_equal(scores[0].codes, scores[1].codes)


def test_held_in_values_do_not_know_their_own_labels(table):
    own = table.mention_documents == 0
    models = [MentionModel.fit(each, range(6), 0) for each in (table, without_labels(table, own))]
    assert np.array_equal(*(model.apply(table, held_in=True).codes[own] for model in models))
    assert not np.array_equal(*(model.apply(table).codes[own] for model in models))


@pytest.mark.parametrize("documents", [[0], [0, 1]])
def test_it_trains_on_one_or_two_documents(table, documents):
    keep = MentionModel.fit(table, documents, 0).apply(table, held_in=True).keep
    assert roc_auc_score(table.key_chains >= 0, keep) > 0.6
    assert np.bincount(table.rivals, keep > 0).max() == 1


def test_gold_mentions_are_all_kept():
    table = build_table(sample_corpus()[0], window=1)
    scores = MentionModel.fit(table, [0, 1, 2], 0).apply(table)
    assert (scores.keep == 1).all()
    assert {feature.column for feature in LEARNED_FEATURES} == set(range(scores.codes.shape[1]))


def test_a_loaded_model_gives_the_same_scores(table, tmp_path):
    model = MentionModel.fit(table, range(4), 1)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        model.save(archive)
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        loaded = MentionModel.load(archive)
    assert np.array_equal(loaded.apply(table).keep, model.apply(table).keep)
    assert np.array_equal(loaded.apply(table).codes, model.apply(table).codes)


def test_the_filter_follows_the_corpus_on_singletons(shared):
    kept = {}
    for name in ("gum", "ontogum"):
        table = build_table(
            read_corpus(shared / f"corpora/{name}/train/GUM_news_[a-i]*"), "predicted", window=1
        )
        keep = MentionModel.fit(table, range(1, len(table.mentions)), 0).apply(table).keep
        unseen = table.mention_documents == 0
        kept[name] = keep[unseen] > 0.5
        assert (kept[name] == (table.key_chains[unseen] >= 0)).mean() > 0.75
    assert kept["gum"].sum() > 1.5 * kept["ontogum"].sum()
