"""Tables of pairs as people make them: each reads as the clean one, or draws a message."""

import pandas as pd
import pytest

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
    with pytest.warns(Notice, match="looks like the answer") as notices:
        assert reads_clean(pairs, GOLD)
    assert len(notices) == len(answers)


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


@pytest.mark.parametrize("name", ["-1", "none", "0"])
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
    model = quietly(Problem(OwnPairs(NUMBERED_PAIRS, NUMBERED_GOLD)), "default").model
    assert len(model.resolve(NUMBERED_PAIRS).merge(NUMBERED_GOLD, on="record")) == 120
    items = NUMBERED_GOLD.record.map("{}.0".format)
    items.to_csv(tmp_path / "items.csv", index=False)
    assert set(model.resolve((NUMBERED_PAIRS, tmp_path / "items.csv")).record) == set(items)
