"""Tables of pairs as people make them: each reads as the clean one, or draws a message."""

import pandas as pd
import pytest
from sklearn.metrics import make_scorer, v_measure_score

from metaopt import Notice, OwnPairs, Problem, UserError
from metaopt.search.splits import Splits
from tests.searching import quietly
from tests.tasks.test_own_pairs import linkage

pytestmark = pytest.mark.filterwarnings("ignore:.*cross the folds")


def with_matches(seed=0):
    pairs, gold = linkage(seed)
    person = gold.set_index("record").person
    return pairs.drop(columns="block"), gold, pairs.a.map(person) == pairs.b.map(person)


PAIRS, GOLD, MATCHES = with_matches()
PERSON = GOLD.set_index("record").person
NUMBERED_PAIRS = PAIRS.assign(a=PAIRS.a.str[1:].astype(int), b=PAIRS.b.str[1:].astype(int))
NUMBERED_GOLD = GOLD.assign(record=GOLD.record.str[1:].astype(int))


def reads_clean(pairs, gold, clean=(PAIRS, GOLD), **options):
    return OwnPairs(pairs, gold, **options).describe() == OwnPairs(*clean).describe()


@pytest.mark.parametrize(
    "answers",
    [
        {"label": MATCHES.astype(int)},
        {"is_match": MATCHES ^ (PAIRS.index % 20 == 0)},
        {"person_x": PAIRS.a.map(PERSON), "person_y": PAIRS.b.map(PERSON)},
    ],
)
def test_the_answer_is_no_feature(answers):
    pairs = PAIRS.assign(**answers)
    assert reads_clean(pairs, GOLD)


@pytest.mark.filterwarnings("error")
def test_an_answer_that_is_listed_draws_no_warning():
    pairs = PAIRS.assign(label=PAIRS.noise > 0.5)
    assert reads_clean(pairs, GOLD, ignore="label")
    assert [column.name for column in OwnPairs(pairs, GOLD, features=["label"]).columns] == [
        "label"
    ]


def test_a_leading_column_is_not_taken_for_items():
    clean = NUMBERED_PAIRS, NUMBERED_GOLD
    first = pd.concat([MATCHES.astype(int).rename("label"), NUMBERED_PAIRS], axis=1)
    assert reads_clean(first, NUMBERED_GOLD, clean, ignore="label")
    features = (NUMBERED_PAIRS[["likeness", "noise"]] > 0.5).astype(int)
    with pytest.warns(Notice), pytest.raises(UserError, match="'noise' were taken for the items"):
        OwnPairs(features, NUMBERED_GOLD)


@pytest.mark.filterwarnings("error")
def test_ids_may_be_the_index_or_floats():
    assert reads_clean(PAIRS.set_index(["a", "b"]), PERSON)
    assert reads_clean(PAIRS.rename_axis("pair"), GOLD.set_index("record"))
    floats = NUMBERED_PAIRS.astype({"a": float})
    assert reads_clean(floats, NUMBERED_GOLD, (NUMBERED_PAIRS, NUMBERED_GOLD))


def test_a_column_about_clusters_is_not_taken_for_them():
    sizes = GOLD.groupby("person").record.transform("size")
    with pytest.raises(UserError, match="Name them with item"):
        OwnPairs(PAIRS, GOLD.assign(cluster_size=sizes))
    named = GOLD.rename(columns={"person": "cluster_id"}).assign(cluster_size=sizes)
    assert reads_clean(PAIRS, named)


def test_ids_that_a_spreadsheet_changed_are_named():
    padded = NUMBERED_GOLD.assign(record=NUMBERED_GOLD.record.map("{:03}".format))
    with pytest.raises(UserError, match=r"the item '0' is not .* That has '000'"):
        OwnPairs(NUMBERED_PAIRS, padded)
    rounded = (GOLD.person * 10**9 + 123456 * 10**10).map("{:.5E}".format)
    with pytest.raises(UserError, match="a long number that was rounded"):
        OwnPairs(PAIRS, GOLD.assign(person=rounded))


@pytest.mark.parametrize("name", ["-1", "none", "0", "_", "unknown"])
def test_one_name_for_all_lone_items_is_noticed(name):
    person = (GOLD.person + 1).astype(str).where(GOLD.person.duplicated(keep=False), name)
    with pytest.warns(Notice, match=f"items of cluster {name} count as one"):
        OwnPairs(PAIRS, GOLD.assign(person=person))


def test_two_spellings_of_a_cluster_are_named():
    person = "p" + GOLD.person.astype(str)
    with pytest.warns(Notice, match="count as different values of 'person'"):
        OwnPairs(PAIRS, GOLD.assign(person=person.where(GOLD.index > 0, person[0].upper())))


def test_pairs_that_are_all_matches_do_not_pass():
    with pytest.raises(UserError, match="also those that do not match"):
        OwnPairs(PAIRS[MATCHES], GOLD)
    pairs, gold, matches = with_matches(seed=1)
    with pytest.warns(Notice, match="every test pair is a match"):
        OwnPairs(PAIRS, GOLD).check_unseen((pairs[matches], gold))


@pytest.mark.filterwarnings("error")
def test_a_split_of_the_pairs_is_told_from_one_of_the_clusters():
    OwnPairs(PAIRS, GOLD).check_unseen(with_matches(seed=1)[:2])
    count = MATCHES[1::2].sum()
    with pytest.warns(Notice, match=f"{count} of {count} dev matches lie in a gold cluster"):
        OwnPairs(PAIRS[::2], GOLD, dev=(PAIRS[1::2], GOLD))


