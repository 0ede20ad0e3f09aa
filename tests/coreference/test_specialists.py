"""The three NP types, alone and as one resolver."""

import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import metaopt
from metaopt import CombinedModel, Coreference, Notice, Problem, UserError
from metaopt.coreference import build_table, pair_feature
from metaopt.coreference.rows import MentionRows
from metaopt.space import Values
from tests.resolving import chains_of
from tests.searching import quietly

# Each has its own learner, threshold and decoder.
SETUPS = [("c45", 0.3, "best-first"), ("ripper", 0.5, "closure"), ("memory", 0.4, "closest-first")]


@cache
def searched(mentions):
    train, test = metaopt.sample_corpus()
    task, results = Coreference(train[:6], mentions, dev=test[:3], window=30), []
    for own, (learner, threshold, decoder) in zip(task.specialists().values(), SETUPS, strict=True):
        start = {"decoding.threshold": threshold, "decoding.decoder": decoder}
        results.append(quietly(Problem(own, learner, start=start), "default"))
    return results


def combined(mentions="gold"):
    return CombinedModel(result.model for result in reversed(searched(mentions)))


def test_the_specialists_rows_partition_the_table(small_task):
    def rows(table):
        columns = [table.anaphor, table.antecedent, table.labels, *table.codes.T]
        return list(map(tuple, np.column_stack(columns).tolist()))

    whole, specialists = small_task.table, small_task.specialists()
    assert sorted(row for each in specialists.values() for row in rows(each.table)) == rows(whole)
    for each in specialists.values():
        table = each.table
        homes = np.repeat(np.arange(6), np.diff(table.row_starts))
        assert np.array_equal(homes, table.mention_documents[table.anaphor])
        assert each.positive_share == table.labels.mean()
    descriptions = [each.describe() for each in (small_task, *specialists.values())]
    assert len({each["features"] for each in descriptions}) == 4
    assert "np_type" not in descriptions[0]


def test_the_names_go_with_the_anaphors():
    @pair_feature(family="lexical", values=["pronoun", "proper", "common"])
    def anaphor_type(anaphor, antecedent):
        return anaphor.type

    task = Coreference(metaopt.sample_corpus()[0][:2], extra_features=[anaphor_type], window=5)
    for name, each in task.specialists().items():
        (code,) = set(each.table.codes[:, -1].tolist())
        assert name.startswith(anaphor_type.values[code])


def by_hand(model, document):
    """Score the whole table with each specialist, and decode anaphor by anaphor."""
    settings = model.reader.settings
    table = build_table([document], settings.mentions, window=settings.window)
    chain_of, kept = {item: {item} for item in range(len(table.mentions[0]))}, set()
    for code, own in enumerate(model.specialists.values()):
        mention_scores = own.reader.mention_model.apply(table)
        kept |= set(np.flatnonzero(mention_scores.keep >= own.values.get("mentions.threshold", 0)))
        rows = MentionRows(table, [document], (0,), mention_scores, settings, own.values)
        scores = own.fitted.scores(rows.features(own.columns))
        for anaphor in np.flatnonzero(table.mention_types == code):
            mine = (rows.anaphor == anaphor) & (scores > own.values["decoding.threshold"])
            found = list(zip(scores[mine], rows.antecedent[mine], strict=True))
            chosen = {
                "closure": found,
                "closest-first": found[-1:],
                "best-first": sorted(found)[-1:],
            }
            for _, antecedent in chosen[own.values["decoding.decoder"]]:
                chain = chain_of[anaphor] | chain_of[antecedent]
                chain_of |= dict.fromkeys(chain, chain)
    chains = [chain_of[item] for item in kept]
    least = 1 if settings.responds_with_singletons else 2
    return {frozenset(table.mentions[0][i] for i in c) for c in chains if len(c) >= least}


