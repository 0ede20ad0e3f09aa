from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import Notice, OwnPairs, Problem, UserError
from metaopt.coreference import LEARNED_FEATURES
from metaopt.metrics import Comparison
from metaopt.search.splits import Splits
from strategies.trials import AS_PUBLISHED
from tests.searching import quietly, trial_of

WITHOUT_LEARNED = {f"features.{feature.name}": False for feature in LEARNED_FEATURES}


def linkage(seed=0, blocks=12):
    """Blocks of ten items, all paired, and three more items that are in no pair."""
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(blocks), 10) * 5 + rng.integers(5, size=blocks * 10)
    people = np.append(people, [people[0], 998, 999])
    clusters = pd.DataFrame({"record": [f"r{n}" for n in range(len(people))], "person": people})
    rows = [
        (f"r{a}", f"r{b}", block, rng.normal(people[a] == people[b], 0.35), rng.random())
        for block in range(blocks)
        for a, b in combinations(range(block * 10, block * 10 + 10), 2)
    ]
    return pd.DataFrame(rows, columns=["a", "b", "block", "likeness", "noise"]), clusters


def task_of(data, **options):
    return OwnPairs(*data, features=["likeness", "noise"], **options)


@pytest.mark.parametrize("singletons", ["keep", "drop"])
def test_a_saved_model_scores_its_response_as_one_clustering(tmp_path, singletons):
    task, (pairs, gold) = task_of(linkage(), singletons=singletons), linkage(seed=1)
    quietly(Problem(task, "c45"), "default").model.save(tmp_path / "model")
    model = metaopt.load_model(tmp_path / "model")
    response = model.resolve((pairs, gold[["record"]])).set_index("record").person[gold.record]
    sides = [gold.person, response]
    if singletons == "drop":
        sides = [side.where(side.duplicated(keep=False), -1) for side in sides]
    whole, scores = Comparison.from_clusters(*sides), model.evaluate((pairs, gold))
    assert model.apply((pairs, gold)).comparison.n_groups > 10
    for name in ("muc", "b3", "ceafe", "ceafm", "blanc", "lea"):
        metric = metaopt.get_metric(name)
        assert scores[name]["f1"] == pytest.approx(metric.score(metric.counts(whole)[0]))
    assert len(model.resolve(pairs)) == len(response) - 3 == 120


def test_items_in_no_pair_cost_recall():
    pairs = pd.DataFrame({"a": [1, 4, 1, 2], "b": [2, 5, 4, 5], "same": [1, 1, 0, 0]})
    gold = pd.DataFrame({"item": [1, 2, 3, 4, 5], "cluster": list("xxxyy")})
    trial = trial_of(Problem(OwnPairs(pairs, gold), "logistic", "muc"), {}, on="training")
    assert trial.counts.sum(axis=0).tolist() == [2, 3, 2, 2]


@pytest.mark.parametrize("folds", [2, 3, 10])
def test_folds_split_by_cluster_and_score_each_pair_once(folds):
    pairs, gold = linkage()
    task = task_of((pairs, gold))
    rows = [task.rows(split.test, {}) for split in Splits(task, folds, 0).folds]
    person = gold.set_index("record").person
    matches = (pairs.a.map(person) == pairs.b.map(person)).to_numpy()
    assert sorted(np.concatenate([r.sheet_rows for r in rows])) == list(range(len(pairs)))
    assert sum(r.n_items for r in rows) == len(gold)
    for each in rows:
        assert np.array_equal(each.labels, matches[each.sheet_rows])
        assert (np.diff(each.anaphor) >= 0).all() and (each.antecedent < each.anaphor).all()


