import random
import shutil
from collections import defaultdict
from html.parser import HTMLParser

import pytest

import metaopt
from metaopt import Document, Matching, Mention
from metaopt.metrics import compare
from metaopt.report.resolved import to_html
from metaopt.report.resolved.errors import ErrorKind, mark_errors
from tests.resolving import trained


def document(words, *chains, id="d"):
    spans = tuple(tuple(Mention(*span) for span in chain) for chain in chains)
    return Document(id, tuple(words.split()), (0,), spans)


def singles(*words):
    return [(word, word + 1) for word in words]


class Page(HTMLParser):
    """The text of the articles, and the characters that each chain covers."""

    def __init__(self, html):
        super().__init__()
        self.text, self.covered, self.tags, self._open = "", defaultdict(set), set(), None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "div":
            self._open = []
        elif self._open is not None:
            self._open.append(dict(attributes).get("data-chain"))

    def handle_endtag(self, tag):
        if tag == "div":
            assert self._open == []
            self._open = None
        elif self._open is not None:
            self._open.pop()

    def handle_data(self, data):
        if self._open is not None:
            for chain in self._open:
                self.covered[chain] |= set(range(len(self.text), len(self.text) + len(data)))
            self.text += data


def test_json_offsets_point_into_the_text_that_it_carries(sample):
    for original, entry in zip(sample[1], metaopt.to_json(sample[1])["documents"], strict=True):
        found = [[entry["text"][m["start"] : m["end"]] for m in c] for c in entry["chains"]]
        assert found == original.chain_texts == [[m["text"] for m in c] for c in entry["chains"]]


def test_gaps_and_zeros_have_a_place():
    odd = document("Ropes lay of hemp", [(0, 4, (1,)), (2, 2)])
    assert metaopt.to_json(odd)["documents"][0]["chains"] == [
        [
            {"start": 0, "end": 17, "text": "Ropes lay of hemp", "gaps": [[6, 9]]},
            {"start": 9, "end": 9, "text": ""},
        ]
    ]
    assert Page(to_html([odd])).text == "Ropes lay∅ of hemp"


@pytest.mark.parametrize("seed", range(20))
def test_nested_and_crossing_mentions_cover_their_own_characters(seed):
    rng = random.Random(seed)
    spans = list({tuple(sorted(rng.sample(range(9), 2))) for _ in range(7)})
    page = Page(to_html([document("a b c d e f g h", *([span] for span in spans))]))
    assert page.text == "a b c d e f g h"
    for number, (start, end) in enumerate(spans, 1):
        assert page.covered[str(number)] == set(range(2 * start, 2 * end - 1))


def test_users_text_stays_text():
    words = '"><img> &amp; </div><i>'
    key = document(words, singles(0), singles(1, 2), id="</title><u>")
    response = document(words, singles(0, 1), id=key.id)
    page = Page(to_html([response], [key], caption="<s>"))
    assert page.text == words and not page.tags & {"img", "i", "u", "s"}


def test_each_kind_of_error():
    key = document("a b c d e f g", singles(0, 2, 4), singles(1, 3), singles(6))
    response = document("a b c d e f g", singles(0, 1), singles(2, 4, 5))
    marks = mark_errors(response, key, Matching(singletons="drop"))
    assert {m.mention.start: (m.error, m.partner) for m in marks if m.error} == {
        1: (ErrorKind.WRONG_LINK, Mention(0, 1)),
        2: (ErrorKind.MISSING_LINK, Mention(0, 1)),
        3: (ErrorKind.MISSED, None),
        5: (ErrorKind.SPURIOUS, Mention(4, 5)),
    }
    assert not any(mark.error for mark in mark_errors(key, key, Matching()))


@pytest.mark.parametrize("matching", [Matching(), Matching("head", "drop")])
def test_missed_and_spurious_mentions_are_the_scorers(sample, matching):
    responses = trained().resolve(sample[1])
    pairs = zip(responses, sample[1], strict=True)
    marks = [mark for pair in pairs for mark in mark_errors(*pair, matching)]
    comparison = compare(sample[1], responses, matching)
    errors = [mark.error for mark in marks]
    missed, spurious = (comparison.response < 0).sum(), (comparison.key < 0).sum()
    assert sum(bool(m.error and not m.key_mention) for m in marks) == spurious > 0
    assert sum(bool(m.key_mention) for m in marks) == (comparison.key >= 0).sum()
    assert 0 < errors.count(ErrorKind.MISSED) <= missed
    if matching.singletons == "keep":
        assert errors.count(ErrorKind.MISSED) == missed
        assert errors.count(ErrorKind.SPURIOUS) == spurious


def test_with_gold_mentions_no_mention_is_missed_or_spurious():
    key = document("a b c d e", singles(0, 2), singles(1, 3), singles(4))
    response = document("a b c d e", singles(0), singles(2), singles(1, 3, 4))
    marks = mark_errors(response, key, Matching(singletons="drop"))
    assert len(marks) == 5
    assert {m.mention.start: (m.error, m.partner) for m in marks if m.error} == {
        0: (ErrorKind.MISSING_LINK, Mention(2, 3)),
        2: (ErrorKind.MISSING_LINK, Mention(0, 1)),
        4: (ErrorKind.WRONG_LINK, Mention(3, 4)),
    }


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_pointing_at_a_mention_highlights_its_chain_in_its_document():
    playwright = pytest.importorskip("playwright.sync_api")
    documents = [document("a b c d", singles(0, 2), singles(1, 3), id=id) for id in "xy"]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(to_html(documents))
        page.locator(".mention").nth(1).hover()
        assert page.locator(".same-chain").all_text_contents() == ["b", "d"]
        page.locator(".mention").nth(0).click()
        page.locator(".mention").nth(1).hover()
        assert page.locator(".same-chain").all_text_contents() == ["a", "c"]
