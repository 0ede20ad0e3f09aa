"""Corpora and raw text through the real pipelines."""

import os
import random
import subprocess
import sys
from dataclasses import replace
from graphlib import TopologicalSorter
from importlib.util import find_spec
from itertools import pairwise

import pytest

from metaopt.coreference.annotation import (
    annotate,
    corpus,
    default_pipeline,
    parse_text,
    pipeline_language,
    pipelines,
)
from metaopt.corpus import Document, Mention, Syntax, read_corpus, sample_corpus, write_corpus
from metaopt.errors import UserError

EN, NL = "en_core_web_sm", "nl_core_news_md"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(find_spec, ("spacy", EN, NL))), reason="needs spaCy and .ci/install-pipelines"
    ),
]
STORY = (
    "Mary Jones met the\nmayor of the town on Monday, and she thanked him for his help with Tom\n"
    "Smith and the new school. He smiled.\n\nThey left.\n"
)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def document():
    return sample_corpus()[0][0]


def check_trees(document):
    heads = document.syntax.heads
    assert len(heads) == len(document.syntax.names) == len(document.words)
    for start, end in pairwise((*document.sentence_starts, len(heads))):
        assert heads[start:end].count(-1) == 1
        assert all(head == -1 or start <= head < end for head in heads[start:end])
        assert not document.syntax.names[start].startswith("I-")
    TopologicalSorter({word: [head] for word, head in enumerate(heads)}).prepare()


def check_offsets(document, text):
    assert document.text == text
    assert tuple(text[start:end] for start, end in document.offsets) == document.words
    assert all(left[1] <= right[0] for left, right in pairwise(document.offsets))
    assert all(word.split() == [word] for word in document.words)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_only_the_syntax_changes(document):
    speakers = tuple(f"speaker {n}" for n in range(len(document.sentence_starts)))
    (result,) = annotate([replace(document, speakers=speakers)], EN)
    check_trees(result)
    for kept in ("id", "words", "sentence_starts", "paragraph_starts", "chains", "source"):
        assert getattr(result, kept) == getattr(document, kept)
    assert result.speakers == speakers
    assert result.syntax.names[result.words.index("thirty")] == "B-DATE"


def test_neither_chains_nor_former_syntax_reach_the_pipeline(document, tmp_path, monkeypatch):
    bits = ("*",) * len(document.words)
    (full,) = annotate([replace(document, syntax=replace(document.syntax, parse_bits=bits))], EN)
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path / "other"))
    (bare,) = annotate([Document("bare", document.words, document.sentence_starts)], EN)
    assert full.syntax == bare.syntax


def test_a_key_keeps_the_heads_of_its_own_tree():
    syntax = Syntax(heads=(2, 0, -1))  # not the pipeline's tree, where "dog" heads "The"
    key = Document("key", ("The", "dog", "barked"), (0,), ((Mention(0, 2),),), syntax=syntax)
    (result,) = annotate([key], EN)
    assert result.syntax.heads[0] == 1
    assert result.head_of(result.mentions[0]) == 0


def test_a_run_of_words_takes_the_pipelines_sentences():
    words = ("Anna", "came", "home", ".", "She", "was", "tired", ".")
    (result,) = annotate([Document("run", words, (0,), speakers=("Bo",))], EN)
    assert (result.sentence_starts, result.speakers) == ((0, 4), ("Bo", "Bo"))
    (result,) = annotate([Document("given", words, (0, 6))], EN)
    assert result.sentence_starts == (0, 6)
    check_trees(result)


def test_odd_tokens_and_an_empty_document():
    words = ("-LRB-", "New York", "", "-RRB-", " ", "``", "ok")
    odd, empty = annotate([Document("odd", words, (0, 4, 5)), Document("empty", (), ())], EN)
    assert (odd.words, odd.sentence_starts) == (words, (0, 4, 5))
    check_trees(odd)
    assert empty.syntax.heads == ()


def test_windows_end_between_given_sentences(document, monkeypatch):
    monkeypatch.setattr(pipelines, "WINDOW", 7)
    (result,) = annotate([document], EN)
    assert result.sentence_starts == document.sentence_starts
    check_trees(result)


def test_a_cache_hit_is_the_same_and_imports_no_spacy(document):
    (first,) = annotate([document], EN)
    result = python(
        "import sys; from metaopt.corpus import sample_corpus\n"
        "from metaopt.coreference.annotation import annotate, pipeline_language\n"
        f"print(ascii(annotate(sample_corpus()[0][:1], {EN!r})[0].syntax))\n"
        f"print(pipeline_language({EN!r}), 'spacy' in sys.modules)"
    )
    assert result.stdout.splitlines() == [ascii(first.syntax), "en False"], result.stderr


def test_each_input_of_a_parse_is_in_its_key(document, cache_folder, monkeypatch):
    annotate([document, replace(document, id="renamed", chains=())], EN)
    assert len(list(cache_folder.rglob("*.gz"))) == 1
    annotate([replace(document, words=("A", *document.words[1:]))], EN)
    annotate([replace(document, sentence_starts=document.sentence_starts[:-1])], EN)
    annotate([document], NL)
    monkeypatch.setattr(corpus, "CONVERTER_VERSION", -1)
    annotate([document], EN)
    monkeypatch.setattr(corpus, "pipeline_version", lambda _: "99")
    annotate([document], EN)
    assert len(list(cache_folder.rglob("*.gz"))) == 6


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-9], lambda data: data[:99] + b"xyz" + data[102:]]
)
def test_a_damaged_entry_is_made_again(document, cache_folder, damage):
    (first,) = annotate([document], EN)
    (entry,) = cache_folder.rglob("*.gz")
    entry.write_bytes(damage(entry.read_bytes()))
    assert annotate([document], EN)[0].syntax == first.syntax
    assert corpus._load(entry).syntax == first.syntax


