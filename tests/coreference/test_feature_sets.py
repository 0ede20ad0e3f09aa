"""The named sets of features, and the baseline of the rules."""

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import Coreference, Problem, UserError
from metaopt.coreference import build_table
from metaopt.coreference.feature_sets import ON_RULES, SETS
from metaopt.coreference.mentions import columns
from tests.coreference.texts import NAMES
from tests.searching import quietly


def names(task):
    return {column.name for column in task.columns}


def test_exactly_the_listed_features_rest_on_the_rules(sample, monkeypatch):
    documents = sample[0] + sample[1]
    before = build_table(documents, window=None).codes
    guess = lambda mentions: [index % 3 for index in range(len(mentions["head"]))]  # noqa: E731
    monkeypatch.setattr(columns, "guess_entities", guess)
    differs = (before != build_table(documents, window=None).codes).any(axis=0)
    assert set(np.array(NAMES)[differs]) == ON_RULES.intersection(NAMES)


def test_sets_and_features_can_be_mixed(sample):
    tasks = {name: Coreference(sample[0][:2], features=name) for name in SETS}
    assert all(names(task) == set(SETS[name]) for name, task in tasks.items())
    assert len(names(tasks["soon"])) == 10 and "same_entity" not in names(tasks["hoste"])
    assert not tasks["plain"].uses_rules and Coreference(sample[0][:2]).uses_rules
    assert "ranking" in tasks["plain"].space["sampling.scheme"]
    mixed = Coreference(sample[0][:2], features=["string", "types"])
    assert names(mixed) == names(tasks["string"]) | {"types"}
    with pytest.raises(UserError, match="Did you mean 'plain'"):
        Coreference(sample[0][:2], features="plane")


@pytest.mark.slow
@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_rules_need_no_learner_and_no_feature(sample, mentions, tmp_path):
    train, test = sample[0][:6], sample[1]
    found = []
    for learner, features in (("c45", None), ("auto", "plain")):
        task = Coreference(train, mentions, features=features)
        model = quietly(Problem(task, learner), "rules").model
        assert model.fitted.estimator is None
        model.save(tmp_path / "model.metaopt")
        responses = metaopt.load_model(tmp_path / "model.metaopt").resolve(test)
        found.append(responses)
    assert len({tuple(each.chains for each in responses) for responses in found}) == 1
    assert metaopt.score(test, responses, "conll")["conll"]["f1"] > 0.5


def test_the_rules_chains_are_the_closure_of_same_entity(sample):
    (document,) = sample[1][:1]
    table = build_table([document], features=["same_entity"])
    response = quietly(Problem(Coreference(sample[0][:3]), "c45"), "rules").model.resolve(document)
    chain_of = {mention: n for n, chain in enumerate(response.chains) for mention in chain}
    chains = np.array([chain_of[mention] for mention in table.mentions[0]])
    assert np.array_equal(chains[table.anaphor] == chains[table.antecedent], table.codes[:, 0])


def test_the_rules_expect_no_gain_from_more_training_data(sample):
    result = quietly(Problem(Coreference(sample[0]), "c45"), "rules")
    assert result.expected.score == pytest.approx(result.scores["folds"])


def test_a_table_has_no_rules():
    table = metaopt.Table(pd.DataFrame({"x": np.arange(40) % 7, "y": ["a", "b"] * 20}), "y")
    with pytest.raises(UserError, match="rules resolves coreference"):
        quietly(Problem(table, "c45"), "rules")
