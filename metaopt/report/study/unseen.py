"""Scores and differences on unseen data: on the test data if there is any, and else expected."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import NormalDist, fmean

from metaopt.report.study.paired import LEVEL, TestSetResults, holm, units_needed
from metaopt.results.study import Dataset, System

POWER = 0.8
_NORMAL = NormalDist()
_Z_90, _Z_95 = _NORMAL.inv_cdf(0.95), _NORMAL.inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    score: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Difference:
    size: float
    interval: tuple[float, float] | None = None  # 95%, uncorrected
    p: float | None = None  # after Holm's correction; None if it cannot be tested

    @property
    def is_significant(self) -> bool:
        return self.p is not None and self.p < LEVEL


@dataclass(frozen=True)
class Unseen:
    dataset: Dataset

    @cached_property
    def is_tested(self) -> bool:
        return any("test" in search.scores for search in self.dataset.searches)

    @property
    def source(self) -> str:
        """Where the scores come from, to complete "The score ..."."""
        if not self.is_tested:
            return "expected on unseen data"
        return "on the outer folds" if self.dataset.outer_folds else "on the test data"

    @cached_property
    def why_untestable(self) -> str | None:
        if self.is_tested:
            return self._test_set.why_untestable
        lacking = [search for search in self.dataset.searches if not search.expected]
        if all(map(self.estimate, (s for pair in self._pairs for s in pair))) and (
            self._pairs or not lacking
        ):
            return None
        cause = next((f" ({s.why_no_expected})" for s in lacking if s.why_no_expected), "")
        return (
            f"There is no test set and no expected score{cause}, so all scores after a search are "
            "optimistic. Add test under [data], or outer_folds under [validation]."
        )

    def estimate(self, system: System) -> Estimate | None:
        if self.is_tested:
            score = self._test_set.score(system)
            return None if score is None else Estimate(score, self._test_set.interval(system))
        known = [search.expected for search in system.searches if search.expected]
        if len(known) < len(system.searches):
            return None
        # Seeds score the same data, so their mean is no more certain than one of them.
        score, low, high = (fmean(each[key] for each in known) for key in ("score", "low", "high"))
        return Estimate(score, (low, high))

    def estimates(self, systems: dict[str, System]) -> dict[str, Estimate]:
        """Return the estimates that exist, the highest first."""
        found = {name: each for name, system in systems.items() if (each := self.estimate(system))}
        return dict(sorted(found.items(), key=lambda pair: -pair[1].score))

    def difference(self, first: System, second: System) -> Difference | None:
        ours, theirs = self.estimate(first), self.estimate(second)
        if ours is None or theirs is None:
            return None
        size = ours.score - theirs.score
        if self.why_untestable:
            return Difference(size)
        if not self.is_tested:
            margin = _Z_95 * _error(ours, theirs)
            p = self._expected_p.get(frozenset((first.title, second.title)))
            return Difference(size, (size - margin, size + margin), p)
        test = self._test_set.comparison(first, second)
        test = test or self._test_set.comparison(self._by_strategy(first), second)
        if test is None:
            return Difference(size)
        return Difference(size, (test["low"], test["high"]), test["p_holm"])

    def gains(self) -> dict[str, Difference]:
        """Return what optimisation adds to each learner's score at defaults."""
        before, after = self.dataset.defaults, self.dataset.optimised
        found = {n: self.difference(after[n], before[n]) for n in after if n in before}
        return {name: gain for name, gain in found.items() if gain}

    def growth_needed(self, difference: Difference) -> float | None:
        """How many times as much data would show this difference, if it is real, with `POWER`."""
        if difference.interval is None or not round(difference.size, 6):
            return None
        error = (difference.interval[1] - difference.interval[0]) / (2 * _Z_95)
        tests = max(len(self._test_set.tests) if self.is_tested else len(self._pairs), 1)
        z = _NORMAL.inv_cdf(1 - LEVEL / (2 * tests)) + _NORMAL.inv_cdf(POWER)
        least = units_needed(tests) / self._test_set.units if self.is_tested else 0
        growth = max((z * error / difference.size) ** 2, least)
        return growth if growth > 1 else None

    @cached_property
    def size(self) -> tuple[int, str] | None:
        """The amount of data behind the scores and its unit, if it is known."""
        dataset, problem = self.dataset, self.dataset.searches[0].problem
        if not self.is_tested:
            units = (u for u in ("document", "row", "item") if f"{u}s" in problem)
            unit = next(units, None) if dataset.validation == "folds" else None
            return (int(problem[f"{unit}s"]), unit) if unit else None
        if dataset.unit == "document":
            return (self._test_set.units, "document") if self._test_set.units else None
        rows = sum({search.fold: search.test_rows or 0 for search in dataset.searches}.values())
        return (rows, "row" if problem["task"] == "table" else "pair") if rows else None

    @cached_property
    def _test_set(self) -> TestSetResults:
        return TestSetResults(self.dataset)

    @cached_property
    def _pairs(self) -> list[tuple[System, System]]:
        before, after = self.dataset.defaults, self.dataset.optimised
        gains = [(after[name], before[name]) for name in after if name in before]
        return [*combinations(before.values(), 2), *combinations(after.values(), 2), *gains]

    @cached_property
    def _expected_p(self) -> dict[frozenset[str], float]:
        """Unpaired z tests. They are cautious, since both systems scored the same data."""
        p_values = {}
        for first, second in self._pairs:
            ours, theirs = self.estimate(first), self.estimate(second)
            if ours and theirs:
                error = _error(ours, theirs)
                z = abs(ours.score - theirs.score) / error if error else 0.0
                p_values[frozenset((first.title, second.title))] = 2 * _NORMAL.cdf(-z)
        return dict(zip(p_values, holm(list(p_values.values())), strict=True))

    def _by_strategy(self, system: System) -> System:
        """An optimised system with one strategy is tested under that strategy's name."""
        return System(system.learner, system.chosen, system.searches)


def _error(*estimates: Estimate) -> float:
    """The standard error of a difference. One side of a 90% interval may be clipped."""
    sides = (max(abs(end - each.score) for end in each.interval or (0, 1)) for each in estimates)
    return math.hypot(*sides) / _Z_90
