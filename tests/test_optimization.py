import numpy as np
import pytest

from metaopt import Problem, UserError
from tests.searching import quietly


def test_a_task_in_place_of_a_problem_is_explained(small_task):
    with pytest.raises(UserError, match=r"needs a metaopt\.Problem"):
        quietly(small_task, "default")


def test_a_seed_of_numpy_is_that_number(small_task):
    plain, of_numpy = (
        quietly(Problem(small_task, "c45"), "default", seed=s) for s in (1, np.int64(1))
    )
    assert plain.trials == of_numpy.trials