@pytest.mark.slow
@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_combined_response_is_the_decoding_of_the_merged_scores(mentions, sample):
    model, test = combined(mentions), sample[1][:3]
    if mentions == "predicted":
        pronouns, *others = model.specialists.values()
        values = Values({**pronouns.values, "mentions.threshold": 0.7})
        model = CombinedModel([replace(pronouns, values=values), *others])
    expected = [by_hand(model, document) for document in test]
    assert any(len(chain) > 3 for chains in expected for chain in chains)
    for responses in (model.resolve(test), model.apply(test).response):
        assert [set(map(frozenset, each.chains)) for each in responses] == expected


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_combined_counts_are_the_sums_of_the_searches(mentions, sample):
    test, results, metric = sample[1][:3], searched(mentions), metaopt.get_metric("pairwise")
    counts = metric.counts(combined(mentions).apply(test).comparison)
    assert np.array_equal(counts, sum(result.best.counts for result in results))
    for result in results:
        assert result.model.evaluate(test)["pairwise"]["f1"] == pytest.approx(result.best.score)


@pytest.mark.slow
def test_a_combined_model_reloads_and_resolves_from_the_command_line(sample, tmp_path, cli):
    model, test = combined(), sample[1][:3]
    model.save(tmp_path / "model.metaopt")
    loaded = metaopt.load_model(tmp_path / "model.metaopt")
    assert loaded.evaluate(test) == model.evaluate(test)
    assert loaded.describe() == model.describe() and "For proper-nouns:" in model.describe()
    metaopt.write_corpus(test, tmp_path / "key.conllu")
    done = cli("resolve", "model.metaopt", "key.conllu", "--key", "key.conllu", "--out", "r.conllu")
    assert f"CoNLL F1 {100 * model.evaluate(test)['conll']['f1']:.2f} " in done.stdout, done.stderr
    assert chains_of(metaopt.read_corpus(tmp_path / "r.conllu")) == chains_of(model.resolve(test))


@pytest.mark.slow
def test_a_combined_file_asks_for_trust_and_shows_damage(small_task, tmp_path):
    tasks, path = small_task.specialists().values(), tmp_path / "model.metaopt"
    learner = "sklearn.naive_bayes:BernoulliNB"
    CombinedModel(quietly(Problem(task, learner), "default").model for task in tasks).save(path)
    with pytest.raises(UserError, match=r"model\.metaopt.*trust"):
        metaopt.load_model(path)
    assert isinstance(metaopt.load_model(path, trust=True), CombinedModel)
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "cut", "w") as cut:
        cut.writestr("model.json", whole.read("model.json"))
    with pytest.raises(UserError, match="damaged"):
        metaopt.load_model(tmp_path / "cut")


def test_a_specialist_gets_no_score_of_clusters(small_task, sample, tmp_path):
    with pytest.raises(UserError, match=r"'b3' cannot judge.*'pairwise'"):
        Problem(small_task.specialists()["pronouns"], "c45", metric="b3")
    searched("gold")[0].model.save(tmp_path / "model")
    alone = metaopt.load_model(tmp_path / "model")
    assert alone.evaluate(sample[1][:1]).keys() == {"pairwise", "signature"}
    with pytest.warns(Notice, match="only the anaphors that are pronouns"):
        alone.resolve(sample[1][0])


def test_models_that_do_not_belong_together_are_refused():
    gold, predicted = ([r.model for r in searched(each)] for each in ("gold", "predicted"))
    with pytest.raises(UserError, match="not for pronouns, pronouns, common-nouns"):
        CombinedModel([gold[0], gold[0], gold[2]])
    with pytest.raises(UserError, match="differ in their mentions"):
        CombinedModel([*gold[:2], predicted[2]])
    with pytest.raises(UserError, match=r"result\.model"):
        CombinedModel(searched("gold"))


def test_a_combined_model_computes_further_metrics(sample):
    model, test = combined(), sample[1][:2]
    expected = metaopt.score(test, model.resolve(test), ["b3-all"])
    assert "b3-all" not in model.evaluate(test)
    assert model.evaluate(test, "b3-all")["b3-all"] == expected["b3-all"]


def test_a_requested_metric_replaces_the_standard_one_of_its_name(sample):
    model, test = combined(), sample[1][:2]
    found = model.evaluate(test, metaopt.get_metric("muc", beta=2))["muc"]
    precision, recall = found["precision"], found["recall"]
    assert found["score"] == pytest.approx(5 * precision * recall / (4 * precision + recall))
