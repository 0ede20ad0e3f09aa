"""Text as people have it: Markdown, decomposed accents, transcripts and spaCy's objects."""

import os
import pickle
import random
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest

from metaopt import Document, Mention, UserError
from metaopt.coreference.annotation import parse_text
from metaopt.coreference.annotation.turns import find_turns
from metaopt.coreference.languages import get_language
from metaopt.coreference.resolved import Resolved
from metaopt.corpus import Syntax
from tests.resolving import TEXT, needs_pipeline, trained

pytest.importorskip("markdown_it")

from metaopt.coreference.annotation.markup import plain_text

EN = "en_core_web_sm"
pytestmark = [needs_pipeline, pytest.mark.filterwarnings("ignore:input without syntax")]

PLAIN = "Zoë Curie\n\nZoë Curie met José at AT&T. She thanked him.\n\nHer notes\n\nHis café"
MARKED = [
    "# Zoë Curie\n**Zoë** _Curie_ met [José](http://a.b/at_(c).html) at AT&amp;T. She thanked "
    "`him`.\n* Her notes\n* His <b>café</b>![of](it.png)",
    "Zoë Curie\r\n===\r\n> Zoë Curie met José at\r\n> AT\\&T. She ~~thanked~~ him.\r\n\r\n```\r\n"
    "Her code\r\n```\r\n\r\n| Her notes | His café |\r\n|---|---|\r\n",
    "1. Zoë Curie\n2. Zoë Curie met [José][1] at AT&T. She thanked him.\n   - Her notes\n"
    "   - His café\n\n[1]: http://a.b",
]


@pytest.fixture(scope="module")
def nlp():
    return pytest.importorskip("spacy").load(EN)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("marked", [PLAIN, *MARKED])
def test_markup_and_accents_change_only_the_offsets(marked, form):
    text = unicodedata.normalize(form, marked)
    plain, found = trained().resolve(PLAIN), trained().resolve(text)
    for part in ("words", "syntax", "paragraph_starts", "chains", "chain_texts"):
        assert getattr(found, part) == getattr(plain, part)
    assert found.text == text and any(len(chain) > 1 for chain in found.chains)
    for word, (start, end) in zip(found.words, found.offsets, strict=True):
        assert unicodedata.normalize("NFC", text[start:end]) == word or "&" in word


@pytest.mark.parametrize(
    "text",
    ["2 * 3 = 6 [1], a_b_c < d", "    Indented\r\n\ttoo", "- Ja, zei hij.\n\n- Nee.", "1. A\n2. B"],
)
def test_plain_text_is_left_alone(text):
    assert plain_text(text).text.split() == text.split()


def test_any_text_has_ordered_offsets():
    rng = random.Random(0)
    parts = [*"*_`[]()<>#|-!\\&;\n\n  \t\0ab1.", "e\u0301", "\u1112\u1161", "&amp;", "<br>", "\r"]
    for _ in range(2000):
        text = "".join(rng.choices(parts, k=rng.randrange(25)))
        plain = plain_text(text)
        spans = [span for *span, c in zip(*plain[1:], plain.text, strict=True) if not c.isspace()]
        assert spans == sorted(spans) and all(0 <= a < b <= len(text) for a, b in spans)


@pytest.mark.parametrize(
    ("text", "speakers"),
    [
        ("Mary: I am.\nDr. van Dam: So am I.", ["Mary", "Dr. van Dam"]),
        ("[00:01] Speaker 1: Hi.\nSpeaker 2 (00:05): Hello.", ["Speaker 1", "Speaker 2"]),
        ("Mary: I am here.", ["Mary"]),
        ("Paris: a guide\n\nI went there.", []),
        ("From: Mary\nSubject: Lunch\n\nNote: I am late.", []),
        ("She said: no.\nHe said: yes.\nhttp://a.b", []),
    ],
)
def test_the_names_that_start_lines_are_speakers(text, speakers):
    assert [turn.speaker for turn in find_turns(text, get_language("en"))] == speakers


