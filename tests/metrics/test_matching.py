"""Which mentions, words and documents count as the same."""

from dataclasses import replace

import pytest

from metaopt.corpus import Mention, Syntax
from metaopt.errors import Notice, UserError
from metaopt.metrics import Matching, score
from tests.metrics.examples import document, lettered

LAST = Mention(25, 26)
HEAD, PARTIAL = Matching("head"), Matching("partial")


def matches(key, response, matching, **key_fields):
    sides = document([[key, LAST]], **key_fields), document([[response, LAST]])
    return score([sides[0]], [sides[1]], ["mentions"], matching)["mentions"]["f1"] == 1


@pytest.mark.parametrize(
    ("span", "expected"),
    [((2, 4), True), ((1, 6), True), ((3, 6), False), ((2, 3), False), ((0, 4), False)],
)
def test_a_partial_match_holds_all_of_min_and_stays_inside(span, expected):
    assert matches(Mention(1, 6, minimum=(2, 4)), Mention(*span), PARTIAL) == expected


def test_where_min_is_in_use_a_mention_without_it_is_needed_whole():
    key = document([[Mention(0, 3, minimum=(1, 2)), Mention(5, 8)]])
    response = document([[Mention(1, 2), Mention(7, 8)]])
    assert score([key], [response], ["mentions"], PARTIAL)["mentions"]["f1"] == 0.5


@pytest.mark.parametrize("matching", [HEAD, PARTIAL], ids=str)
@pytest.mark.parametrize("tree", [None, (-1,) * 26])
def test_heads_are_never_guessed(matching, tree):
    with pytest.raises(UserError, match=r"head of the .* mention 'a b c' is unknown"):
        matches(Mention(0, 3), Mention(0, 3), matching, syntax=Syntax(heads=tree))


def test_a_response_without_heads_takes_them_from_the_keys_tree():
    tree = Syntax(heads=(1, -1, *[1] * 24))
    assert matches(Mention(0, 3), Mention(1, 5), HEAD, syntax=tree)
    assert not matches(Mention(0, 3), Mention(2, 3), HEAD, syntax=tree)


def test_a_dropped_singleton_does_not_take_the_match():
    key = document([[Mention(0, 3, head=1), LAST]])
    response = document([[Mention(0, 3, head=1)], [Mention(1, 2), LAST]])
    assert score([key], [response], ["muc"], HEAD)["muc"]["f1"] == 0
    assert score([key], [response], ["muc"], Matching("head", "drop"))["muc"]["f1"] == 1


def test_a_span_in_two_chains_stays_in_the_first():
    assert score([lettered("ab cd")], [lettered("aab cbd")])["conll"]["f1"] == 1


def test_a_wrong_setting_gets_the_nearest_right_one():
    with pytest.raises(UserError, match="Did you mean 'head'"):
        Matching("heads")


def reworded(word, text):
    original = lettered("ab cd")
    return replace(original, words=(*original.words[:word], *text, *original.words[word + 1 :]))


@pytest.mark.parametrize(("word", "text"), [(0, "A"), (0, "_"), (9, "x")])
def test_words_that_cannot_move_a_mention_only_warn(word, text):
    with pytest.warns(Notice, match=f"word {word + 1}: the response has the word '{text}'"):
        assert score([lettered("ab cd")], [reworded(word, text)])["conll"]["f1"] == 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ([reworded(1, "x")], "word 2: the response has the word 'x' where the key has the word"),
        ([reworded(9, "jj")], "word 11: .* 27 words in all for the key's 26"),
        ([reworded(25, "")], "no more words"),
        ([lettered("ab", "other")], "Only in the key: 'doc'.* response: 'other'"),
        ([], "Only in the key: 'doc'.* response: none"),
        ([lettered("ab"), lettered("cd")], "'doc' twice"),
    ],
)
def test_a_response_to_another_text_is_refused(response, message):
    with pytest.raises(UserError, match=message):
        score([lettered("ab cd")], response)


def test_no_match_at_all_is_not_silent():
    with pytest.warns(Notice, match="no response mention matches"):
        assert score([lettered("ab")], [lettered("cd")])["conll"]["f1"] == 0


def test_another_text_is_refused_even_where_the_keys_mentions_agree():
    key = lettered("ab")
    with pytest.raises(UserError, match=r"after 'a b'\. In all, 24 of the document's 26 words"):
        score([key], [replace(key, words=("a", "b", *["other"] * 24))])


def test_a_changed_word_is_not_hidden_behind_a_change_of_case():
    keys = [lettered("ab cd", "first"), lettered("ab cd")]
    with pytest.warns(Notice, match=r"the word 'x' .* 2 document.*1 in more than spelling"):
        score(keys, [replace(reworded(0, "A"), id="first"), reworded(9, "x")])
