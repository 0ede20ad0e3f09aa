"""On a wide table, a strategy does little more than the work of the trials that it gets to run."""

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import Candidate, Choice, Problem, Space
from metaopt.search import runner
from metaopt.search.batch import DROPPED
from strategies import Bidirectional, Grid, OptunaSearch
from strategies.trials import is_active
from tests.searching import Scripted, best_of, leaf_weights, quietly

pytestmark = pytest.mark.filterwarnings("ignore:.*alone tells the right answer")

COLUMNS = 1100  # more than Python's limit of recursion


@pytest.fixture(scope="module")
def wide():
    values = np.random.default_rng(0).random((12, COLUMNS))
    return Problem(metaopt.Table(pd.DataFrame(values).add_prefix("x").assign(y=[0, 1] * 6)), "c45")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "budget"),
    [
        ("backward", {"max_trials": 3}),
        ("bidirectional", {"max_seconds": 1e-6}),
        (Bidirectional(from_empty=True), {"max_trials": 3}),
        (Grid(groups=("features", "learner")), {"max_trials": 3}),
        (OptunaSearch(groups=("features",), batch_size=1), {"max_trials": 1}),
    ],
)
def test_few_candidates_are_built_beyond_the_budget(wide, strategy, budget, monkeypatch):
    calls = []
    for owner, name in (Candidate, "replace"), (Space, "complete"):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real: calls.append(1) or real(*a))
    result = quietly(wide, strategy, **budget)
    assert len(result.trials) == budget.get("max_trials", 1) and len(calls) < COLUMNS / 2


def test_the_size_of_a_portion_changes_no_result_of_a_race(small_task, monkeypatch):
    def script(run):
        first = run.evaluate(leaf_weights(run, [500, 1, 2, 3, 4, 5, 400, 6, 6]))
        return best_of(first + run.evaluate(leaf_weights(run, [7, 600, 2, 700, 8, 7])))

    whole = quietly(Problem(small_task, "c45"), Scripted(script), racing=True).trials
    assert DROPPED in [trial.error for trial in whole]
    monkeypatch.setattr(runner, "_VALUES_AT_ONCE", 0)
    assert quietly(Problem(small_task, "c45"), Scripted(script), racing=True).trials == whole


def test_is_active_agrees_with_the_space():
    rng = np.random.default_rng(0)
    for _ in range(100):
        space = Space()
        for number in range(6):
            when = {name: [0, int(rng.integers(3))] for name in space if rng.random() < 0.4}
            space |= {f"learner.p{number}": Choice([0, 1, 2], default=number % 3, when=when)}
        values = {name: int(rng.integers(3)) for name in space if rng.random() < 0.7}
        assert [name for name in space if is_active(space, name, values)] == [
            *space.complete(values)
        ]