def test_blocks_that_all_hang_together_make_no_folds():
    task = OwnPairs(PAIRS.assign(block=1), GOLD, groups="block")
    with pytest.raises(UserError, match="holds 100% of the pairs"):
        _ = Splits(task, 3, 0).folds


def test_a_response_has_the_ids_as_they_were_given(tmp_path):
    model = quietly(Problem(OwnPairs(NUMBERED_PAIRS, NUMBERED_GOLD), "c45"), "default").model
    assert len(model.resolve(NUMBERED_PAIRS).merge(NUMBERED_GOLD, on="record")) == 120
    items = NUMBERED_GOLD.record.map("{}.0".format)
    items.to_csv(tmp_path / "items.csv", index=False)
    assert set(model.resolve((NUMBERED_PAIRS, tmp_path / "items.csv")).record) == set(items)


@pytest.mark.parametrize("name", ["labels", "match", "Duplicate", "same_cluster", "y_true"])
def test_a_label_that_misses_some_matches_is_known_by_its_name(name):
    assert reads_clean(PAIRS.assign(**{name: MATCHES & (PAIRS.index % 5 > 0)}), GOLD)


def test_gold_clusters_among_the_pairs_are_known_under_any_name():
    pairs = PAIRS.assign(left_entity=PAIRS.a.map(PERSON), right_entity=PAIRS.b.map(PERSON))
    assert reads_clean(pairs, GOLD)
    assert len(OwnPairs(PAIRS.assign(words=PERSON.to_numpy()[PAIRS.index % 9]), GOLD).columns) == 3


def test_a_count_of_the_rows_is_not_taken_for_the_items():
    gold = NUMBERED_GOLD.sort_values("person", ignore_index=True).reset_index()
    with pytest.raises(UserError, match="Name them with item"):
        OwnPairs(NUMBERED_PAIRS, gold, cluster="person")
    clean = NUMBERED_PAIRS, NUMBERED_GOLD
    assert reads_clean(NUMBERED_PAIRS, NUMBERED_GOLD.reset_index(), clean, cluster="person")


def test_a_list_of_matches_is_not_taken_for_clusters():
    with pytest.raises(UserError, match="has the columns of pairs"):
        OwnPairs(PAIRS, PAIRS[MATCHES][["a", "b"]])


def test_ids_that_are_one_number_give_no_order():
    def dotted(ids):
        return "1." + ids.str[1:]

    pairs = PAIRS.assign(a=dotted(PAIRS.a), b=dotted(PAIRS.b))
    with pytest.raises(UserError, match=r"'1\.10' is the same number"):
        OwnPairs(pairs, GOLD.assign(record=dotted(GOLD.record)), ordered=True)


def test_items_that_are_listed_in_several_blocks_are_noticed():
    pairs, gold = linkage()
    gold = gold[:120].assign(block=GOLD.index[:120] // 10)
    again = pd.concat([gold, gold[:10].assign(block=99)])
    with pytest.warns(Notice, match="recall will be too high"):
        OwnPairs(pairs, again, groups="block")


def test_a_fold_with_every_match_is_noticed():
    pairs, gold = linkage(blocks=2)
    task = OwnPairs(pairs, gold, groups="block")  # items in no pair make up the number of folds
    with pytest.warns(Notice, match="one fold holds every match") as notices:
        folds = [fold for seed in range(20) for fold in Splits(task, 3, seed).folds]
    assert len(notices) == sum(not task.rows(fold.train, {}).labels.any() for fold in folds)


@pytest.fixture(scope="module")
def model():
    return quietly(Problem(OwnPairs(PAIRS, GOLD), "c45"), "default").model


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (PAIRS[MATCHES], "every test pair is a match"),
        (PAIRS[~MATCHES], "no test pair is a match"),
        (PAIRS[:90], "test items that have a match are in no pair"),
    ],
)
def test_a_model_warns_of_pairs_that_cannot_judge_it(model, pairs, message):
    with pytest.warns(Notice, match=message):
        model.evaluate((pairs, GOLD))


def test_a_table_of_records_may_have_its_items_as_the_index(model):
    records = GOLD.set_index("record").assign(town="Ely")
    assert reads_clean(PAIRS, records, item="record", cluster="person")
    assert model.evaluate((PAIRS, records)) == model.evaluate((PAIRS, GOLD))
    assert len(model.resolve((PAIRS, records))) == len(GOLD)


def test_an_index_that_cannot_serve_is_named():
    indexed = PAIRS.set_index(["a", "b"])
    for data in ((indexed.rename_axis([None, None]), GOLD), (PAIRS, PERSON.rename_axis(None))):
        with pytest.warns(Notice, match="name it with rename_axis"), pytest.raises(UserError):
            OwnPairs(*data)
    with pytest.raises(UserError, match="2 columns are called 'record'"):
        OwnPairs(indexed.rename_axis(["record", "record"]), GOLD)


@pytest.mark.parametrize("metric", ["adjusted_rand_score", make_scorer(v_measure_score)])
def test_a_scorer_of_clusterings_is_not_given_decisions_on_pairs(metric):
    with pytest.raises(UserError, match="decisions on pairs, not the clusters"):
        quietly(Problem(OwnPairs(PAIRS, GOLD), "c45", metric=metric), "default")


@pytest.mark.parametrize("options", [{"groups": PAIRS.a}, {"groups": ["a"]}, {"ids": [0, 1]}])
def test_a_column_is_given_by_its_name(options):
    with pytest.raises(UserError, match="by its name in quotes"):
        OwnPairs(PAIRS, GOLD, **options)
