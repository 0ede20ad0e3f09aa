"""Rank the learners over several data sets, and test what they gain."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from metaopt.metrics.significance import holm
from metaopt.report.study.questions import LEVEL, contenders
from metaopt.report.study.ranks import Ranking, SignedRanks
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import name_of
from metaopt.results.study import Dataset, System

DEFAULTS, OPTIMISED, STRATEGIES, BASELINE = "At defaults", "Optimised", "Strategies", "Baseline"
OWN_DEFAULT = "its default"

Stages = dict[str, dict[str, System]]  # by stage and name


@dataclass(frozen=True)
class Gain:
    mean: float
    test: SignedRanks
    p: float  # corrected

    @property
    def sign(self) -> int:
        return (self.p < LEVEL) * (1 if self.test.is_ahead else -1)


@dataclass(frozen=True)
class Benchmark:
    """The unseen scores of the learners, or of one learner's strategies, on several data sets."""

    datasets: Sequence[Dataset]

    @cached_property
    def unseen(self) -> list[Unseen]:
        return [Unseen(dataset) for dataset in self.datasets]

    @property
    def source(self) -> str:
        return self.unseen[0].source

    @property
    def unit(self) -> str:
        """That of a gain. Losses on different data have no common unit, so theirs are relative."""
        if self.datasets[0].scale.unit:
            return "points"
        return "percent" if len(self.datasets) > 1 else ""

    def unit_of(self, dataset: Dataset) -> float:
        """What turns a difference on this data set into `unit`."""
        if self.unit != "percent":
            return abs(dataset.scale.factor)
        scores = [abs(each.score) for each in Unseen(dataset).ranked(dataset.systems).values()]
        return 100 / (median(scores or [1]) or 1)

    @cached_property
    def stages(self) -> list[Stages]:
        """For each data set, the systems that have a score."""
        found = []
        for unseen in self.unseen:
            dataset = unseen.dataset
            stages = {DEFAULTS: dataset.defaults, OPTIMISED: dataset.optimised}
            if len(dataset.learners) == 1:
                stages = {STRATEGIES: {str(s.strategy): s for s in contenders(dataset)[1]}}
            stages[BASELINE] = {dataset.floor.title: dataset.floor} if dataset.floor else {}
            found.append(
                {k: {n: s for n, s in v.items() if unseen.estimate(s)} for k, v in stages.items()}
            )
        return found

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Those that have a score on some data set, by stage."""
        return {
            stage: list(dict.fromkeys(name for own in self.stages for name in own.get(stage, ())))
            for stage in self.stages[0]
        }

    @cached_property
    def complete(self) -> list[tuple[Unseen, Stages]]:
        """The data sets with all of those scores. Only they can be ranked."""
        return [
            (unseen, own)
            for unseen, own in zip(self.unseen, self.stages, strict=True)
            if all(len(own[s]) == len(names) for s, names in self.names.items() if s != BASELINE)
        ]

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        def scores(stage: str, name: str) -> list[float]:
            return [
                self.unit_of(unseen.dataset) * (unseen.score(own[stage][name]) or 0)
                for unseen, own in self.complete
            ]

        return {
            stage: Ranking({name: scores(stage, name) for name in names})
            for stage, names in self.names.items()
            if len(names) > 1 and len(self.complete) > 1 and stage != BASELINE
        }

    @cached_property
    def gains(self) -> dict[tuple[str, str], Gain]:
        """What each system gains over its learner's defaults, and over the baseline."""
        changes: dict[tuple[str, str], list[float]] = defaultdict(list)
        strongest = Counter(unseen.baseline for unseen, _ in self.complete).most_common(1)
        for unseen, _ in self.complete:
            dataset, (question, rivals) = unseen.dataset, contenders(unseen.dataset)
            pairs = {
                (name_of(system), OWN_DEFAULT): (system, dataset.defaults.get(system.learner))
                for system in dataset.systems
                if system != dataset.floor
            }
            if strongest[0][0] and (baseline := dataset.system(strongest[0][0].names)):
                pairs |= {(name_of(s, question), name_of(baseline)): (s, baseline) for s in rivals}
            for names, (system, other) in pairs.items():
                if other and unseen.estimate(system) and unseen.estimate(other):
                    changes[names].append(self.unit_of(dataset) * unseen.lead(system, other).size)
        changes = {
            k: own for k, own in changes.items() if len(own) == len(self.complete) > 1 and any(own)
        }
        tests = [SignedRanks.of(own) for own in changes.values()]
        parts = map(fmean, changes.values()), tests, holm([test.p for test in tests])
        return dict(zip(changes, map(Gain, *parts), strict=True))

    @cached_property
    def winner_changes(self) -> int | None:
        """On how many data sets no learner has the best score at both stages."""
        if len(self.rankings) < 2 or self.names[DEFAULTS] != self.names[OPTIMISED]:
            return None
        before, after = (ranking.winners for ranking in self.rankings.values())
        return sum(old.isdisjoint(new) for old, new in zip(before, after, strict=True))

    @property
    def are_independent(self) -> bool:
        return bool(
            self.datasets[0].results["settings"]["data"].get("np_types", "together") == "together"
        )
