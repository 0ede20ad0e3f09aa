import pickle

import numpy as np
import pytest

from metaopt.coreference import FEATURES, array_feature, build_table, pair_feature
from metaopt.coreference.features import POINTWISE, Pairs
from metaopt.coreference.table import CandidatePairs
from metaopt.errors import UserError
from tests.coreference.texts import NAMES, bare, parsed, value


@pytest.mark.parametrize(
    ("antecedent", "anaphor", "feature", "expected"),
    [
        ("the World Health Organization", "the WHO", "alias", "acronym"),
        ("the United States", "America", "alias", "same"),
        ("Elizabeth Bennet", "Lizzy", "alias", "first"),
        ("Elizabeth Bennet", "Miss Bennet", "alias", "last"),
        ("Elizabeth Bennet", "Jane Bennet", "alias", "one_end"),
        ("Mr. Bennet", "Mrs. Bennet", "gender_agreement", "clash"),
        ("my aunt", "she", "gender_agreement", "same"),
        ("the table", "she", "gender_agreement", "clash"),
        ("the doctor", "she", "gender_agreement", "possible"),
        ("the tables", "it", "number_agreement", "clash"),
        ("the team", "they", "number_agreement", "possible"),
        ("Ann and Tom", "they", "number_agreement", "same"),
        ("a red car", "the red car", "same_text", 1),
        ("a red car", "the old blue car", "new_words", 2),
        ("a firm", "the company", "head_match", "synonym"),
        ("Paris", "the city", "class_agreement", "same"),
    ],
)
def test_pairs_of_bare_words(antecedent, anaphor, feature, expected):
    document = bare(f"see [ {antecedent} ] .", f"see [ {anaphor} ] .")
    table = build_table([document], language="en")
    assert value(table, document, feature, anaphor, antecedent) == expected


def test_constructions_and_binding():
    document = parsed(
        "Ann/PROPN/6/nsubj ,/PUNCT/4/punct a/DET/4/det nurse/NOUN/1/appos ,/PUNCT/4/punct "
        "saw/VERB/0/root her/PRON/6/obj",
        "Tom/PROPN/4/nsubj is/AUX/4/cop his/PRON/4/nmod:poss friend/NOUN/0/root",
    )
    table = build_table([document], "predicted", language="en")
    assert value(table, document, "construction", "a nurse", "Ann") == "apposition"
    assert value(table, document, "construction", "his friend", "Tom") == "copula"
    assert value(table, document, "construction", "Tom", "Ann") == "none"
    assert value(table, document, "binding", "her", "Ann") == "coargument"
    assert value(table, document, "binding", "his", "Tom") == "subject"


def test_speakers_of_quotations_alternate():
    document = bare(
        '" [ I ] know , " said [ Ann ] .',
        '" [ You ] are wrong , " said [ Tom ] .',
        '" Trust [ me ] , [ you ] will see . "',
        paragraph_starts=(0, 8, 17),
    )
    table = build_table([document], language="en")
    assert value(table, document, "participant", "Ann", "I") == "attributed"
    for anaphor, antecedent, same in [("You", "Ann", 1), ("me", "I", 1), ("you", "Tom", 1)]:
        assert value(table, document, "same_entity", anaphor, antecedent) == same
    assert not value(table, document, "same_entity", "you", "You")


def test_a_name_set_off_in_speech_is_the_hearer():
    document = bare('" [ Henry ] , do [ you ] see [ Tom ] ? "')
    table = build_table([document], language="en")
    assert value(table, document, "same_entity", "you", "Henry")
    assert not value(table, document, "same_entity", "Tom", "you")


def test_speaker_labels_match_names_in_the_text():
    document = bare("hello [ Katie ] .", "[ I ] agree .", speakers=("Dan", "KatieBlake"))
    assert value(build_table([document], language="en"), document, "same_entity", "I", "Katie")


@pytest.mark.parametrize(("number", "form"), [("Sing", "she"), ("Plur", "they")])
def test_dutch_ze_follows_its_verb(number, form):
    document = parsed(
        "Het/DET/2/det huis/NOUN/0/root", f"Ze/PRON/2/nsubj liep/VERB/0/root/Number={number}"
    )
    table = build_table([document], "predicted")
    assert table.language == "nl"
    assert value(table, document, "anaphor_form", "Ze", "Het huis") == form


