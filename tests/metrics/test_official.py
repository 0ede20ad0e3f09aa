"""The values that the CoNLL and CorefUD scorers give."""

import json
from functools import cache

import pytest

from metaopt.corpus import read_corpus
from metaopt.metrics import Matching, score
from tests.conftest import SHARED

EXPECTED = SHARED / "scoring" / "expected.jsonl"
LINES = EXPECTED.read_text().splitlines() if EXPECTED.exists() else []
read = cache(read_corpus)


def test_every_case_is_run(shared):
    assert len(LINES) == 141


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize(
    "case",
    [json.loads(line) for line in LINES],
    ids=lambda case: "{response}-{match}-{singletons}".format(**case),
)
def test_scores_equal_the_official_ones(shared, case):
    key, response = (read(shared / "scoring" / case[side]) for side in ("key", "response"))
    matching = Matching(case["match"], case["singletons"], case.get("zeros", "dependent"))
    scores = score(key, response, matching=matching)
    for name, expected in case["scores"].items():
        assert scores[name] == pytest.approx(expected, abs=1e-6), name
