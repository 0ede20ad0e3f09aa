import itertools
import random

import pytest

import metaopt
import strategies
from metaopt.search import STRATEGIES
from metaopt.testing import StrategyContract
from tests.searching import Scripted

SETTINGS = {"chain": {"steps": [{"name": "random", "trials": 5}, "mmst-links"]}}


class TestBuiltIn(StrategyContract):
    @pytest.fixture(params=[name for name in STRATEGIES.names() if name != "loss-ratio"])
    def strategy(self, request):
        return metaopt.get_strategy(request.param, **SETTINGS.get(request.param, {}))


class TestLossRatio(StrategyContract):
    learner, max_trials = "ripper", 5

    @pytest.fixture
    def strategy(self):
        return metaopt.get_strategy("loss-ratio")


def test_every_exported_strategy_has_a_name_and_so_is_tested_above():
    named = {STRATEGIES.load(name) for name in STRATEGIES.names()}
    assert {getattr(strategies, name) for name in strategies.__all__} <= named


COUNTER = itertools.count(1)


@pytest.mark.parametrize(
    ("draw", "check"),
    [
        (lambda: random.randint(1, 9), "test_it_leaves_global_random_state_alone"),
        (lambda: next(COUNTER), "test_a_seed_gives_the_same_trials_on_one_core_and_two"),
    ],
)
def test_the_contract_catches_a_strategy_that_breaks_it(small_task, draw, check):
    strategy = Scripted(
        lambda run: run.evaluate([run.start.replace({"learner.min_leaf_weight": draw()})])[0]
    )

    def run(**options):
        return metaopt.optimize(metaopt.Problem(small_task), strategy, tracking=False, **options)

    with pytest.raises(AssertionError, match=r"run\.rng"):
        getattr(StrategyContract(), check)(run)
