import numpy as np
import pytest

from metaopt.report.study.variance import BETWEEN, REST, Sample, variance_shares

GROUPS = ("features", "learner", "sampling", REST)


def sample(rng, shares, trials=100, mean=0.0):
    """Four uncorrelated parts of variance 1, mixed in known shares.

    Few of the features matter, a parameter acts on a log scale and not in one direction, a
    sampling setting is conditional, and the rest is an interaction between groups.
    """
    features = rng.choice([-1, 1], (trials, 60))
    x, z, option, thins = (
        *rng.random((2, trials)),
        rng.integers(3, size=trials),
        rng.random(trials) < 0.5,
    )
    parts = [
        features[:, :6] @ [3, 2, 1, 1, 1, 1] / 17**0.5,
        np.cos(2 * np.pi * x) + (option - 1) * 0.75**0.5,
        np.where(thins, (z - 0.5) * 24**0.5, 0),
        features[:, 0] * np.where(thins, 1, -1),
    ]
    values = [
        {f"features.{j}": bool(used > 0) for j, used in enumerate(features[i])}
        | {"learner.x": float(100 ** x[i]), "learner.option": "abc"[option[i]]}
        | {"sampling.thins": bool(thins[i]), "decoding.fixed": 0.5}
        | ({"sampling.z": float(z[i])} if thins[i] else {})
        for i in range(trials)
    ]
    return Sample(values, mean + np.sqrt(shares) @ np.array(parts))


@pytest.mark.slow
@pytest.mark.parametrize(
    "shares", [(0.4, 0.3, 0.2, 0.1), (0, 0.8, 0, 0.2), (0.8, 0, 0.1, 0.1), (0, 0, 0, 1)]
)
def test_known_shares_are_found_and_their_errors_cover_them(shares):
    rng = np.random.default_rng(0)
    found = [variance_shares([sample(rng, shares)]) for _ in range(8)]
    assert all(tuple(each) == GROUPS for each in found)
    estimates = np.array([[share.share for share in each.values()] for each in found])
    errors = np.array([[share.error for share in each.values()] for each in found])
    assert estimates.mean(axis=0) == pytest.approx(shares, abs=0.1)
    assert np.mean(abs(estimates - shares) < 2 * errors + 0.01) >= 0.85
    assert errors.mean() < 0.08


@pytest.mark.parametrize(("gap", "expected"), [(0, 0), (2, 0.5)])
def test_the_learners_share_is_that_of_their_means(gap, expected):
    rng = np.random.default_rng(1)
    shares = variance_shares([sample(rng, (0, 1, 0, 0), mean=mean) for mean in (0, gap)])
    assert shares[BETWEEN].share == pytest.approx(expected, abs=0.08)
    assert shares["learner"].share == pytest.approx(1 - expected, abs=0.08)


def test_a_learner_whose_score_never_moves_adds_no_variance_within():
    moving = sample(np.random.default_rng(2), (0, 1, 0, 0))
    shares = variance_shares([moving, Sample(moving.values, np.full(100, moving.scores.mean()))])
    assert shares["learner"].share > 0.95
