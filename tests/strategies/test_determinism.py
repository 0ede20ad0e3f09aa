import pickle
import random

import numpy as np
import pytest

from metaopt import Problem
from strategies import MMST, Genetic, OptunaSearch
from tests.searching import quietly

pytestmark = pytest.mark.slow

SEEDED = [Genetic(generations=3, population=4), OptunaSearch(trials=14)]


@pytest.mark.parametrize("strategy", [MMST(beam_size=2), *SEEDED], ids=lambda s: s.name)
@pytest.mark.parametrize("seed", [0, 7])
def test_one_seed_gives_the_same_trials_on_any_cores_and_spares_global_state(
    small_task, strategy, seed
):
    problem, results = Problem(small_task, "c45"), []
    for jobs in (1, 2):
        random.seed(jobs)
        np.random.seed(jobs)
        before = pickle.dumps((random.getstate(), np.random.get_state()))
        results.append(quietly(problem, strategy, seed=seed, jobs=jobs))
        assert pickle.dumps((random.getstate(), np.random.get_state())) == before
    one, two = results
    assert len(one.trials) > 4 and one.trials == two.trials and one.best == two.best


@pytest.mark.parametrize("strategy", SEEDED, ids=lambda s: s.name)
def test_another_seed_tries_other_candidates(small_task, strategy):
    first, second = (
        quietly(Problem(small_task, "c45"), strategy, seed=s, max_trials=4) for s in (0, 1)
    )
    assert [t.candidate for t in first.trials] != [t.candidate for t in second.trials]
