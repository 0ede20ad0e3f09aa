import pickle
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from metaopt import Candidate, Choice, Integer, Real, Space, UserError

SPACE = Space(
    {
        "features.a": Choice([True, False], default=True),
        "features.b": Choice([True, False], default=True),
        "learner.kind": Choice(["x", "y"], default="x"),
        "learner.depth": Integer(1, 4, default=2, when={"learner.kind": ["y"]}),
        "learner.rate": Real(0.001, 10, log=True, default=1.0, when={"learner.depth": [3, 4]}),
    }
)


@dataclass(frozen=True)
class Nudge:
    size: float


def test_samples_hold_just_the_active_dimensions_and_some_feature():
    rng = np.random.default_rng(0)
    for values in (SPACE.sample(rng).values for _ in range(300)):
        assert values["features.a"] or values["features.b"]
        assert ("learner.depth" in values) == (values["learner.kind"] == "y")
        assert ("learner.rate" in values) == (values.get("learner.depth", 0) >= 3)
        assert all(value in SPACE[name] for name, value in values.items())


def test_integers_are_even_and_a_log_scale_is_even_in_its_exponent():
    rng = np.random.default_rng(0)
    counts = Counter(SPACE["learner.depth"].sample(rng) for _ in range(4000))
    assert sorted(counts) == [1, 2, 3, 4] and min(counts.values()) > 900
    rates = [SPACE["learner.rate"].sample(rng) for _ in range(4000)]
    assert np.median(np.log10(rates)) == pytest.approx(-1, abs=0.15)


def test_a_position_leads_back_to_its_value():
    for dimension in (Integer(1, 500, log=True, default=2), Integer(0, 2, default=0)):
        values = range(dimension.low, dimension.high + 1)
        assert [dimension.at(dimension.position(value)) for value in values] == list(values)


def test_an_inactive_parent_switches_off_what_depends_on_it():
    values = SPACE.complete({"learner.depth": 4, "learner.rate": 2.0})
    assert values.group("learner") == {"kind": "x"}


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(UserError, match=r"Did you mean 'learner\.depth'"):
        SPACE.complete({"learner.dept": 1})


def test_candidates_are_known_by_values_and_steps_and_fits_ignore_decoding():
    root = Candidate({"learner.k": 1, "decoding.threshold": 0.5})
    moved = root.replace({"decoding.threshold": 0.3})
    assert root == Candidate({"decoding.threshold": 0.5, "learner.k": np.int64(1)})
    assert root != moved and root.fit_digest == moved.fit_digest
    assert root.then(Nudge(1)) != root.then(Nudge(2))
    # The parent's threshold decides which rows a step reweights.
    assert root.then(Nudge(1)).fit_digest != moved.then(Nudge(1)).fit_digest
    child = root.then(Nudge(1)).then(Nudge(2))
    assert pickle.loads(pickle.dumps(child)) == child
    assert child.steps == (Nudge(1), Nudge(2))


def test_a_function_is_no_step():
    with pytest.raises(TypeError, match="frozen dataclass"):
        Candidate({}).then(lambda outcome: ([], 1.0))


@dataclass(frozen=True)
class Hidden:
    size: float = field(repr=False)


class Rounded(Nudge):
    def __repr__(self):
        return f"Rounded({self.size:.1f})"


@pytest.mark.parametrize("step", [Hidden, Rounded])
def test_steps_differ_by_their_fields_whatever_they_show(step):
    first, same, other = (Candidate({}).then(step(size)) for size in (0.11, 0.11, 0.12))
    assert first == same and first.fit_digest != other.fit_digest