def test_a_turn_lasts_until_the_next_name():
    document = parse_text("At noon.\n**Mary:** I came. I saw.\n\nI left.\nTom: Good.", EN)
    assert document.speakers == ("", *["Mary"] * 4, "Tom", "Tom")


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("Anna{0} left.  She{0} took her{0} bag.", "Anna left.  Anna took Anna's bag."),
        ("The boys{0,2} ran. We saw them{0} and their{0} dog.", "the boys and the boys' dog."),
        ("Tom{0} met his{0} aunt{1,2}. She{1} waved.", "Tom met Tom's aunt. Tom's aunt waved."),
        ("Tom's{0,2} dog bit him{0}. He{0} hurt himself{0}.", "bit Tom. Tom hurt himself."),
        ("A man{0,2} came. He{0} was Tom, a baker{0,4}.", "A man came. Tom was Tom, a baker."),
        ("She{0} said that she{0} left.", "She said that she left."),
    ],
)
def test_pronouns_give_way_to_the_main_mention(marked, expected):
    """A mark has the chain and the length of the mention that ends there."""
    text, ends = "", {}
    for part in marked.split("}"):
        words, _, mark = part.partition("{")
        text += words
        if mark:
            ends[len(text)] = [*map(int, mark.split(",")), 1][:2]
    document, chains = parse_text(text, EN), {}
    for word, (_, end) in enumerate(document.offsets, 1):
        if end in ends:
            chains.setdefault(ends[end][0], []).append(Mention(word - ends[end][1], word))
    found = Resolved.of(document, tuple(map(tuple, chains.values())), "en").resolved_text
    assert found.endswith(expected)


def test_words_without_a_text_or_tags_are_resolved_too():
    document = Document("x", ("Ann", "ran", "She", "won"), (0, 2))
    resolved = Resolved.of(document, ((Mention(0, 1), Mention(2, 3)),), "en")
    assert resolved.resolved_text == "Ann ran\nAnn won"


def test_a_doc_is_not_parsed_again(nlp, monkeypatch):
    text = "Anna Berg left.\n\n  She lost her key, and  she was sad. "
    expected, doc = trained().resolve(text), nlp(text)
    assert trained().resolve(text, annotate=nlp).chains == expected.chains
    assert trained().resolve(nlp.make_doc(text)).chains == expected.chains
    monkeypatch.setattr(type(nlp), "__call__", None)
    (found,) = trained().resolve([doc])
    assert (found.words, found.offsets) == (expected.words, expected.offsets)
    assert found.chain_texts == expected.chain_texts and found.paragraph_starts == (0, 4)


def test_the_component_in_a_pipeline(tmp_path):
    spacy = pytest.importorskip("spacy")
    trained().save(tmp_path / "model.metaopt")
    nlp = spacy.load(EN)
    nlp.add_pipe("metaopt", config={"model": str(tmp_path / "model.metaopt")})
    texts = [TEXT, "", "**Anna Berg** left. She ran."]
    for doc, expected in zip(nlp.pipe(texts), trained().resolve(texts), strict=True):
        for each in (doc, nlp(doc.text), type(doc)(nlp.vocab).from_bytes(doc.to_bytes())):
            chains = [[span.text for span in chain] for chain in each._.coref_chains]
            assert chains == expected.chain_texts
            assert each._.coref_resolved == expected.resolved_text
    assert doc._.coref_resolved == "**Anna Berg** left. Anna Berg ran."
    assert trained().resolve(TEXT, annotate=nlp).chains == trained().resolve(TEXT).chains
    assert pickle.loads(pickle.dumps(expected)).resolved_text == expected.resolved_text


def test_a_pipeline_without_a_parser_is_refused():
    with pytest.raises(UserError, match="no dependency parser"):
        trained().resolve(TEXT, annotate=pytest.importorskip("spacy").blank("en"))


def test_nothing_of_a_resolved_text_is_cached(sample):
    model = trained()
    model.resolve(TEXT)
    model.resolve(replace(sample[1][0], syntax=Syntax()))
    assert not list(Path(os.environ["METAOPT_CACHE"]).rglob("*.*"))
