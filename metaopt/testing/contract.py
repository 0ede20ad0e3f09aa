"""What the search core relies on in a strategy."""

import pickle
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from metaopt.corpus import sample_corpus
from metaopt.metrics import Comparison, Counts, Metric, get_metric
from metaopt.optimization import optimize
from metaopt.search import Problem, Result, SearchStrategy
from metaopt.tasks import Coreference

Run = Callable[..., Result]


class _Watched(Metric):
    """B³, which counts its calls, and fails those whose numbers it is given."""

    name = "watched"

    def __init__(self, failing: range = range(0)) -> None:
        self._b3, self._failing, self._calls = get_metric("b3"), failing, 0

    def __repr__(self) -> str:
        return self.name

    def counts(self, comparison: Comparison) -> Counts:
        self._calls += 1
        if self._calls in self._failing:
            raise RuntimeError("this trial is meant to fail")
        return self._b3.counts(comparison)

    def score(self, totals: Any) -> float:
        return self._b3.score(totals)


@cache
def _task() -> Coreference:
    return Coreference(sample_corpus()[0][:6])


class StrategyContract:
    """Subclass it under a name that starts with `Test`, and add a fixture called `strategy`."""

    learner: Any = "c45"
    max_trials = 12  # for each search, so that a strategy's defaults are quick enough

    @pytest.fixture
    def run(self, strategy: SearchStrategy) -> Run:
        def search(metric: Metric | str = "b3", **options: Any) -> Result:
            quietly = partial(optimize, tracking=False, progress=False, max_trials=self.max_trials)
            return quietly(Problem(_task(), self.learner, metric), strategy, **options)

        return search

    def test_it_returns_one_of_its_trials(self, run: Run) -> None:
        result = run()
        assert result.best in result.trials and result.best.error is None

    def test_a_seed_gives_the_same_trials_on_one_core_and_two(self, run: Run) -> None:
        one, two = run(jobs=1), run(jobs=2)
        assert one.trials == two.trials, "draw from run.rng only, and keep no state on self"
        assert one.best == two.best

    def test_it_leaves_global_random_state_alone(self, run: Run) -> None:
        before = pickle.dumps((random.getstate(), np.random.get_state()))
        run()
        after = pickle.dumps((random.getstate(), np.random.get_state()))
        assert before == after, "draw from run.rng only"

    def test_a_smaller_budget_only_cuts_the_search_short(self, run: Run) -> None:
        assert list(run(max_trials=3).trials) == list(run().trials[:3])

    def test_it_goes_on_after_failed_trials(self, run: Run) -> None:
        result = run(_Watched(failing=range(4, 8)), jobs=1)
        failed = [trial for trial in result.trials if trial.error]
        if not failed:
            pytest.skip("the search ends before a trial can fail")
        assert result.best.error is None

    def test_it_resumes_without_repeating_work(self, run: Run, tmp_path: Path) -> None:
        whole = run()
        run(_Watched(), max_trials=3, out=tmp_path)
        resumed = run(_Watched(), out=tmp_path)
        assert resumed.trials == whole.trials and resumed.best == whole.best
        assert run(replayed := _Watched(), out=tmp_path).trials == whole.trials
        assert replayed._calls == 0
