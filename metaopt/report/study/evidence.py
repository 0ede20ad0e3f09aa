"""What the test data says of one data set, read back from the stored tests."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study.model import Dataset, System
from metaopt.report.study.paired import LEVEL, named, units_needed


@dataclass(frozen=True)
class Evidence:
    dataset: Dataset

    @property
    def tests(self) -> list[dict[str, Any]]:
        return self.dataset.significance["tests"] if self.dataset.significance else []

    @property
    def units(self) -> int:
        return self.dataset.significance["units"] if self.dataset.significance else 0

    @property
    def obstacle(self) -> str | None:
        """Why no difference can be called significant, and the mend."""
        dataset, stored = self.dataset, self.dataset.significance
        if any(search.test_counts is None for search in dataset.searches):
            return (
                "There is no test set, so no score after a search is unbiased and no difference "
                "can be tested. Add test under [data], or outer_folds under [validation]."
            )
        if stored is None:
            return "The run has not finished, so nothing is tested yet. Run it again to resume."
        if not stored["per_document"]:
            return (
                f"The metric has no counts for single {dataset.unit}s, so no difference can be "
                "tested. Write it as a subclass of metaopt.Metric."
            )
        if not stored["pairs"]:
            return (
                "There is no pair to test. Give the experiment the strategy default beside "
                "another, or a second learner."
            )
        if self.units < (needed := units_needed(stored["pairs"])):
            return (
                f"With {counted(self.units, f'test {dataset.unit}')} and "
                f"{counted(stored['pairs'], 'comparison')}, no difference can be significant, "
                f"however large. That takes at least {needed} test {dataset.unit}s: add more, or "
                "use outer_folds under [validation]. More seeds do not help."
            )
        return None

    def by_seed(self, system: System) -> list[float]:
        """The test score of each seed, pooled over the outer folds."""
        if self.dataset.significance is None:
            are_whole = all(s.fold is None and "test" in s.scores for s in system.searches)
            return [search.scores["test"] for search in system.searches] if are_whole else []
        stored = self.dataset.significance["scores"]
        return next((s["by_seed"] for s in stored if named(system).items() <= s.items()), [])

    def score(self, system: System) -> float | None:
        return fmean(scores) if (scores := self.by_seed(system)) else None

    def between(self, first: System, second: System) -> dict[str, Any] | None:
        pair = named(first), named(second)
        return next((test for test in self.tests if (test["first"], test["second"]) == pair), None)

    def is_significant(self, test: dict[str, Any]) -> bool:
        return bool(test["p_holm"] < LEVEL)

    def verdict(self, test: dict[str, Any]) -> str | None:
        """Whether it is significant, for a table's cell."""
        if self.obstacle:
            return None
        if not self.is_significant(test):
            return "no"
        return "yes" if test["difference"] > 0 else "yes, worse"