def test_an_unwritable_cache_costs_only_time(document, cache_folder):
    cache_folder.write_text("a file where the folder should be")
    check_trees(annotate([document], EN)[0])


@pytest.mark.parametrize(
    "text",
    [
        STORY,
        STORY.replace("\n", "\r\n"),
        STORY.replace("\n", "\r"),
        STORY.replace("\n", " \t\n"),
        STORY.replace("\n", "\n    "),
        STORY.replace("met ", "met\xa0 "),
        "\ufeff\n\n" + STORY,
    ],
)
def test_white_space_changes_nothing_but_offsets(text):
    plain = parse_text(STORY.replace("\n\n", "¶").replace("\n", " ").replace("¶", "\n\n"), EN)
    document = parse_text(text, EN, id="story")
    check_offsets(document, text)
    assert (document.id, document.words, document.syntax) == ("story", plain.words, plain.syntax)
    assert [document.words[word] for word in document.sentence_starts] == ["Mary", "He", "They"]
    assert [document.words[word] for word in document.paragraph_starts] == ["Mary", "They"]


def test_unwrapped_text_has_a_paragraph_a_line():
    line = "Anna walked to the shop and bought some bread. " * 5
    document = parse_text(f"A day out\n{line}\nThen she slept.", EN)
    assert [document.words[word] for word in document.paragraph_starts] == ["A", "Anna", "Then"]
    assert set(document.paragraph_starts) <= set(document.sentence_starts)


def test_typographic_marks_are_parsed_like_plain_ones():
    plain = parse_text("\"It's Anna's dog, and I don't like it,\" he said.", EN)
    curly = parse_text("“It’s Anna’s dog, and I don’t like it,” he said.", EN)
    assert curly.syntax == plain.syntax
    assert "’s" in curly.words


@pytest.mark.parametrize("text", ["", " \r\n\t", "\ufeff"])
def test_empty_text(text):
    document = parse_text(text, EN)
    assert document.words == document.sentence_starts == document.offsets == ()


def test_any_text_gives_trees_and_loses_no_character():
    rng = random.Random(0)
    pieces = [*STORY.split(), *"\n\n\r\t  \xa0\u2028()[]\"'’-.…😀é", "can't", "(" * 600, ". "]
    for _ in range(25):
        text = "".join(rng.choice(pieces) + rng.choice(["", " "]) for _ in range(rng.randrange(30)))
        document = parse_text(text, EN)
        check_offsets(document, text)
        check_trees(document)
        assert "".join(document.words) == "".join(text.split())


def test_text_past_the_pipelines_limit_keeps_whole_sentences(monkeypatch):
    monkeypatch.setattr(pipelines.load_pipeline(EN), "max_length", 100)
    monkeypatch.setattr(pipelines, "WINDOW", 50)
    text = "The old man walked to the shop. " * 150
    document = parse_text(text, EN)
    check_offsets(document, text)
    check_trees(document)
    assert document.sentence_starts == tuple(range(0, 1200, 8))


def test_parsed_text_survives_conllu(tmp_path):
    document = parse_text(STORY, EN)
    write_corpus([document], tmp_path / "story.conllu")
    (again,) = read_corpus(tmp_path / "story.conllu")
    assert (again.words, again.syntax.heads) == (document.words, document.syntax.heads)


def test_dutch():
    document = parse_text("Anna de Vries woont in Utrecht. Zij heeft een hond.", NL)
    check_trees(document)
    assert document.sentence_starts == (0, 7)
    assert document.syntax.relations[3:6] == ("root", "case", "obl")
    assert document.syntax.xpos[7].startswith("VNW")


def test_languages():
    assert [pipeline_language(default_pipeline(code)) for code in ("en", "nl")] == ["en", "nl"]
    with pytest.raises(UserError, match="not 'fi'"):
        default_pipeline("fi")


@pytest.mark.parametrize(
    ("pipeline", "advice"),
    [
        ("xx_absent_sm", "python -m spacy download xx_absent_sm"),
        ("en", "Name its pipeline, en_core_web_sm"),
        ("no/such folder", "is not a spaCy pipeline"),
    ],
)
def test_a_missing_pipeline_names_the_fix(document, pipeline, advice):
    with pytest.raises(UserError, match=advice):
        annotate([document], pipeline)
    with pytest.raises(UserError, match=advice):
        parse_text("Hello.", pipeline)


@pytest.mark.parametrize("pipeline", [EN, "xx_absent_sm"])
def test_missing_spacy_names_the_fix(pipeline):
    result = python(
        "import sys; sys.modules['spacy'] = None\n"
        f"from metaopt.coreference.annotation import parse_text; parse_text('Hi', {pipeline!r})"
    )
    last = result.stderr.splitlines()[-1]
    assert "UserError" in last and 'pip install ".[text]"' in last


def test_a_pipeline_in_a_folder(tmp_path):
    import spacy

    folder = tmp_path / "blank"
    spacy.blank("de").to_disk(folder)
    assert pipeline_language(str(folder)) == "de"
    version = pipelines.pipeline_version(str(folder))
    os.utime(folder / "tokenizer", (2**32, 2**32))
    assert pipelines.pipeline_version(str(folder)) != version
    with pytest.raises(UserError, match="no dependency parser"):
        parse_text("Hallo.", str(folder))
