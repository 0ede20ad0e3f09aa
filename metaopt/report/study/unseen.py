"""Scores and differences on unseen data: on the test data if there is any, and else expected."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study import questions
from metaopt.report.study.questions import LEVEL, Test, units_needed
from metaopt.results.study import BUILT_IN, Dataset, System

POWER = 0.8
_NORMAL = NormalDist()
_Z_90, _Z_95 = _NORMAL.inv_cdf(0.95), _NORMAL.inv_cdf(0.975)
_TEST_DATA = "Add test under [data], or outer_folds under [validation]."


@dataclass(frozen=True)
class Estimate:
    score: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Lead:
    """By how much one system is better than another, whichever way the metric points."""

    size: float
    interval: tuple[float, float] | None = None  # 95%, uncorrected
    p: float | None = None  # corrected; None if it cannot be tested
    error: float = 0.0  # the standard error

    @property
    def is_significant(self) -> bool:
        return self.p is not None and self.p < LEVEL

    @property
    def sign(self) -> int:
        """1 for a significant lead, -1 for a significant deficit, and otherwise 0."""
        return self.is_significant * (1 if self.size > 0 else -1)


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

    @property
    def units(self) -> int:
        return int(self._stored.get("units", 0))

    @property
    def variance_factor(self) -> float:
        """By how much the tests' variance was raised, to allow for the training data."""
        return float(self._stored.get("variance_factor", 1))

    @cached_property
    def why_untestable(self) -> str | None:
        """Explain why no difference can be significant and how to fix that, or return None."""
        dataset = self.dataset
        if not self.is_tested:
            lacking = [search for search in dataset.searches if not search.expected]
            if not lacking or all(map(self.estimate, questions.contenders(dataset)[1])):
                return None
            cause = next((f" ({s.why_no_expected})" for s in lacking if s.why_no_expected), "")
            return (
                f"There is no test set and no expected score{cause}, so all scores after a search "
                f"are optimistic. {_TEST_DATA}"
            )
        if dataset.significance is None:
            return "The run has not finished, so nothing is tested yet. Run it again to resume."
        if not self._stored["per_document"]:
            return (
                f"The metric has no counts for single {dataset.unit}s, so no difference can be "
                "tested. Choose a built-in metric, or write a subclass of metaopt.Metric."
            )
        if self.units < (needed := units_needed(1)):
            return (
                f"With {counted(self.units, f'test {dataset.unit}')}, no difference can be "
                f"significant, however large. You need at least {needed} test {dataset.unit}s: add "
                "more, or use outer_folds under [validation]. More seeds do not help."
            )
        return None

    def by_seed(self, system: System) -> list[float]:
        """Return the test score of each seed, pooled over the outer folds."""
        if self.dataset.significance is None:
            are_whole = all(s.fold is None and "test" in s.scores for s in system.searches)
            return [search.scores["test"] for search in system.searches] if are_whole else []
        return list(map(self.dataset.scale.value, self._scores.get(system, {}).get("by_seed", ())))

    def test_score(self, system: System | None) -> float | None:
        return fmean(scores) if system and (scores := self.by_seed(system)) else None

    def estimate(self, system: System) -> Estimate | None:
        if self.is_tested:
            score, stored = self.test_score(system), self._scores.get(system, {})
            return None if score is None else Estimate(score, self._interval(stored))
        known = [search.expected for search in system.searches if search.expected]
        if len(known) < len(system.searches):
            return None
        # Seeds score the same data, so their mean is no more certain than one of them.
        score, low, high = (fmean(each[key] for each in known) for key in ("score", "low", "high"))
        return Estimate(score, (low, high))

    def score(self, system: System) -> float | None:
        return found.score if (found := self.estimate(system)) else None

    def ranked(self, systems: Iterable[System]) -> dict[System, Estimate]:
        """Return the estimates that exist, the best first."""
        found = {system: each for system in systems if (each := self.estimate(system))}
        return dict(sorted(found.items(), key=lambda pair: -pair[1].score))

    @cached_property
    def baseline(self) -> System | None:
        return questions.baseline(self.dataset, self.score)

    @cached_property
    def tests(self) -> dict[tuple[System, System], Test]:
        """Without test data, they are z tests of the expected scores."""
        dataset, tests = self.dataset, self._stored.get("tests", [])
        if not self.is_tested:
            asked = questions.pairs(dataset, self.score)
            tests = questions.corrected(
                dataset, self.score, [self._z_test(*each) for each in asked]
            )
        sides = ((dataset.system(t["first"]), dataset.system(t["second"]), t) for t in tests)
        return {(first, second): test for first, second, test in sides if first and second}

    def lead(self, first: System, second: System) -> Lead:
        """Both must have a score."""
        size = (self.score(first) or 0) - (self.score(second) or 0)
        test = self.tests.get((first, second)) or self.tests.get((second, first))
        if test is None or self.why_untestable:
            return Lead(size)
        low, high = self._interval(test) or (0, 0)
        ends = (low, high) if (first, second) in self.tests else (-high, -low)
        return Lead(size, ends, test["p_holm"], test.get("error", (high - low) / (2 * _Z_95)))

    def gains(self) -> dict[str, Lead]:
        """Return what optimisation adds to each learner's score at defaults."""
        before, after = self.dataset.defaults, self.dataset.optimised
        pairs = {name: (system, before[name]) for name, system in after.items() if name in before}
        return {
            name: self.lead(*two) for name, two in pairs.items() if all(map(self.estimate, two))
        }

    def growth_needed(self, lead: Lead) -> float | None:
        """How many times as much data would show this lead, if it is real, with `POWER`."""
        if not lead.size:
            return None
        growth = ((_Z_95 + _NORMAL.inv_cdf(POWER)) * lead.error / lead.size) ** 2
        return growth if growth > 1 else None

    @cached_property
    def size(self) -> tuple[int, str] | None:
        """The amount of data behind the scores and its unit, if it is known."""
        dataset, problem = self.dataset, self.dataset.searches[0].problem
        if not self.is_tested:
            is_all = dataset.validation == "folds" and " of " not in problem["validation"]
            return dataset.training_size if is_all else None
        if dataset.unit == "document":
            return (self.units, "document") if self.units else None
        rows = sum({search.fold: search.test_rows or 0 for search in dataset.searches}.values())
        return (rows, "row" if problem["task"] == "table" else "pair") if rows else None

    @property
    def _stored(self) -> dict[str, Any]:
        return self.dataset.significance or {}

    @cached_property
    def _scores(self) -> dict[System | None, dict[str, Any]]:
        return {self.dataset.system(each): each for each in self._stored.get("scores", ())}

    def _interval(self, stored: dict[str, Any]) -> tuple[float, float] | None:
        if "low" not in stored:
            return None
        low, high = sorted(self.dataset.scale.value(stored[end]) for end in ("low", "high"))
        return low, high

    def _paired_error(self, model: System, other: System) -> float | None:
        """Only a model and its own baseline, which comes second, are scored side by side."""
        errors = [(search.baseline or {}).get("lead_error", 0) for search in model.searches]
        return fmean(errors) if other.strategy == BUILT_IN and all(errors) else None

    def _z_test(self, question: str, first: System, second: System) -> Test:
        ours, theirs = (self.ranked([system])[system] for system in (first, second))
        # One side of a 90% interval may be clipped.
        sides = (max(abs(end - e.score) for end in e.interval or ()) for e in (ours, theirs))
        error = self._paired_error(first, second) or math.hypot(*sides) / _Z_90
        size = self.dataset.scale.value(ours.score - theirs.score)
        p = 2 * _NORMAL.cdf(-abs(size) / error) if error else 1.0
        test = {"question": question, "first": first.names, "second": second.names, "p": p}
        return test | {
            "difference": size,
            "low": size - _Z_95 * error,
            "high": size + _Z_95 * error,
        }