@pytest.mark.parametrize("metric", ["pairwise", "conll"])
def test_folds_of_crossing_pairs_score_as_new_data_does(metric):
    def data(seed, items=1600):
        rng = np.random.default_rng(seed)
        ends = np.r_[np.arange(items).reshape(-1, 2), rng.integers(items, size=(8 * items, 2))]
        left, right = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0).T
        likeness = rng.normal(2.4 * (left // 2 == right // 2))
        pairs = pd.DataFrame({"a": left + seed * items, "b": right + seed * items, "x": likeness})
        names = np.arange(items) + seed * items
        return pairs, pd.DataFrame({"item": names, "cluster": names // 2})

    problem = Problem(OwnPairs(*data(0)), "logistic", metric, start={"decoding.threshold": 0.3})
    result = quietly(problem, "default", test=data(1, 6000))
    assert result.best.score == pytest.approx(result.test.score, abs=0.025)
    assert result.expected.high - result.expected.low < 0.07


@pytest.mark.filterwarnings("error::metaopt.Notice")
def test_blocks_lose_no_pair():
    pairs, gold = linkage()
    task = task_of((pairs, gold), groups="block")
    assert sum(len(task.rows(s.test, {}).ids) for s in Splits(task, 3, 0).folds) == len(pairs)


def test_the_order_of_rows_tells_a_decoder_nothing():
    pairs, gold = linkage()
    turned = pairs.sort_values("likeness").rename(columns={"a": "b", "b": "a"})
    tasks = task_of((pairs, gold)), task_of((turned, gold.sort_values("person")), ids=["a", "b"])
    first, second = (quietly(Problem(task, "c45"), "soon").best for task in tasks)
    np.testing.assert_array_equal(first.counts, second.counts)


@pytest.mark.parametrize("strategy", ["threshold", "mmst", "mmst-links", "downsample", "optuna"])
def test_strategies_apply(strategy):
    problem = Problem(task_of(linkage(), dev=linkage(seed=2)), "c45", metric="b3")
    result = quietly(problem, strategy, max_trials=5, test=linkage(seed=1))
    assert not any(trial.error for trial in result.trials) and result.test.score > 0.5


def test_repeats_are_named():
    pairs, gold = linkage()
    again = pd.concat([pairs, pairs[:2].rename(columns={"a": "b", "b": "a"})])
    with pytest.warns(Notice, match="2 row.s. repeat an earlier pair"):
        task = task_of((again, gold))
    with pytest.raises(UserError, match="rows that the search already uses"):
        task.check_unseen((pairs, gold))


def test_a_batch_without_pairs_leaves_each_item_alone():
    pairs, gold = linkage()
    model = quietly(Problem(task_of((pairs, gold)), "c45"), "default").model
    assert model.resolve((pairs[:0], gold[["record"]])).person.nunique() == len(gold)
    assert model.resolve(pairs[:0]).empty and model.resolve([], probabilities=True).empty


def test_long_ids_come_back_exactly_from_columns_of_two_types():
    pairs, gold = linkage()
    model = quietly(Problem(task_of((pairs, gold)), "c45"), "default").model
    left, right = (pairs[side].str[1:].astype("int64") + 2**60 for side in "ab")
    response = model.resolve(pairs.assign(a=left, b=right.astype("uint64")).to_dict("list"))
    mixed = model.resolve(pairs.assign(a=left, b=right.astype("uint64")))
    assert set(mixed.record) == set(response.record) == {*left, *right}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda gold: gold[1:], {}, "row 0: the item 'r0' is not in"),
        (lambda gold: pd.concat([gold, gold[:1].assign(person=77)]), {}, "second cluster"),
        (lambda gold: gold.assign(person=range(123)), {}, "nothing to learn"),
        (lambda gold: gold.assign(person="NA"), {}, "'person' is missing"),
        (lambda gold: gold.assign(more=1), {}, "Name them with item"),
        (lambda gold: gold, {"ordered": True}, "no number"),
    ],
)
def test_mistakes(change, options, message):
    pairs, gold = linkage()
    with pytest.raises(UserError, match=message):
        task_of((pairs, change(gold)), **options)


def through_files(task, folder, suffix):
    paths = [folder / f"{name}{suffix}" for name in ("pairs", "clusters")]
    for frame, path in zip(task.own_pairs(), paths, strict=True):
        (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    return OwnPairs(*paths, groups="document", ordered=True)


def assert_same_counts(task, own, styles, learner="c45"):
    metric = dict.fromkeys(["muc", "b3", "ceafe", "blanc", "lea", "pairwise"], 1)
    published = {name: value for name, value in AS_PUBLISHED.items() if name in own.space}
    for style in (published | each for each in styles):
        expected = trial_of(Problem(task, learner, metric), style | WITHOUT_LEARNED)
        np.testing.assert_allclose(
            trial_of(Problem(own, learner, metric), style).counts, expected.counts
        )


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_coreference_table_scores_the_same_as_own_pairs(small_task, tmp_path, suffix):
    soon = {"sampling.scheme": "soon", "decoding.decoder": "closest-first"}
    thinned = {"sampling.scheme": "random", "decoding.decoder": "best-first"}
    assert_same_counts(small_task, through_files(small_task, tmp_path, suffix), [{}, soon, thinned])


@pytest.mark.slow
def test_parquet_keeps_the_codes_that_ripper_depends_on(small_task, tmp_path):
    assert_same_counts(small_task, through_files(small_task, tmp_path, ".parquet"), [{}], "ripper")


@pytest.mark.slow
def test_so_does_the_news_table(shared, tmp_path):
    task = metaopt.Coreference(metaopt.read_corpus(shared / "corpora/gum/train/GUM_news_*"))
    assert_same_counts(task, through_files(task, tmp_path, ".parquet"), [{}])
