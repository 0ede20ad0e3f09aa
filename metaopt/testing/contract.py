"""Tests of the properties that the search relies on in every strategy."""

import math
import pickle
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from metaopt.coreference.task import Coreference
from metaopt.corpus import sample_corpus
from metaopt.metrics import Comparison, Counts, Metric, get_metric
from metaopt.optimization import optimize
from metaopt.search import Problem, Result, Search, SearchStrategy, Trial

Run = Callable[..., Result]

_LONGER = 10  # times `max_trials`, for tests in which a strategy must run longer
_REPLACED_CALL = 4  # the first after the three folds of a first trial


class _CountingMetric(Metric):
    """B³, which counts its calls, and may give one early trial the score `replacement`."""

    name = "watched"

    def __init__(self, replacement: float | None = None) -> None:
        self._b3, self._replacement, self._calls = get_metric("b3"), replacement, 0

    def __repr__(self) -> str:
        return self.name

    def counts(self, comparison: Comparison) -> Counts:
        self._calls += 1
        counts = self._b3.counts(comparison)
        return np.column_stack([counts, np.full(len(counts), self._calls == _REPLACED_CALL)])

    def score(self, totals: Any) -> float:
        if self._replacement is not None and totals[-1]:
            return self._replacement
        return self._b3.score(totals[:-1])

    def details(self, totals: Any) -> dict[str, float]:
        return self._b3.details(totals[:-1])


@cache
def _task() -> Coreference:
    """With few features, so that a strategy that tries each in turn comes to its end."""
    features = ["sentence_distance", "types", "same_form", "number_agreement", "gender_agreement"]
    return Coreference(sample_corpus()[0][:6], features=[*features, "head_match"])


class StrategyContract:
    """Tests that every strategy must pass, for pytest.

    Subclass it under a name that starts with `Test`, and add a fixture called `strategy`.

    Attributes
    ----------
    learner : str or classifier
        The learner of the small coreference problem that the tests search.
    max_trials : int
        The budget of each search, so that a strategy's defaults are quick enough.
    """

    learner: Any = "c45"
    max_trials = 12

    @pytest.fixture
    def run(self, strategy: SearchStrategy) -> Run:
        def search(metric: Metric | str = "b3", **options: Any) -> Result:
            quietly = partial(optimize, tracking=False, progress=False, max_trials=self.max_trials)
            return quietly(Problem(_task(), self.learner, metric), strategy, **options)

        return search

    def test_it_returns_one_of_its_trials(self, run: Run) -> None:
        budget = _LONGER * self.max_trials
        if len(run(max_trials=budget).trials) == budget:  # `optimize` refuses any other return
            pytest.skip("the budget ends the search first: shorten it, or raise max_trials")

    def test_a_seed_gives_the_same_trials_on_one_core_and_two(self, run: Run) -> None:
        one, two = run(jobs=1), run(jobs=2)
        assert one.trials == two.trials, "draw from run.rng only, and keep no state on self"
        assert one.best == two.best

    def test_it_leaves_global_random_state_alone(self, run: Run) -> None:
        random.random(), np.random.random()  # or reseeding would end where the last test's did
        before = pickle.dumps((random.getstate(), np.random.get_state()))
        run()
        after = pickle.dumps((random.getstate(), np.random.get_state()))
        assert before == after, "draw from run.rng only"

    def test_a_smaller_budget_only_cuts_the_search_short(
        self, run: Run, strategy: SearchStrategy
    ) -> None:
        whole = run()
        budget = max(
            whole.trials.index(whole.best) + 1, 3
        )  # so that the cut falls on the best trial
        short = run(max_trials=budget, select="best")
        assert short.trials == whole.trials[:budget]
        if budget < len(whole.trials):
            scores = [trial.score for trial in short.trials if trial.on == short.best.on]
            allowed = {max(scores), scores[0]} if strategy.needs_evidence else {max(scores)}
            assert short.best.score in allowed, "let BudgetSpent pass"

    def test_it_goes_on_after_failed_trials(self, run: Run) -> None:
        def goes_on_after(score: float) -> bool:
            metric, evaluate, calls = _CountingMetric(score), Search.evaluate, []

            def recording(*arguments: Any, **options: Any) -> list[Trial]:
                calls.append(metric._calls)
                return evaluate(*arguments, **options)

            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Search, "evaluate", recording)
                run(metric, jobs=1, max_trials=_LONGER * self.max_trials)
            if metric._calls < _REPLACED_CALL:
                pytest.skip("the search ends before a trial can fail")
            return calls[-1] >= _REPLACED_CALL

        assert goes_on_after(math.nan) or not goes_on_after(0.0), "treat a failure as a low score"

    def test_it_resumes_without_repeating_work(self, run: Run, tmp_path: Path) -> None:
        whole = run()
        run(_CountingMetric(), max_trials=3, out=tmp_path)
        resumed = run(_CountingMetric(), out=tmp_path)
        assert resumed.trials == whole.trials and resumed.best == whole.best
        assert run(replayed := _CountingMetric(), out=tmp_path).trials == whole.trials
        assert replayed._calls == 0, "keep no state on self"
