"""Coreference as other tools write it: it is read, or refused with the cause."""

import json
import random
import re
from dataclasses import replace

import pytest

import metaopt
from metaopt.corpus import Document, Mention, read_corpus, write_corpus
from metaopt.corpus.texts import read_texts
from metaopt.errors import Notice, UserError
from tests.corpus import samples
from tests.corpus.samples import CHAINS, CONLLU, RECORD, STORY, WORDS, conll, essence, read, save

pytestmark = pytest.mark.filterwarnings("error::metaopt.errors.Notice")

KEY = Document("ferry", WORDS, (0, 5, 10), CHAINS)
TEXT = "The night ferry docked. It lost its captain.\nHe swam."
SPANS = [[[0, 15], [24, 26], [32, 35]], [[32, 43], [45, 47]]]
BARE = re.sub(r"(Bridge|Entity)=[^|\n]*\|?", "", CONLLU).replace("\t\n", "\t_\n")


def stanza(document):
    """As Stanza attaches its chains and writes CoNLL-U without a parser."""
    labels = [[] for _ in document.words]
    for number, chain in enumerate(document.chains):
        for mention in chain:
            for word in mention.words:
                kind = ["middle", "start", "end", "unit"][
                    (word == mention.start) + 2 * (word == mention.end - 1)
                ]
                labels[word].append(f"{kind}-{'repr-' * (mention == chain[0])}id{number}")
    lines = []
    for number, sentence in enumerate(document.sentences):
        lines.append(f"# sent_id = {number}")
        for index, word in enumerate(sentence):
            misc = "start_char=0" + f"|coref_chains={','.join(labels[word])}" * bool(labels[word])
            lines.append(f"{index + 1}\t{document.words[word]}\t_\t_\t_\t_\t{index}\t_\t_\t{misc}")
        lines.append("")
    return "\n".join([*lines, ""])


def fastcoref(text, clusters):
    strings = [[text[span[0] : span[1]] for span in each if span] for each in clusters]
    return json.dumps({"text": text, "clusters": clusters, "clusters_strings": strings}) + "\n"


def f1(key, response):
    return metaopt.score(key, response)["conll"]["f1"]


READ = {
    "joined by _": conll(w7="(1_(0)"),
    "joined by commas": conll(w7="(0),(1"),
    "bare ids": conll(w1="0", w7="(0)|(1|1", w8="1_1)"),
    "typed and joined": conll(w7="(person-1-Al_Ek_(ship-0)", w8="person-1)"),
    "word first": conll("{word}\t{index}\t7\t{cell}"),
    "word, number and tag": conll("{word}\t{index}\tNN\t{cell}"),
    "two numbers first": conll("7\t{index}\t{word}\t{cell}"),
    "three numbers after the id": conll("ferry\t0\t4\t{index}\t{word}\t{cell}"),
    "id and word": conll("ferry\t{word}\t{cell}"),
    "token ids": conll("t{index}\t{word}\t{cell}"),
    "header as key": json.dumps(RECORD | {"doc_key": "(ferry);\xa0 part 000"}),
    "line as key": json.dumps(RECORD | {"doc_key": "#begin document (ferry);"}),
    "newdoc_id": CONLLU.replace("newdoc id", "newdoc_id"),
    "stanza": "# newdoc id = ferry\n" + stanza(KEY),
}


@pytest.mark.parametrize("form", READ)
def test_forms_that_are_read(tmp_path, form):
    assert essence([read(tmp_path, READ[form])]) == STORY


@pytest.mark.parametrize("row", ["{cell}", "ferry\t{cell}", "{index}\t{cell}", "a\t0\t1\t{cell}"])
def test_rows_without_words_keep_their_mentions(tmp_path, row):
    document = read(tmp_path, conll(row))
    assert (set(document.words), document.chains) == ({"_"}, CHAINS)
    write_corpus(document, tmp_path / "out")
    assert read_corpus(tmp_path / "out")[0].chains == CHAINS


def without_clusters(**others):
    return json.dumps({"sentences": samples.SENTENCES} | others)


