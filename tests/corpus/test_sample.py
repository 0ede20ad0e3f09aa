from graphlib import TopologicalSorter
from itertools import pairwise

import pytest

from metaopt.corpus import SAMPLE_FOLDER, read_corpus, sample_corpus, write_corpus

TRAIN, TEST = sample_corpus()
DOCUMENTS = [*TRAIN, *TEST]


def sentences(document):
    return [range(*ends) for ends in pairwise((*document.sentence_starts, len(document.words)))]


def feature_values(document, words, name):
    pairs = (pair for word in words for pair in document.syntax.features[word].split("|"))
    return {pair for pair in pairs if pair.startswith(f"{name}=")}


def test_the_split_holds_two_dozen_different_texts():
    assert (len(TRAIN), len(TEST)) == (18, 6)
    assert len({d.id for d in DOCUMENTS}) == len({d.words for d in DOCUMENTS}) == 24


def test_every_file_says_who_made_it():
    files = list(SAMPLE_FOLDER.glob("*/*.conllu"))
    assert len(files) == 24
    for file in files:
        assert "# provenance = model-written and model-labelled\n" in file.read_text("utf-8")


def test_each_sentence_is_one_tree():
    for document in DOCUMENTS:
        syntax = document.syntax
        for words in sentences(document):
            (root,) = [word for word in words if syntax.heads[word] == -1]
            assert [word for word in words if syntax.relations[word] == "root"] == [root]
            assert all(syntax.heads[word] in words for word in words if word != root)
            TopologicalSorter({word: [syntax.heads[word]] for word in words}).prepare()


def test_each_mention_is_a_subtree_under_its_marked_head():
    for document in DOCUMENTS:
        assert len(set(document.mentions)) == len(document.mentions)
        for mention in document.mentions:
            span = range(mention.start, mention.end)
            assert [w for w in span if document.syntax.heads[w] not in span] == [mention.head]


def test_each_text_has_chains_and_the_corpus_has_singletons():
    for document in DOCUMENTS:
        assert sum(len(chain) > 1 for chain in document.chains) >= 5
    assert sum(len(chain) == 1 for d in DOCUMENTS for chain in d.chains) > 50


def test_a_personal_pronoun_is_a_mention_unless_it_is_pleonastic():
    unmarked = []
    for document in DOCUMENTS:
        heads = {mention.head for mention in document.mentions}
        for word, tag in enumerate(document.syntax.xpos):
            if tag in ("PRP", "PRP$") and document.words[word] != "Yours":
                is_pleonastic = document.syntax.relations[word] == "expl"
                assert is_pleonastic != (word in heads), (document.id, word)
                unmarked += [document.words[word].lower()] * is_pleonastic
    assert set(unmarked) == {"it"}


def test_the_pronouns_of_a_chain_are_not_both_he_and_she():
    for document in DOCUMENTS:
        for chain in document.chains:
            genders = feature_values(document, [mention.head for mention in chain], "Gender")
            assert not genders >= {"Gender=Masc", "Gender=Fem"}, document.id


def test_the_labels_are_among_gums(shared):
    gum = read_corpus(shared / "corpora/gum/dev")
    for layer in ("upos", "xpos", "relations"):
        known = {label for d in gum for label in getattr(d.syntax, layer)} | {"csubj:pass"}
        assert {label for d in DOCUMENTS for label in getattr(d.syntax, layer)} <= known


@pytest.mark.parametrize("suffix", [".conllu", ".conll"])
def test_the_chains_survive_writing(tmp_path, suffix):
    write_corpus(TEST, tmp_path / f"sample{suffix}")
    again = read_corpus(tmp_path / f"sample{suffix}")
    assert [set(d.chains) for d in again] == [set(d.chains) for d in TEST]
