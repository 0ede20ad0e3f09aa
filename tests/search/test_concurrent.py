import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from threadpoolctl import threadpool_info

from metaopt import Problem
from tests.long_searches import STRATEGIES, course
from tests.searching import Scripted, best_of, quietly

pytestmark = pytest.mark.slow


def test_searches_in_threads_equal_their_solo_runs_and_leave_no_trace(small_task, capfd):
    def run(name, jobs=2):
        return course(
            quietly(Problem(small_task, "c45"), STRATEGIES[name], jobs=jobs, max_trials=14)
        )

    def settings():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        return pools, optuna.logging.get_verbosity()

    def draw_from_the_global_generator():
        while not over.is_set():
            random.random()
            time.sleep(0.0001)

    solo, over = {name: run(name, jobs=1) for name in STRATEGIES}, threading.Event()
    before, names = settings(), ["genetic", "optuna", "genetic", "optuna", "mmst"]
    with ThreadPoolExecutor(6) as pool:
        pool.submit(draw_from_the_global_generator)
        try:
            assert list(pool.map(run, names)) == [solo[name] for name in names]
        finally:
            over.set()
    assert settings() == before and "study" not in capfd.readouterr().err


def test_candidates_that_share_a_fit_each_have_the_whole_time_limit(small_task):
    def slow(key, response):
        time.sleep(0.1)
        return 1.0

    def script(run):
        sweep = [run.start.replace({"decoding.threshold": t / 40}) for t in range(1, 26)]
        return best_of(run.evaluate(sweep, run.training))

    quietly(Problem(small_task, "c45"), "default")  # compiles
    result = quietly(Problem(small_task, "c45", metric=slow), Scripted(script), max_trial_seconds=2)
    assert [trial.error for trial in result.trials] == [None] * 25
