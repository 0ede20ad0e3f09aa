"""Coreference with an encoder, from the task to a saved model."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import metaopt
from metaopt import Coreference, Problem, UserError
from metaopt.coreference.encoder_features import ENCODER_FEATURES, code_of, encoder_codes
from metaopt.corpus.document import Syntax
from tests.searching import quietly
from tests.tasks.test_leakage import FOLD, as_one_chain, fits_of

pytestmark = pytest.mark.slow


@metaopt.pair_feature(family="string")
def same_first_word(anaphor, antecedent):
    return anaphor.words[:1] == antecedent.words[:1]


def column(task, name):
    return [each.name for each in task.columns].index(name)


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_labels_of_a_scored_fold_reach_no_network(sample, tiny, briefly, mentions):
    *train, scored = sample[0][:4]
    tasks = [
        Coreference([*train, last], mentions, window=10, encoder=tiny)
        for last in (scored, as_one_chain(scored))
    ]
    fits, relabelled = (fits_of(task, FOLD) for task in tasks)
    np.testing.assert_equal(fits, relabelled)
    tables = [task.prepare(FOLD.train, 0).table for task in tasks]
    assert len(np.unique(tables[0].codes[:, column(tasks[0], "ranker_link")])) > 3
    np.testing.assert_equal(*(table.codes for table in tables))


def test_a_training_document_is_ranked_by_a_network_that_did_not_see_it(sample, tiny, briefly):
    first, *others = sample[0][:3]
    tasks = [Coreference([each, *others], encoder=tiny) for each in (first, as_one_chain(first))]
    ours, relabelled = (task.prepare(task.training, 0).table for task in tasks)
    own = ours.row_starts[1]
    assert np.array_equal(ours.codes[:own], relabelled.codes[:own])
    assert not np.array_equal(ours.codes[own:], relabelled.codes[own:])


def test_the_mentions_of_a_training_document_do_not_depend_on_its_labels(sample, tiny, briefly):
    first, *others = sample[0][:3]
    fewer = first.with_chains(first.chains[:1])
    tasks = [Coreference([each, *others], "predicted", encoder=tiny) for each in (first, fewer)]
    ours, relabelled = (task.prepare(task.training, 0).table.mentions for task in tasks)
    assert ours[0] and ours[0] == relabelled[0] and ours[1:] != relabelled[1:]


def test_a_saved_model_scores_the_dev_set_as_its_search_did(sample, tiny, briefly, tmp_path):
    train, dev = sample[0][:9], sample[1][:3]
    task = Coreference(train, "predicted", dev=dev, encoder=tiny, extra_features=[same_first_word])
    result = quietly(Problem(task, "boosting", "conll"), "threshold")
    result.model.save(tmp_path / "model.metaopt")
    model = metaopt.load_model(tmp_path / "model.metaopt", trust=True)
    assert model.evaluate(dev)["conll"]["f1"] == pytest.approx(result.best.score)
    assert result.best.score > 0.3
    assert [d.chains for d in model.resolve(dev)] == [d.chains for d in model.apply(dev).response]
    assert str(model.reader.neural.encoder) == task.describe()["encoder"]
    table = task.prepare(task.training, 0).table
    assert [each.name for each in table.features] == [c.name for c in task.columns[:-6]]
    files = set(Path(os.environ["METAOPT_CACHE"]).rglob("*"))
    assert model.resolve(sample[1][4]).chains
    assert files == set(Path(os.environ["METAOPT_CACHE"]).rglob("*"))
    for words in ((), (".",)):
        tiny_text = metaopt.Document(id="few", words=words, sentence_starts=(0,) * len(words))
        syntax = Syntax(heads=(-1,) * len(words))
        assert not any(len(c) > 1 for c in model.resolve(replace(tiny_text, syntax=syntax)).chains)


def test_mentions_are_found_without_any_syntax(sample, tiny, briefly):
    train, dev = ([replace(d, syntax=Syntax()) for d in part] for part in sample)
    task = Coreference(train[:9], "predicted", dev=dev[:2], encoder=tiny)
    assert (
        quietly(Problem(task, "c45", metric="conll"), "soon").best.score > 0.03
    )  # a random encoder


def test_all_strategies_share_one_fit_of_the_networks(sample, tiny, briefly, monkeypatch):
    from metaopt.coreference.neural.model import NeuralModel

    fits, fit = [], NeuralModel.fit
    monkeypatch.setattr(NeuralModel, "fit", lambda *given: fits.append(1) or fit(*given))
    task = Coreference(sample[0][:3], dev=sample[1][:1], encoder=tiny)
    for strategy in ("mmst-links", "genetic", "auto"):
        result = quietly(Problem(task, "c45", metric="conll"), strategy, max_trials=4)
        assert result.best.score > 0.3 and not any(trial.error for trial in result.trials)
    assert len(fits) == 1


def test_specialists_combine(sample, tiny, briefly):
    task = Coreference(sample[0][:4], dev=sample[1][:2], encoder=tiny)
    parts = [quietly(Problem(each, "c45"), "soon").model for each in task.specialists().values()]
    assert metaopt.CombinedModel(parts).evaluate(sample[1][2:])["conll"]["f1"] > 0.4
    other = quietly(Problem(task.specialists()["pronouns"], "c45"), "soon", seed=1).model
    with pytest.raises(UserError, match="different networks"):
        metaopt.CombinedModel([other, *parts[1:]])


def test_the_kept_spans_equal_their_definition(tiny):
    from metaopt.coreference.neural.spans import _NESTED, _compatible

    rng = np.random.default_rng(0)
    for _ in range(50):
        first, head, last = np.sort(rng.integers(12, size=(3, 20), dtype=np.int32), axis=0)
        spans, probabilities = np.stack([first, last, head], 1), np.sort(rng.random(20))[::-1] / 2
        taken = []
        for n, (a, b, h) in enumerate(spans):
            if not any(
                a < c <= b < d or c < a <= d < b or (h == g and probabilities[n] < _NESTED)
                for c, d, g in spans[taken]
            ):
                taken.append(n)
        assert np.flatnonzero(_compatible(spans, probabilities, 12)).tolist() == taken


def test_one_training_document_is_too_few(sample, tiny):
    task = Coreference(sample[0][:1], dev=sample[1][:1], encoder=tiny)
    with pytest.raises(UserError, match="at least two training documents"):
        task.prepare(task.training, 0)


def test_the_features_of_a_ranking():
    anaphor, antecedent = np.array([[1, 2, 2, 3, 3, 3], [0, 0, 1, 0, 1, 2]], np.int32)
    links = np.array([0.9, 0.1, 0.1, 0.25, 0.25, 0.4])
    codes = encoder_codes(anaphor, antecedent, links, np.zeros(4))
    found = dict(zip((each.name for each in ENCODER_FEATURES), codes.T.tolist(), strict=True))
    assert found["ranker_anaphor_is_new"] == code_of(np.array([1, 8, 8, 1, 1, 1]) / 10).tolist()
    assert found["ranker_margin"] == code_of(np.array([8, 8, 8, 5, 5, 8]) / 8).tolist()


def test_without_the_extra_only_an_encoder_fails():
    program = """
import importlib.util, sys
find_spec = importlib.util.find_spec
importlib.util.find_spec = lambda name, *rest: None if name == "torch" else find_spec(name, *rest)
import metaopt
train, _ = metaopt.sample_corpus()
problem = metaopt.Problem(metaopt.Coreference(train[:3], "predicted"))
print(metaopt.optimize(problem, "soon", tracking=False).model.resolve(train[4]).name)
assert not {"torch", "transformers"} & set(sys.modules)
metaopt.Coreference(train, encoder="some/encoder")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.strip() and 'pip install ".[neural]"' in run.stderr.splitlines()[-1]
