from dataclasses import replace

import numpy as np
import pytest

import metaopt
from metaopt import Coreference, Notice, Problem, UserError
from metaopt.coreference.leakage_checks import check_unseen, copy_groups
from strategies.trials import AS_PUBLISHED
from tests.searching import quietly, trial_of


def training_rows(task, **values):
    return task.prepare(task.training, 0).rows(task.training, task.space.complete(values))


def weights(task, seed=0, **sampling):
    problem = Problem(task, "c45")
    values = {f"sampling.{name}": value for name, value in sampling.items()}
    candidate = problem.complete(metaopt.Candidate(values))
    return problem.trainer(seed).weights(candidate, task.training)


@pytest.mark.parametrize(
    ("mentions", "match", "singletons", "metric"),
    [
        ("gold", "exact", "keep", "conll"),
        ("gold", "exact", "drop", "pairwise"),
        ("predicted", "exact", "keep", "b3-all"),
        ("predicted", "head", "drop", "conll"),
        ("predicted", "partial", "drop", "lea"),
        ("predicted", "exact", "keep", "pairwise"),
    ],
)
def test_a_search_scores_dev_as_the_written_response_scores(
    sample, tmp_path, mentions, match, singletons, metric
):
    train, dev = sample[0][:8], sample[1]
    task = Coreference(train, mentions, dev=dev, match=match, singletons=singletons)
    result = quietly(Problem(task, "c45", metric=metric), "soon")
    reported = result.model.evaluate(dev)[metric]["f1"]
    assert result.best.scored_on == "dev"
    assert 0 < result.best.score == pytest.approx(reported)
    if metric != "pairwise":
        metaopt.write_corpus(result.model.resolve(dev), tmp_path / "response.conllu")
        response = metaopt.read_corpus(tmp_path / "response.conllu")
        from_file = metaopt.score(dev, response, [metric], metaopt.Matching(match, singletons))
        assert from_file[metric]["f1"] == pytest.approx(reported)


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_labels_of_dev_documents_change_no_response(sample, mentions):
    train, dev = sample[0][:6], sample[1][:3]
    one_chain = [document.with_chains((tuple(document.mentions),)) for document in dev]
    thinned = {"sampling.scheme": "true-negatives"}
    responses = []
    for key in (dev, one_chain):
        problem = Problem(Coreference(train, mentions, dev=key), "c45", start=thinned)
        responses.append([d.chains for d in quietly(problem, "default").model.resolve(key)])
    assert responses[0] == responses[1]


def test_predicted_mentions_need_no_annotation(sample):
    model = quietly(Problem(Coreference(sample[0], "predicted"), "c45"), "soon").model
    bare = [document.with_chains(()) for document in sample[1]]
    chains = [document.chains for document in model.resolve(bare)]
    assert chains == [document.chains for document in model.resolve(sample[1])]
    assert all(any(len(chain) > 1 for chain in own) for own in chains)


def test_a_model_for_gold_mentions_refuses_unmarked_input(small_task, sample):
    model = quietly(Problem(small_task, "c45"), "default").model
    for data in ("Some text.", sample[1][0].with_chains(())):
        with pytest.raises(UserError, match='mentions = "predicted"'):
            model.resolve(data)


def test_a_corpus_without_singletons_gets_none_back(sample):
    linked = [d.with_chains(tuple(c for c in d.chains if len(c) > 1)) for d in sample[0]]
    model = quietly(Problem(Coreference(linked, "predicted"), "c45"), "soon").model
    assert {len(chain) > 1 for d in model.resolve(sample[1]) for chain in d.chains} == {True}


def test_the_mention_filter_cannot_hide_positive_pairs(sample):
    problem = Problem(Coreference(sample[0][:6], "predicted"), "c45", metric="pairwise")
    for threshold in (0.02, 0.9):
        trial = trial_of(problem, {"mentions.threshold": threshold})
        found, recall = trial.counts.sum(axis=0)[0], problem.metric.details(trial.counts.sum(0))
        assert found / recall["recall"] == pytest.approx(problem.task.table.labels.sum())


def test_soon_instances_reach_back_to_the_closest_antecedent(small_task):
    rows, expected = training_rows(small_task), []
    for anaphor in np.unique(rows.anaphor[rows.labels]):
        own = np.flatnonzero(rows.anaphor == anaphor)
        expected += own[np.flatnonzero(rows.labels[own])[-1] :].tolist()
    assert np.flatnonzero(weights(small_task, scheme="soon")).tolist() == expected


