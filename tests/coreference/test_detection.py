import pytest

from metaopt.coreference import build_table
from metaopt.corpus import read_corpus
from tests.coreference.texts import bracketed, parsed, texts_of, value


def test_rival_spans_and_coordination():
    document = parsed(
        "with/ADP/2/case Ann/PROPN/0/root ,/PUNCT/5/punct a/DET/5/det nurse/NOUN/2/appos "
        "and/CCONJ/8/cc her/PRON/8/nmod:poss son/NOUN/2/conj ./PUNCT/2/punct"
    )
    table = build_table([document], "predicted", language="en")
    expected = ["Ann", "Ann , a nurse", "Ann , a nurse and her son", "a nurse", "her", "her son"]
    assert texts_of(table, document) == expected
    assert table.rivals.tolist() == [0, 0, 2, 3, 4, 5]


def test_penn_brackets():
    document = bracketed(
        "Ann/NNP/(TOP(S(NP(NP* 's/POS/*) old/JJ/* friend/NN/*) is/VBZ/(VP* the/DT/(NP(NP* "
        "bank/NN/* manager/NN/*) of/IN/(PP* Rome/NNP/(NP*)))) !/./*))"
    )
    table = build_table([document], "predicted", language="en")
    subject, predicate = "Ann 's old friend", "the bank manager of Rome"
    assert texts_of(table, document) == ["Ann 's", subject, predicate, "bank", "Rome"]
    assert [document.words[m.head] for m in table.mentions[0][:3]] == ["Ann", "friend", "manager"]
    assert value(table, document, "construction", predicate, subject) == "copula"
    assert value(table, document, "antecedent_role", predicate, "Ann 's") == "possessor"


def test_alpino_brackets_with_the_subject_after_the_verb():
    document = bracketed(
        "Het/LID[bep]/(TOP(SMAIN(NP* boek/N[soort,ev,onz]/*) lazen/WW[pv,verl,mv]/* "
        "ze/VNW[pers,pron,nomin,3]/* in/VZ[init]/(PP* de/LID[bep]/* tuin/N[soort,ev,zijd]/*)))"
    )
    table = build_table([document], "predicted")
    assert texts_of(table, document) == ["Het boek", "ze", "de tuin"]
    assert value(table, document, "anaphor_role", "ze", "Het boek") == "subject"
    assert value(table, document, "anaphor_form", "ze", "Het boek") == "they"


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("gum/dev/GUM_news_*", "en"),
        ("ontogum/dev/GUM_fiction_*", "en"),
        ("openboek/Nescio_Titaantjes.conll", "nl"),
    ],
)
def test_candidates_cover_real_corpora(shared, path, language):
    documents = read_corpus(shared / "corpora" / path)
    table = build_table(documents, "predicted", window=1)
    assert table.language == language
    assert (table.key_chains >= 0).sum() > 0.88 * sum(len(each.mentions) for each in documents)
    assert len(table.key_chains) < 0.45 * sum(len(each.words) for each in documents)
