from contextlib import suppress

import numpy as np
import pytest

import metaopt
import strategies
from metaopt.search import STRATEGIES
from metaopt.testing import StrategyContract
from tests.searching import Scripted, best_of, leaf_weights, quietly

SETTINGS = {  # short, so that they reach their own end
    "chain": {"steps": [{"name": "random", "trials": 5}, {"name": "mmst-links", "max_depth": 1}]},
    "genetic": {"generations": 3, "population": 4},
    "genetic-2005": {"generations": 3, "population": 4},
    "grid": {"groups": ["decoding"]},
    "mmst": {"max_depth": 3},
    "mmst-links": {"max_depth": 2},
    "optuna": {"trials": 12},
    "random": {"trials": 12},
}


@pytest.mark.slow
class TestBuiltIn(StrategyContract):
    @pytest.fixture(params=[name for name in STRATEGIES.names() if name != "loss-ratio"])
    def strategy(self, request):
        return metaopt.get_strategy(request.param, **SETTINGS.get(request.param, {}))


@pytest.mark.slow
class TestLossRatio(StrategyContract):
    learner, max_trials = "ripper", 5

    @pytest.fixture
    def strategy(self):
        return metaopt.get_strategy("loss-ratio")


def test_every_exported_strategy_has_a_name_and_so_is_tested_above():
    named = {STRATEGIES.load(name) for name in STRATEGIES.names()}
    assert {getattr(strategies, name) for name in strategies.__all__} <= named


def unseeded(run):
    return best_of(run.evaluate(leaf_weights(run, np.random.default_rng().integers(1, 99, 4))))


def reseeding(run):
    np.random.seed(0)
    return run.evaluate([run.start])[0]


def returning_nothing(run):
    run.evaluate(leaf_weights(run, range(1, 15)))


def swallowing_the_budget(run):
    trials = run.evaluate(leaf_weights(run, [900]))
    with suppress(Exception):
        trials += run.evaluate(leaf_weights(run, [2, 901, 902, 903]))
    return best_of(trials)


def giving_up(run):
    trials = run.evaluate(leaf_weights(run, [1, 2]))
    if not any(trial.error for trial in trials):
        trials += run.evaluate(leaf_weights(run, [3]))
    return best_of(trials)


class Counting(metaopt.SearchStrategy):
    searches = 0

    def search(self, run):
        self.searches += 1
        return run.evaluate([run.start])[0]


@pytest.fixture
def run_of(small_task):
    def run_of(strategy):
        def run(metric="b3", **options):
            problem = metaopt.Problem(small_task, "c45", metric=metric)
            return quietly(problem, strategy, **{"max_trials": 12} | options)

        return run

    return run_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "check", "advice"),
    [
        (returning_nothing, "test_it_returns_one_of_its_trials", "returned None"),
        (unseeded, "test_a_seed_gives_the_same_trials_on_one_core_and_two", "run.rng"),
        (reseeding, "test_it_leaves_global_random_state_alone", "run.rng"),
        (swallowing_the_budget, "test_a_smaller_budget_only_cuts_the_search_short", "BudgetSpent"),
        (giving_up, "test_it_goes_on_after_failed_trials", "a low score"),
    ],
)
def test_the_contract_catches_a_strategy_that_breaks_it(run_of, script, check, advice):
    run = run_of(strategy := Scripted(script))
    fixtures = (run, strategy) if script is swallowing_the_budget else (run,)
    run(max_trials=1)  # as the test before it does
    with pytest.raises((AssertionError, metaopt.UserError), match=advice):
        getattr(StrategyContract(), check)(*fixtures)


@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_the_contract_catches_a_strategy_that_cannot_resume(run_of, tmp_path):
    with pytest.raises(AssertionError, match="no state on self"):
        StrategyContract().test_it_resumes_without_repeating_work(run_of(Counting()), tmp_path)


def test_the_contract_lets_a_strategy_read_recall(run_of):
    def by_recall(run):
        trials = run.evaluate(leaf_weights(run, [1, 2, 3]))
        return max((t for t in trials if not t.error), key=lambda t: run.details(t)["recall"])

    StrategyContract().test_it_goes_on_after_failed_trials(run_of(Scripted(by_recall)))
