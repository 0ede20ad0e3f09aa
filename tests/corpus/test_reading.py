import codecs
import gzip
import json
import pickle
import subprocess
import sys

import pytest

from metaopt.corpus import EmptyNode, Mention, read_corpus
from metaopt.errors import Notice, UserError
from tests.corpus import samples
from tests.corpus.samples import CHAINS, CONLLU, STORY, conll, essence, read, save

pytestmark = pytest.mark.filterwarnings("error::metaopt.errors.Notice")

WAYS_TO_SAVE = {
    "plain": str.encode,
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("format", samples.EVERY_FORMAT)
def test_every_format_reads_however_it_is_saved(tmp_path, format, way):
    document = read(tmp_path, WAYS_TO_SAVE[way](samples.EVERY_FORMAT[format]))
    assert essence([pickle.loads(pickle.dumps(document))]) == STORY
    assert document.sentence_starts == (0, 5, 10)


DIALECTS = {
    "spaces": conll("ferry   0  {index}  {word}  *  {cell}"),
    "tabs and spaces": conll("ferry 0 {index}\t{word}\t{cell}"),
    "ragged": conll().replace("lost\t", "lost\t*\t*\t"),
    "empty cells": conll("ferry\t0\t{index}\t{word}\t(PER)\t{cell}").replace("\t-\n", "\t\n"),
    "trimmed empty cells": conll(header="(ferry); part 0").replace("\t-\n", "\n"),
    "trailing tabs": conll("ferry\t0\t{index}\t{word}\t{cell}\t"),
    "four columns": conll("ferry\t{index}\t{word}\t{cell}"),
    "two columns": conll("{word}\t{cell}"),
    "full-width digits": conll(w5="(\uff10)", w8="\uff11)"),
    "conllu with full-width digits": CONLLU.replace("(e2-person-1)", "(e\uff12-person-1)"),
    "no bars": conll(w7="(1(0)"),
    "typed": conll("{index}\t{word}\t{cell}", "ferry", w0="(ship-0-MV_7", w2="ship-0)"),
    "cells after the end": conll().replace("#end document", "#end document\t-"),
    "comments": "# made today\n" + conll().replace("\n\n", "\n\n# next\n"),
    "one array": json.dumps([samples.RECORD], indent=2),
    "float offsets": json.dumps(samples.RECORD).replace("[0, 2]", "[0.0, 2.0]"),
    "ace-2": samples.apf(samples.ACE_2),
    "conllu with spaces": CONLLU.replace("\t", "    "),
    "conllu without blank lines": CONLLU.replace("\n\n", "\n"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(tmp_path, dialect):
    assert essence([read(tmp_path, DIALECTS[dialect])]) == STORY


@pytest.mark.parametrize("word", ["#", "(", "1)", "-", "New York", "1984", "a\u2028b"])
@pytest.mark.parametrize("row", ["ferry\t0\t{index}\t{word}\t{cell}", "{index}\t{word}\t{cell}"])
def test_odd_words_are_words(tmp_path, row, word):
    document = read(tmp_path, conll(row).replace("night\t-", f"{word}\t-"))
    assert (document.words[1], document.chains) == (word, CHAINS)


def test_the_layers_of_conll_2012(tmp_path):
    document = read(
        tmp_path,
        "#begin document (bc/x); part 002\n"
        "bc/x 2 0 Ada NNP (TOP(S(NP* - - - Bo_Ek (PERSON* (ARG0* (0\n"
        "bc/x 2 1 Ek NNP *) - - - Bo_Ek *) *) 0)\n"
        "bc/x 2 2 sails VBZ (VP*))) sail 01 - Bo_Ek * (V*) -\n\n#end document\n",
    )
    assert (document.id, document.part, document.speakers) == ("bc/x", 2, ("Bo_Ek",))
    assert document.syntax.xpos == ("NNP", "NNP", "VBZ")
    assert document.syntax.parse_bits == ("(TOP(S(NP*", "*)", "(VP*)))")
    assert document.syntax.lemmas == ("", "", "sail")
    assert document.syntax.names == ("B-PERSON", "I-PERSON", "O")
    assert not document.knows_head(Mention(0, 2))
    assert document.head_of(Mention(0, 2)) == 1


def test_conll_2012_opens_before_it_closes_as_the_reference_scorer_does(tmp_path):
    document = read(tmp_path, conll(w1="0)|(0"))
    assert document.chains[0][:2] == (Mention(0, 3), Mention(1, 2))


def test_the_layers_of_conllu(tmp_path):
    document = read(tmp_path, CONLLU)
    assert document.syntax.heads == (2, 2, 3, -1, 3, 6, -1, 8, 6, 6, 11, -1, 11)
    assert document.syntax.features[:2] == ("", "Number=Sing")
    assert (document.speakers, document.addressees) == (("Ada", "", ""), ("Bo", "", ""))
    assert document.paragraph_starts == (0, 10)
    assert [mention.head for mention in document.mentions] == [2, 5, 7, 8, 10]
    assert document.place(5) == f"{tmp_path / 'input'}, line 15"


def test_corefud(tmp_path):
    document = read(tmp_path, samples.COREFUD)
    zero = EmptyNode(0, (0, 1), after=0)
    assert document.words[:4] == ("Bajó", "de", "el", "barco")
    assert document.chains == (
        (Mention(0, 0, empty=(zero,)), Mention(6, 7)),
        (Mention(2, 6, gaps=(4,)),),
    )
    assert [mention.head for mention in document.mentions] == [zero, 3, 6]
    assert document.empty_nodes[0].parents == (("1", "nsubj"),)


def test_any_entity_layout_holds_for_the_documents_after_it(tmp_path):
    rows = "1 a _ _ _ _ _ _ _ Entity=(1-person-7\n2 b _ _ _ _ _ _ _ Entity=(1-x-7)7)"
    text = samples.tabs(f"# global.Entity = head-etype-GRP\n# newdoc id = a\n{rows}")
    documents = read_corpus(save(tmp_path, text + samples.tabs(f"# newdoc id = b\n{rows}")))
    assert [each.id for each in documents] == ["a", "b"]
    for document in documents:
        assert document.chains == ((Mention(0, 2), Mention(1, 2)),)
        assert document.mentions[0].head == 0


def test_a_document_without_an_id_takes_the_name_of_its_file(tmp_path):
    document = read(tmp_path, CONLLU.replace("# newdoc id = ferry\n", ""))
    assert (document.id, document.source.named) == ("input", False)


def test_predicted_clusters_are_read_in_place_of_the_gold_ones(tmp_path):
    record = samples.RECORD | {"predicted_clusters": [[[5, 5], [10, 10]]]}
    with pytest.warns(Notice, match="predicted_clusters"):
        document = read(tmp_path, json.dumps(record))
    assert document.chains == ((Mention(5, 6), Mention(10, 11)),)


@pytest.mark.parametrize(("format", "first"), [("muc", (1, 3)), ("ace", (2, 3))])
def test_sgml_keeps_minimum_spans_text_and_offsets(tmp_path, format, first):
    document = read(tmp_path, samples.EVERY_FORMAT[format])
    minimums = [mention.minimum for mention in document.mentions]
    assert minimums == [first, (5, 6), (7, 8), (8, 9), (10, 11)]
    assert tuple(document.text[start:end] for start, end in document.offsets) == document.words


@pytest.mark.parametrize("name", ["ferry.APF.XML", "ferry.sgm.tmx.rdc.xml"])
def test_ace_finds_its_text_by_its_own_name(tmp_path, name):
    save(tmp_path, samples.apf().replace("ferry.sgm", "moved.sgm"), name)
    assert essence(read_corpus(tmp_path)) == STORY


def test_muc_words_do_not_depend_on_the_mentions(tmp_path):
    text = "<DOC>Mr. Ek's AT&amp;T unit, U.S.-based, didn't pay $1.5 {}. \"Why?\" He left.</DOC>"
    with pytest.warns(Notice, match="widened"):
        key = read(tmp_path, text.format('<COREF ID="1">mill</COREF>ion'))
    with pytest.warns(Notice, match="without COREF"):
        assert read(tmp_path, text.format("million")).words == key.words
    assert [" ".join(key.words[word] for word in words) for words in key.sentences] == [
        "Mr. Ek 's AT & T unit , U.S. - based , did n't pay $ 1.5 million .",
        '" Why ? "',
        "He left .",
    ]


def test_muc_has_many_documents_in_a_file_and_knows_their_lines(tmp_path):
    text = samples.MUC + samples.MUC.replace("> ferry <", "> again <")
    first, second = read_corpus(save(tmp_path, text))
    assert (second.id, second.chains) == ("again", CHAINS)
    assert [each.place(5).split()[-1] for each in (first, second)] == ["7", "18"]


def test_a_repeated_mention_counts_once_with_one_warning(tmp_path):
    with pytest.warns(Notice, match="line 14") as warnings:
        assert read(tmp_path, conll(w10="|".join(["(1)"] * 13))).chains == CHAINS
    assert len(warnings) == 1


def test_a_span_in_two_chains_stays_in_the_one_that_appears_first(tmp_path):
    with pytest.warns(Notice, match="two chains.*line 8"):
        assert read(tmp_path, conll(w5="(9)|(0)")).chains == CHAINS


def test_a_folder_is_read_in_order_without_other_files(tmp_path):
    folder = tmp_path / "a [1]"
    (folder / "sub").mkdir(parents=True)
    (folder / "sub" / "loop").symlink_to(folder)
    (folder / "b.txt").write_text(conll(header="b"))
    (folder / "sub" / "c.gz").write_bytes(gzip.compress(conll(header="c").encode()))
    save(folder, samples.apf(), "ferry.apf.xml")
    for name in (".DS_Store", "._b.txt", "Thumbs.db", "README.md", "b.txt~"):
        (folder / name).write_bytes(b"\0\1")
    assert [each.id for each in read_corpus(folder)] == ["b", "ferry", "c"]
    assert [each.id for each in read_corpus([folder / "sub" / "c.gz", folder])] == [
        "c",
        "b",
        "ferry",
    ]
    assert [each.id for each in read_corpus(f"{tmp_path}/*/*.txt")] == ["b"]
    (folder / "plot.png").write_bytes(b"\x89PNG\0")
    with pytest.warns(Notice, match=r"plot\.png"):
        assert len(read_corpus(folder)) == 3


@pytest.mark.parametrize(
    ("name", "content"), [("empty.conllu", b""), ("latin.txt", conll(header="é").encode("latin-1"))]
)
def test_a_damaged_corpus_file_is_not_skipped(tmp_path, name, content):
    (tmp_path / "good.conll").write_text(conll())
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        read_corpus(tmp_path)


def test_reading_imports_nothing_slow(tmp_path):
    code = "import sys, metaopt.corpus as c; c.read_corpus(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, save(tmp_path, conll())])
    assert not {b"numpy", b"tqdm", b"defusedxml", b"requests", b"xopen"} & set(loaded.split())