def test_sampling_keeps_positives_and_nests(small_task):
    labels = training_rows(small_task).labels
    few, many = (weights(small_task, scheme="random", negatives=s) > 0 for s in (0.2, 0.6))
    assert few[labels].all() and (few <= many).all()
    assert few[~labels].mean() == pytest.approx(0.2, abs=0.03)
    assert not np.array_equal(few, weights(small_task, 1, scheme="random", negatives=0.2) > 0)
    hard = weights(small_task, scheme="true-negatives", negatives=0.2) > 0
    assert (few <= hard).all() and few.sum() < hard.sum() < many.sum()


def test_ranking_gives_each_anaphor_one_weight_and_keeps_that_of_the_negatives(small_task):
    rows, weight = training_rows(small_task), weights(small_task, scheme="ranking", negatives=0.25)
    by_anaphor = np.bincount(rows.anaphor, weight * rows.labels)
    assert by_anaphor[np.unique(rows.anaphor[rows.labels])] == pytest.approx(1)
    assert set(weight[~rows.labels]) == {0, 1, 4}
    assert weight[~rows.labels].mean() == pytest.approx(1, abs=0.1)


def test_features_are_gathered_by_column_and_row(small_task):
    rows = training_rows(small_task)
    everything = rows.features(range(len(small_task.columns)))
    assert np.array_equal(everything[:, : small_task.table.codes.shape[1]], small_task.table.codes)
    columns = [1, 4, len(small_task.columns) - 1]
    assert np.array_equal(rows.features(columns, rows.labels), everything[rows.labels][:, columns])


def test_data_without_coreference_is_refused(sample):
    with pytest.raises(UserError, match="no training document marks any coreference"):
        Coreference([document.with_chains(()) for document in sample[0]])
    with pytest.raises(UserError, match="read_corpus"):
        Coreference("gum/train")


def test_named_features_give_the_model_of_switching_off_all_others(sample, tmp_path):
    train, test = sample[0][:6], sample[1][:3]
    names = ["head_match", "anaphor_is_anaphoric", "sentence_distance", "types"]
    few, whole = Coreference(train, features=names), Coreference(train)
    assert sorted(column.name for column in few.columns) == sorted(names)
    assert "ranking" not in few.space["sampling.scheme"]  # it reads features that are gone
    start = {f"features.{column.name}": column.name in names for column in whole.columns}
    ours, theirs = (
        quietly(Problem(few, "c45", start=AS_PUBLISHED), "default"),
        quietly(Problem(whole, "c45", start=start | AS_PUBLISHED), "default"),
    )
    assert ours.best.score == theirs.best.score > 0
    ours.model.save(tmp_path / "model")
    assert metaopt.load_model(tmp_path / "model").evaluate(test) == theirs.model.evaluate(test)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["head_mach"], "Did you mean 'head_match'"), ([], "no feature of pairs")],
)
def test_wrong_features_are_refused(sample, names, message):
    with pytest.raises(UserError, match=message):
        Coreference(sample[0][:2], features=names)


def test_copies_of_a_text_never_validate_one_another(sample):
    train = sample[0][:6]
    copies = [replace(each, id="copy", words=("Oh", *each.words[1:])) for each in train[:3]]
    task = Coreference([*train, *copies, train[3]], features="soon")
    problem = metaopt.Problem(task, "c45")
    for _, scored in problem.given_folds.sides:
        assert all((n in scored) == (n + 6 in scored) for n in range(4))
    assert "4 copies" in problem.division and not task.warnings
    task = Coreference(train, dev=[train[0], sample[1][0]], features="soon")
    assert [task.documents[unit] for unit in task.dev] == [sample[1][0]] and not task.warnings
    with pytest.raises(UserError, match="dev documents are training documents"):
        Coreference(train, dev=train[:2])
    with pytest.raises(UserError, match="2 of 2 test documents repeat"):
        task.check_unseen(train[:2])
    with pytest.warns(Notice, match="1 of 3 test documents repeat a text"):
        task.check_unseen([train[0], *sample[1][1:3]])


def test_a_text_stays_with_all_the_texts_that_it_contains(sample):
    chapters, others = sample[0][:3], sample[0][3:6]
    words = tuple(word for each in chapters for word in each.words)
    book = metaopt.Document("book", words, (0,))
    assert copy_groups([*chapters, *others, book]).tolist() == [0, 0, 0, 3, 4, 5, 0]


def test_a_test_text_that_contains_a_training_text_and_a_longer_test_text_is_found(sample):
    seen, unseen = sorted(sample[0][:2], key=lambda each: len(each.words))
    both = metaopt.Document("both", seen.words[:80] + unseen.words, (0,))
    with pytest.warns(Notice, match="1 of 2 test documents are near copies"):
        check_unseen([unseen, both], [seen], "test")
