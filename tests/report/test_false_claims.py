"""The verdict's level and power, on drawn counts. experiments/report.md has those of real fits."""

import numpy as np
import pytest
from scipy.stats import binom

from metaopt.report.study import paired
from metaopt.report.study.unseen import Unseen
from tests.report.studies import METRIC, in_memory, search

pytestmark = pytest.mark.slow

RUNS, DOCUMENTS = 300, 20


def run(rng, folds, noise, lead=0.0):
    """Two learners with two strategies. Each fitted model has its own `noise`, in points."""
    ease = rng.uniform(40, 70, DOCUMENTS)
    searches = []
    for learner, strategy in [(a, b) for a in "ab" for b in ("default", "genetic")]:
        right = ease + rng.normal(0, 4, DOCUMENTS) + lead * (learner == "a")
        for fold, own in enumerate(np.split(right, folds or 1)):
            rows = [[r, 100, r, 100] for r in (own + rng.normal(0, noise)).tolist()]
            more = {"trials": [0.1] * (strategy == "genetic"), "fold": fold if folds else None}
            searches.append(search(learner, strategy, 0.5 + len(more["trials"]) / 9, rows, **more))
    return Unseen(in_memory(searches, METRIC))


@pytest.fixture(autouse=True)
def _few_draws(monkeypatch):
    monkeypatch.setattr(paired, "_SWAPS", 0)  # leaves 100 for each test
    monkeypatch.setattr(paired, "_SAMPLES", 300)


@pytest.mark.parametrize(("folds", "noise"), [(None, 0), (2, 1.5), (5, 3)])
def test_at_most_a_tenth_of_runs_claim_any_difference(folds, noise):
    """A true rate of 20% passes with a chance below 0.001."""
    rng, most = np.random.default_rng(0), binom.ppf(0.9, RUNS, 0.1)
    runs = [run(rng, folds, noise) for _ in range(RUNS)]
    claims = sum(any(each.lead(*pair).is_significant for pair in each.tests) for each in runs)
    assert 0 < claims <= most and binom.cdf(most, RUNS, 0.2) < 0.001


@pytest.mark.parametrize(("folds", "lead"), [(None, 4.2), (2, 6.2), (5, 5.6)])
def test_a_lead_near_the_textbook_limit_is_mostly_found(folds, lead):
    """With a standard error of 1.26, a t test finds 3.7 points in 80% of runs."""
    rng = np.random.default_rng(0)
    runs = [run(rng, folds, 0, lead) for _ in range(60)]
    assert np.mean([u.lead(*u.dataset.optimised.values()).sign > 0 for u in runs]) > 0.7
