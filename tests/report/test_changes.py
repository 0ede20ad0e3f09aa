import json
import random
import shutil
from html.parser import HTMLParser

import pandas as pd
import pytest

from metaopt import Document, Matching, Mention, UserError, compare_responses, score, write_corpus
from metaopt.corpus.document import Syntax
from metaopt.metrics import compare
from metaopt.report.resolved.changes import conll_scores, find_cases, summarise
from metaopt.report.resolved.changes_page import changes_to_html
from tests import mention_oracle as oracle
from tests.metrics.examples import random_corpus

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.Notice")
GROUPINGS = ("by_type", "by_link", "by_distance", "by_document")


def summary_of(sides, matching):
    return summarise(find_cases(*sides, matching), sides[0], matching)


def page_of(sides, names=("key", "new", "old")):
    summary = summary_of(sides, Matching()) | {"conll": conll_scores(*sides, Matching())}
    return changes_to_html(find_cases(*sides, Matching()), summary, names)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.marked, self._role = set(), "", [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._role = dict(attributes).get("class") if tag == "span" else None

    def handle_data(self, data):
        self.text += data
        self.marked.append((self._role, data))
        self._role = None


@pytest.mark.parametrize("singletons", ["keep", "drop"])
@pytest.mark.parametrize("seed", range(15))
def test_rows_and_counts_equal_a_plain_implementation(seed, singletons):
    sides, matching, expected = oracle.random_systems(seed), Matching(singletons=singletons), []
    for key, *systems in zip(*sides, strict=True):
        for word in sorted({w for d in (key, *systems) for w in oracle.entities(d, singletons)}):
            outcomes = [oracle.outcome(word, key, system, singletons) for system in systems]
            expected.append([key.name, word, *oracle.description(word, key, singletons), *outcomes])
    frame = compare_responses(*sides, matching)
    rows = frame[["document", "start", "type", "link", "distance", "response", "other"]]
    assert [[None if v is pd.NA else v for v in row] for row in rows.values.tolist()] == expected

    def tally(rows):
        pairs = [(row[5] == "right", row[6] == "right", row[4] is not None) for row in rows]
        linked = [pair for pair in pairs if pair[2]]
        recall = [sum(p[side] for p in linked) / len(linked) if linked else None for side in (0, 1)]
        return {
            "fixed": sum(a and not b for a, b, _ in pairs),
            "broken": sum(b and not a for a, b, _ in pairs),
            "both_wrong": sum(not (a or b) for a, b, _ in pairs),
            "mentions": len(rows),
            "anaphors": len(linked),
            "response_recall": recall[0],
            "other_recall": recall[1],
        }

    summary = summary_of(sides, matching)
    assert tally(expected).items() <= summary.items()
    assert (frame.change == "fixed").sum() == summary["fixed"] > 0
    for grouping, column in (("by_document", 0), ("by_type", 2), ("by_link", 3)):
        for name, group in summary[grouping].items():
            assert group == tally([row for row in expected if row[column] == name])
    distances = [0], [1], [2], [3, 4, 5], range(6, 11), range(11, 99), [None]
    for group, within in zip(summary["by_distance"].values(), distances, strict=True):
        assert group == tally([row for row in expected if row[4] in within])


@pytest.mark.parametrize("singletons", ["keep", "drop"])
@pytest.mark.parametrize("match", ["exact", "head", "partial"])
@pytest.mark.parametrize("seed", range(10))
def test_nested_mentions_and_zeros_follow_the_scorer(seed, match, singletons):
    rng, matching = random.Random(seed), Matching(match, singletons)
    keys, first, second = (random_corpus(rng, most=14) for _ in range(3))
    summary, swapped = (
        summary_of((keys, *s), matching) for s in ((first, second), (second, first))
    )
    assert (summary["fixed"], summary["broken"]) == (swapped["broken"], swapped["fixed"])
    for grouping in GROUPINGS:
        for count in ("fixed", "broken", "mentions"):
            assert sum(group[count] for group in summary[grouping].values()) == summary[count]
    accuracy = score(keys, first, "pronouns", matching)["pronouns"]["score"]
    assert (summary["by_link"]["pronoun"]["response_recall"] or 0) == accuracy
    alone = compare_responses(keys, first, first, matching)
    assert len(alone) == len(compare(keys, first, matching).key)
    assert set(alone.change) <= {"both right", "both wrong"}
    assert set(compare_responses(keys, keys, keys, matching).change) <= {"both right"}
    assert "Examples" in page_of((keys, first, second))


@pytest.mark.parametrize("seed", range(5))
def test_dropped_singletons_fix_and_break_nothing(seed):
    keys, responses, _ = oracle.random_systems(seed)
    without = [r.with_chains(tuple(c for c in r.chains if len(c) > 1)) for r in responses]
    summary = summary_of((keys, responses, without), Matching(singletons="drop"))
    assert summary["fixed"] == summary["broken"] == 0 < summary["both_wrong"]


def test_a_name_has_the_same_head_as_its_surname():
    words = ("Ann", "Berg", "left", "Berg", "the", "baker", "the", "bakers")
    upos = ("PROPN", "PROPN", "VERB", "PROPN", "DET", "NOUN", "DET", "NOUN")
    syntax = Syntax(lemmas=(*words[:-1], "baker"), upos=upos, heads=(2, 0, -1, -1, 5, -1, 7, -1))
    chain = Mention(0, 2), Mention(3, 4), Mention(4, 6), Mention(6, 8)
    key = Document("d", words, (0, 3, 4, 6), (chain,), syntax=syntax)
    frame = compare_responses(key, key, key.with_chains((chain[:2], chain[2:])))
    assert frame.link.tolist() == ["first mention", "same head", "different head", "same head"]
    (fixed,) = frame.query("change == 'fixed'").itertuples()
    assert (fixed.text, fixed.antecedent, fixed.response_link) == ("the baker", "Berg", "Berg")
    assert (fixed.other, fixed.sentence) == ("missing link", 2) and fixed.other_link is pd.NA


def test_no_mentions_give_an_empty_frame_and_a_page():
    empty = [Document("d", ("Rain",), (0,))]
    assert compare_responses(empty, empty, empty).query("change == 'fixed'").empty
    assert "fixes 0 mentions" in page_of((empty, empty, empty))
    with pytest.raises(UserError, match="Matching"):
        compare_responses(empty, empty, empty, "head")


def test_an_example_marks_both_antecedents_and_users_text_stays_text():
    words = ("<u>", *["and"] * 60, '"><img>', "&amp;", "it")
    far, near, it = Mention(0, 1), Mention(61, 63), Mention(63, 64)
    key = Document("</td><i>", words, (0,), ((far, it), (near,)))
    other = key.with_chains(((far,), (near, it)))
    page = Page(page_of(([key], [key], [other]), names=("<s>", "</title><s>", "{{ 1 / 0 }}")))
    assert not page.tags & {"u", "img", "i", "s", "script"}
    marked = [each for each in page.marked if each[0] in ("right", "wrong", "mention", "gap")]
    expected = [("right", "<u>"), ("gap", " […] "), ("wrong", '"><img> &amp;'), ("mention", "it")]
    assert marked[3:] == expected  # after the legend
    assert "✓ linked to “<u>”" in page.text and '✗ wrong link to “"><img> &amp;”' in page.text


@pytest.mark.slow
def test_the_command_prints_json_and_writes_a_page(cli, tmp_path):
    sides = oracle.random_systems(0, documents=6)
    for name, side in zip(names := ("key.conllu", "a.jsonlines", "b.conll"), sides, strict=True):
        write_corpus(side, tmp_path / name)
    done = cli("compare", *names, "--singletons", "drop", "--json", "--out", "pages/errors.html")
    printed, matching = json.loads(done.stdout), Matching(singletons="drop")
    conll = printed.pop("conll")
    assert printed == summary_of(sides, matching)
    assert conll["other"] == score(sides[0], sides[2], "conll", matching)["conll"]["f1"]
    assert conll["low"] < conll["difference"] < conll["high"]
    page = (tmp_path / "pages/errors.html").read_text("utf-8")
    assert f"fixes {printed['fixed']} mentions" in page
    assert "different head" in cli("compare", *names).stdout
    refused = cli("compare", *names, "--out", "b.conll")
    assert refused.returncode == 2 and "End the name in .html" in refused.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_fits_a_phone():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 400, "height": 800})
        page.set_content(page_of(oracle.random_systems(0), names=["long_name" * 20] * 3))
        assert page.evaluate("document.documentElement.scrollWidth") == 400