def test_other_languages_use_their_morphological_features():
    document = parsed(
        "La/DET/2/det/Definite=Def table/NOUN/0/root/Gender=Fem|Number=Sing",
        "Elle/PRON/0/root/Gender=Fem|Number=Sing|Person=3",
        "Il/PRON/0/root/Gender=Masc|Number=Sing|Person=3",
    )
    table = build_table([document], "predicted")
    assert table.language == "und"
    assert value(table, document, "antecedent_form", "Elle", "La table") == "definite"
    assert value(table, document, "gender_agreement", "Elle", "La table") == "same"
    assert value(table, document, "gender_agreement", "Il", "La table") == "clash"


@pytest.mark.parametrize(
    ("features", "agreement"),
    [
        ("Gender=Fem|Number=Plur", "possible"),
        ("Gender=Masc|Gender[psor]=Fem|Number=Sing|Number[psor]=Plur", "clash"),
        ("Case=Gen|Gender=Fem|Number=Plur", "clash"),
    ],
)
def test_a_possessive_is_compared_by_its_owner_and_not_by_the_possessed(features, agreement):
    document = parsed(
        "Le/DET/2/det roi/NOUN/0/root/Gender=Masc|Number=Sing",
        f"Ses/DET/2/det/{features}|Poss=Yes|PronType=Prs filles/NOUN/0/root",
    )
    table = build_table([document], "predicted", language="fr")
    for feature in ("gender_agreement", "number_agreement"):
        assert value(table, document, feature, "Ses", "Le roi") == agreement


def test_a_preposition_that_heads_its_phrase_is_not_the_head_of_the_mention():
    document = parsed(
        "Potsdam/PROPN/0/root",
        "in/ADP/0/root Potsdam/PROPN/1/pn",
        chains=[[(0, 1), (1, 3)]],
    )
    assert [mention.head for mention in build_table([document]).mentions[0]] == [0, 2]


@pair_feature(family="string", values=("shorter", "longer"))
def compared_length(anaphor, antecedent):
    assert not anaphor.document.chains
    return "longer" if len(anaphor.words) > len(antecedent.words) else "shorter"


@array_feature(family="string")
def is_longer(pairs):
    return pairs.anaphor.end - pairs.anaphor.start > pairs.antecedent.end - pairs.antecedent.start


DOCUMENT = bare("[ Ann ] saw [ a red car ] and [ its owner ]")


def test_a_users_feature_in_either_form_by_object_or_path():
    table = build_table([DOCUMENT], features=[compared_length, f"{__name__}:is_longer"])
    assert table.codes.tolist() == [[1, 1], [1, 1], [0, 0]]
    assert [feature.nominal for feature in table.features] == [True, False]
    features = pickle.loads(pickle.dumps(table)).features
    assert np.array_equal(build_table([DOCUMENT], features=features).codes, table.codes)


def test_a_feature_from_an_entry_point(tmp_path, monkeypatch):
    package = tmp_path / "extra-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(f"[metaopt.features]\nmine = {__name__}:is_longer\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert FEATURES.names() == [*NAMES, "mine"]
    assert build_table([DOCUMENT], features=["mine"]).codes.tolist() == [[1], [1], [0]]


@pytest.mark.parametrize("result", [0.5, -1, 255, None, "unlisted"])
def test_a_value_that_is_no_code_is_refused(result):
    @pair_feature(family="lexical")
    def wrong(anaphor, antecedent):
        return result

    with pytest.raises(UserError, match=r"the feature wrong gave .* in document test"):
        build_table([DOCUMENT], features=[wrong])


def test_a_pointwise_feature_does_not_read_the_other_pairs(sample):
    table = build_table(sample[0], "predicted", paired=False)
    pointwise = [feature for feature in table.features if feature.path in POINTWISE]
    assert len(pointwise) > 40
    for mentions in table.unpaired:
        later, earlier = next(CandidatePairs(mentions.columns, None).blocks())
        wanted = np.random.default_rng(0).random(len(later)) < 0.3
        every, some = (
            Pairs(mentions, later, earlier),
            Pairs(mentions, later[wanted], earlier[wanted]),
        )
        for feature in pointwise:
            assert np.array_equal(feature.codes(some), feature.codes(every)[wanted]), feature.name