REFUSED = {
    "lettered pieces": (conll(w0="(0a)", w2="(0a)"), "line 2, .*'0a' marks a piece"),
    "numbered pieces": (conll(w0="(e0[1/2])", w2="(e0[2/2])"), "marks a piece"),
    "bare id outside": (conll(w3="0"), "line 5, .*'0' outside any mention"),
    "inner column": (conll("{index}\t{word}\t{cell}\t_"), "line 2: '\\(0' is not in the last"),
    "before the word": (conll("{index}\t{cell}\t{word}\t-"), "not in the last column"),
    "first column": (conll("{cell}\t{word}\t-"), "not in the last column"),
    "misc key": (CONLLU.replace("Entity=", "Coref="), "'Coref=.*looks like coreference"),
    "lower case": (CONLLU.replace("Entity=", "entity="), "'entity=.*looks like coreference"),
    "any key": (CONLLU.replace("Entity=", "E="), "'E=.*looks like coreference"),
    "old corefud": (BARE.replace("Cxn=X", "ClusterId=c1"), "line 18, .*'ClusterId=c1'"),
    "preco": (without_clusters(mention_clusters=[[[0, 0, 3]]]), '"mention_clusters" is not read'),
    "corenlp": (without_clusters(corefs={"1": []}), '"corefs" is not read'),
    "stanza's json": (json.dumps([[{"id": 1, "text": "It", "coref_chains": [{}]}]]), "CoNLL-U"),
    "stanza twice": (stanza(KEY) * 2, "line 21: .*several of Stanza's documents"),
    "stanza cut": (stanza(KEY).replace("end-repr-id0", "middle-repr-id0"), "never ends"),
    "word offsets in a text": (json.dumps({"text": TEXT, "clusters": [[[0, 2]]]}), "splits a word"),
    "other strings": (fastcoref(TEXT, SPANS).replace("[0, 15]", "[0, 9]"), "'The night ferry'"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_forms_that_are_refused(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_corpus_without_coreference_is_not_refused(tmp_path):
    blank = conll(**{f"w{word}": "-" for word in range(13)}).replace("night", "(1984)")
    glossed = BARE.replace("Cxn=X", "Gloss=(3SG)|NamedEntity=Yes")
    assert read(tmp_path, blank).chains == read(tmp_path, glossed).chains == ()


def test_the_gold_chains_beside_a_response_are_never_scored_in_silence(tmp_path):
    both = CONLLU.replace("(e2-person-1)", "(e2-person-1)|coref_chains=unit-id0")
    with pytest.warns(Notice, match="coref_chains= was read, and Entity= beside it was not"):
        assert read(tmp_path, both).chains == ((Mention(10, 11),),)
    with pytest.warns(Notice, match="PredCoref= beside it"):
        read(tmp_path, CONLLU.replace("Cxn=X", "PredCoref=(3)"))
    with pytest.warns(Notice, match='"span_clusters" beside it'):
        read(tmp_path, json.dumps(RECORD | {"span_clusters": [[[0, 3]]]}))


def test_stanzas_mentions_may_nest_and_cross(tmp_path):
    rng = random.Random(0)
    spans = [Mention(start, end) for end in range(8) for start in range(end)]
    for _ in range(100):
        chosen = rng.sample(spans, 8)
        chains = tuple(sorted(tuple(sorted(chosen[first::2])) for first in range(2)))
        document = read(tmp_path, stanza(Document("a", WORDS, (0,), chains)))
        assert (document.chains, document.syntax.heads) == (chains, None)
    write_corpus(document.with_chains(CHAINS), tmp_path / "out.conllu")
    assert read_corpus(tmp_path / "out.conllu")[0].chains == CHAINS


@pytest.mark.parametrize(
    "content",
    [
        fastcoref(TEXT, SPANS),
        fastcoref(TEXT, [[*SPANS[0], None], SPANS[1]]),
        json.dumps({"text": TEXT + " " * 70_000, "clusters": SPANS}).replace("0, 15", "0.0, 15.0"),
        fastcoref([*WORDS], [[[m.start, m.end] for m in chain] for chain in CHAINS]),
    ],
    ids=["characters", "null", "long text", "words"],
)
def test_fastcoref(tmp_path, content):
    document = read(tmp_path, content)
    assert (document.words, document.chains) == (WORDS, CHAINS)
    write_corpus(document, tmp_path / "out.jsonl")
    assert read_corpus(tmp_path / "out.jsonl")[0].chains == CHAINS


def test_a_response_to_raw_text_is_scored_on_the_words_of_the_key(tmp_path):
    chain = (Mention(0, 2), Mention(5, 6))
    other = Document("b", ("Mr.", "Ek", "did", "n't", "say", "I", "."), (0,), (chain,))
    first = fastcoref("Mr. Ek didn't say I.", [[[0, 6], [18, 19]]])
    assert f1([KEY, other], save(tmp_path, first + fastcoref(TEXT, SPANS))) == 1
    words = ("Mr", ".", "Ek", "didn't", "say", "I", ".")
    split = Document("b", words, (0,), ((Mention(0, 3), Mention(5, 6)),))
    assert f1(other, save(tmp_path, stanza(split))) == 1
    with pytest.warns(Notice, match="1 response mention.* widened"):
        f1(other, save(tmp_path, first.replace("[0, 6]", "[0, 2]").replace('"Mr. Ek"', '"Mr"')))
    with pytest.raises(UserError, match="must keep the key's words"):
        f1(other, save(tmp_path, first.replace("didn't", "cannot")))


def test_a_key_that_repeats_an_id_with_a_number_finds_its_document(tmp_path):
    assert f1(replace(KEY, id="a_2"), save(tmp_path, json.dumps(RECORD | {"doc_key": "a_2"}))) == 1


@pytest.mark.filterwarnings("ignore:no mention of the response")
@pytest.mark.parametrize(("shift", "cause"), [((0, 1), "exclusive"), ((1, 1), "from 1")])
def test_offsets_of_another_convention_are_pointed_out(tmp_path, shift, cause):
    clusters = [[[a + shift[0], b + shift[1]] for a, b in each] for each in RECORD["clusters"]]
    path = save(tmp_path, json.dumps(RECORD | {"clusters": clusters}))
    for side, pair in (("response", (KEY, path)), ("key", (path, KEY))):
        with pytest.warns(Notice) as warnings:
            f1(*pair)
        assert any(re.match(f"the {side}.*{cause}", str(each.message)) for each in warnings)


def test_exclusive_ends_are_pointed_out_without_a_key(tmp_path):
    with pytest.warns(Notice, match="ends look exclusive"):
        read(tmp_path, json.dumps(RECORD | {"clusters": [[[n, n + 1] for n in range(10)]]}))


NAMELESS = conll().replace("#begin document (ferry); part 000", "# begin document ")


@pytest.mark.parametrize(
    "content",
    [
        NAMELESS,
        NAMELESS * 2,
        conll(header="(ferry); ") + conll(header="x part 1"),
        CONLLU.replace("# newdoc id = ferry\n", ""),
        CONLLU.replace("newdoc id = ferry", "newdoc") * 2,
    ],
    ids=range(5),
)
def test_a_response_keeps_the_headers_of_its_key(tmp_path, content):
    keys = read_corpus(save(tmp_path, content))
    write_corpus(keys, tmp_path / "out")
    headers = re.compile(r"#.*(?:begin document|newdoc).*")
    assert headers.findall((tmp_path / "out").read_text()) == headers.findall(content)
    assert f1(keys, tmp_path / "out") == 1


def test_nameless_documents_get_ids_when_renamed_or_joined(tmp_path):
    a, b = read_corpus([save(tmp_path, NAMELESS, name) for name in "ab"])
    for documents in ([a, b], [replace(a, id="c")]):
        write_corpus(documents, tmp_path / "out")
        assert essence(read_corpus(tmp_path / "out")) == essence(documents)


def test_the_flat_tree_of_valid_conllu_is_not_taken_for_syntax(tmp_path):
    write_corpus(KEY, tmp_path / "out.conllu")
    rows = [line.split("\t") for line in (tmp_path / "out.conllu").read_text().split("\n")]
    tree = [(row[3], *row[6:8]) for row in rows if len(row) == 10]
    assert tree[-3:] == [("X", "0", "root"), ("X", "1", "dep"), ("X", "1", "dep")]
    assert read_corpus(tmp_path / "out.conllu")[0].syntax == KEY.syntax


@pytest.mark.parametrize(("turn", "name"), [("TURN", "SPEAKER"), ("POST", "POSTER")])
def test_speakers_in_sgml(tmp_path, turn, name):
    text = (
        f"<DOC>News. <{turn}><{name}> Al\nEk </{name}> <COREF ID=1>I</COREF> ran. I won.</{turn}>"
        f"<{turn}>Yes.</{turn}></DOC>"
    )
    assert read(tmp_path, text).speakers == ("", "Al Ek", "Al Ek", "Al Ek", "")


def test_newswire_codes_and_sentences_within_mentions(tmp_path):
    text = (
        "<DOC>&UR; OSLO &LR; &MD; <COREF ID=1>Supt. E\u0301k</COREF> left AUG. 3. &QL; Why?</DOC>"
    )
    document = read(tmp_path, text)
    assert " ".join(document.words) == "OSLO — Supt . E\u0301k left AUG. 3 . Why ?"
    assert (document.sentence_starts, document.mentions) == ((0, 9), [Mention(2, 5)])


@pytest.mark.parametrize(
    ("text", "is_prose"),
    [
        ("Al Ek shut the mill (1990)\nHe sold the old barn (1991)\n", True),
        ("1. Call Al (2)\n2. Call Bo (3)\n", True),
        ("The ferry left at night -\nIt never came back -\n", True),
        ("She\t(1)\nleft\t-\n", False),
        ("d 0 0 Al (1\nd 0 1 Ek 1)\nd 0 2 left -\n", False),
    ],
)
def test_prose_is_told_from_columns(tmp_path, text, is_prose):
    if is_prose:
        assert read_texts([save(tmp_path, text)]) == {"input": text}
    else:
        with pytest.raises(UserError, match="holds columns"):
            read_texts([save(tmp_path, text)])


@pytest.mark.parametrize("format", ["conll", "conllu", "muc", "ace"])
def test_another_encoding_is_read_where_it_is_named(tmp_path, format):
    path = save(tmp_path, samples.EVERY_FORMAT[format].replace("swam", "sväm").encode("cp1252"))
    (tmp_path / "ferry.sgm").write_text(samples.ACE_TEXT.replace("swam", "sväm"), "cp1252")
    with pytest.raises(UserError, match='encoding = "cp1252"'):
        read_corpus(path)
    assert read_corpus(path, encoding="cp1252")[0].words[11] == "sväm"
