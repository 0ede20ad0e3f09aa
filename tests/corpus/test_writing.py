import gzip
import json
import random
import re
from dataclasses import replace

import pytest

from metaopt.corpus import Document, Mention, Syntax, read_corpus, suffix_of, write_corpus
from metaopt.errors import UserError
from tests.corpus import samples
from tests.corpus.samples import CHAINS, CONLLU, STORY, WORDS, conll, essence, read

SUFFIXES = [".conllu", ".conll", ".jsonlines"]
RESPONSE = ((Mention(1, 3), Mention(10, 11)),)
UNREAD = Document("a story", WORDS, (0, 5, 10), CHAINS, part=2, speakers=("Ada", "", "Bo"))


def written(folder, document, name="output"):
    write_corpus([document], folder / name)
    return (folder / name).read_text()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".conllu.gz", ""])
@pytest.mark.parametrize("format", samples.EVERY_FORMAT)
def test_every_format_converts_to_every_other(tmp_path, format, suffix):
    path = tmp_path / "new" / f"output{suffix}"
    write_corpus([read(tmp_path, samples.EVERY_FORMAT[format])], path)
    assert essence(read_corpus(path)) == STORY
    if suffix.endswith(".gz"):
        assert gzip.decompress(path.read_bytes()).startswith(b"# newdoc")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_document_without_a_source_is_writable(tmp_path, suffix):
    write_corpus([UNREAD], tmp_path / f"a{suffix}")
    (back,) = read_corpus(tmp_path / f"a{suffix}")
    assert essence([back]) == essence([UNREAD])
    assert (back.sentence_starts, back.speakers) == (UNREAD.sentence_starts, UNREAD.speakers)
    assert not all(map(back.knows_head, back.mentions))  # a guess must not come back as marked


def test_suffixes(tmp_path):
    found = [suffix_of([read(tmp_path, text)]) for text in samples.EVERY_FORMAT.values()]
    assert found == [".conll", ".conllu", *[".jsonlines"] * 4]
    assert suffix_of([UNREAD]) == ".conllu"


def test_a_conllu_response_changes_only_coreference_and_has_heads(tmp_path):
    expected = re.sub(r"(Bridge|Entity)=[^|\n]*\|?", "", CONLLU).replace("\t\n", "\t_\n")
    for row, entity in (("compound", "(e1--2"), ("4\tnsubj", "e1)"), ("he\t.*nsubj", "(e1--1)")):
        expected = re.sub(f"({row}\t_\t)_", rf"\1Entity={entity}", expected)
    assert written(tmp_path, read(tmp_path, CONLLU).with_chains(RESPONSE)) == expected


def test_corefud_is_written_as_it_was_read(tmp_path):
    assert written(tmp_path, read(tmp_path, samples.COREFUD)) == samples.COREFUD


def test_a_newdoc_comment_of_any_spelling_is_replaced(tmp_path):
    document = read(tmp_path, CONLLU.replace("newdoc id = ferry", "newdoc ferry"))
    assert written(tmp_path, document).count("newdoc") == 1


def test_entity_ids_are_unique_in_a_file(tmp_path):
    write_corpus([UNREAD, replace(UNREAD, id="b")], tmp_path / "a.conllu")
    assert set(re.findall(r"\((e\d+)", (tmp_path / "a.conllu").read_text())) == {
        f"e{number}" for number in (1, 2, 3, 4)
    }


@pytest.mark.parametrize("blank", ["-", ""])
def test_a_conll_response_keeps_its_other_columns(tmp_path, blank):
    row = "ferry\t0\t{index}\t{word}\tNN\t(ARG0*)\t{cell}"
    key = read(tmp_path, conll(row).replace("\t-\n", f"\t{blank}\n"))
    cells = {f"w{word}": "-" for word in range(13)} | {"w1": "(0", "w2": "0)", "w10": "(0)"}
    assert written(tmp_path, key.with_chains(RESPONSE)) == conll(row, **cells)


def test_a_jsonlines_response_keeps_its_other_keys_and_counts_word_pieces(tmp_path):
    key = read(tmp_path, json.dumps(samples.PIECES))
    record = json.loads(written(tmp_path, key.with_chains(RESPONSE)))
    assert record == samples.PIECES | {"clusters": [[[2, 4], [15, 15]]]}


@pytest.mark.parametrize(
    ("name", "chain", "message"),
    [
        ("a.conll", (Mention(0, 3), Mention(1, 4)), "'night ferry docked'.*crosses"),
        ("a.conll", (Mention(0, 3), Mention(2, 4)), "crosses"),
        ("a.conllu", (Mention(0, 3), Mention(1, 4)), "crosses"),
        ("a.conll", (Mention(0, 3, gaps=(1,)),), "discontinuous"),
        ("a.jsonlines", (Mention(0, 3, gaps=(1,)),), "discontinuous"),
        ("a.conllu", (Mention(12, 14),), "not a span of its 13 words"),
        ("a.sgm", (), "only read"),
    ],
)
def test_what_cannot_be_expressed_is_refused_and_the_old_file_stays(tmp_path, name, chain, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(UserError, match=message):
        write_corpus([UNREAD.with_chains((chain,))], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_no_output(tmp_path):
    with pytest.raises(UserError, match="cannot be written"):
        write_corpus([UNREAD], tmp_path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_chains_come_back_unless_they_cross(tmp_path, suffix):
    rng, path = random.Random(0), tmp_path / f"a{suffix}"
    spans = [Mention(start, end) for end in range(8) for start in range(end)]
    for _ in range(200):
        chosen = rng.sample(spans, 6)
        chains = tuple(sorted(tuple(sorted(chosen[first::3])) for first in range(3)))
        shared_word = suffix == ".conllu"  # which `e1)(e1` expresses
        crossing = any(a.start < b.start < a.end - shared_word and a.end < b.end for a, b in chains)
        if crossing and suffix != ".jsonlines":
            with pytest.raises(UserError, match="crosses"):
                write_corpus([UNREAD.with_chains(chains)], path)
        else:
            write_corpus([UNREAD.with_chains(chains)], path)
            assert read_corpus(path)[0].chains == chains


def test_a_tree_of_nothing_but_roots_marks_no_heads(tmp_path):
    flat = Document(
        "flat", ("the", "ferry"), (0,), ((Mention(0, 2),),), syntax=Syntax(heads=(-1, -1))
    )
    write_corpus([flat], tmp_path / "a.conllu")
    assert read_corpus(tmp_path / "a.conllu")[0].mentions[0].head is None
