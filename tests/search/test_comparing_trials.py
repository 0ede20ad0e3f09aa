"""How trials are scored, and which one wins when the budget ends."""

import pytest

from metaopt import Split
from tests.known_errors import errors_of, making, problem_with
from tests.searching import Scripted, best_of, quietly


def test_a_spent_budget_gives_the_first_of_the_best():
    errors = ("55", "13", "31", "22", "00")
    script = Scripted(lambda run: best_of(run.evaluate(making(run, *errors))))
    result = quietly(problem_with(*errors), script, max_trials=4)
    assert [trial.score for trial in result.trials] == pytest.approx([0.5, 0.8, 0.8, 0.8])
    assert errors_of(result.best) == "13"


def test_folds_are_pooled_so_a_small_one_counts_for_less():
    folds = [Split((1, 2, 3), (0,)), Split((0,), (1, 2, 3))]
    script = Scripted(lambda run: run.evaluate([run.start], folds)[0])
    assert quietly(problem_with("8000"), script).best.score == pytest.approx(32 / 40)
