"""Decide what becomes the model once the trials have ended, and what it will score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.execution.threads import interruptibly
from metaopt.metrics.classes import Constraint
from metaopt.search.batch import BatchRunner, Deadline
from metaopt.search.blending import Blender
from metaopt.search.expected import (
    DECODING_LUCK,
    Choices,
    Expected,
    NoEstimate,
    Setting,
    best_of,
    estimate,
)
from metaopt.search.jobs import format_error
from metaopt.search.journal import Journal
from metaopt.search.plan import RETESTED, Plan
from metaopt.search.predictions import Predictions
from metaopt.search.runner import TrialRunner
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial, lead_of
from metaopt.space import Candidate, Value
from metaopt.tasks.task import Scores

SHARED_GROUPS = ("mentions.", "decoding.")  # all members of a blend have the same values here
_ROBUST_FINALISTS = 20
_BLEND_FINALISTS, _FIRST_TRIALS = 50, 15
_MAX_SCORES = 16_000_000  # of all of a blend's finalists, so that they stay in the caches
_TEST_ROWS, _USUAL_TEST_VARIANCE = 5000, 0.4  # of the new data that the interval is for
_MOST_WEIGHT_LOST = 0.3  # for the sake of fitting the other members on all data
_BLEND_MAY_TRAIL = 1.5  # standard errors behind the best trial, whose lead is partly luck


@dataclass(frozen=True)
class Selection:
    """The trials whose models are averaged, and the values that replace their own."""

    members: tuple[tuple[Trial, float], ...]
    shared: dict[str, Value]  # of `SHARED_GROUPS`
    scored_on: str
    score: float
    totals: tuple[float, ...]  # the summed counts that give `score`
    expected: Expected | None = None
    why_no_expected: str | None = None
    is_refitted: bool = True  # or else the members keep the models of their one split

    @property
    def candidates(self) -> list[tuple[Candidate, float]]:
        return [(t.candidate.with_decoding({}).replace(self.shared), w) for t, w in self.members]

    def scores(self, trainer: Trainer, split: Split) -> Scores:
        """The weighted mean of the members' scores on a split, before any calibration."""
        own = (weight * trainer.scores(each, split) for each, weight in self.candidates)
        return np.asarray(sum(own))


@dataclass(frozen=True)
class Selector:
    plan: Plan
    runner: TrialRunner
    batches: BatchRunner
    journal: Journal

    def select(self, winner: Trial) -> Selection:
        """`winner` is the strategy's choice, or the best trial if the budget ended it."""
        plan, trials = self.plan, self.runner.trials
        if plan.selection == "best" and not (winner.is_tuned or plan.budget.max_seconds):
            return interruptibly(partial(self._best, winner))
        # The others need predictions, which a replayed search does not have.
        digests = (each.digest for each in (winner, *trials))
        key = digest(plan.selection, plan.max_members, plan.budget.max_seconds, *digests)
        if (stored := self.journal.noted(key)) is None:
            rule = {"best": self._best, "robust": self._robust, "blend": self._blend}
            selection = interruptibly(partial(rule[plan.selection], winner))
            keeps = self.runner.clock.keeps([trial for trial, _ in selection.members])
            stored = _as_record(replace(selection, is_refitted=not keeps), trials)
            self.journal.note(key, stored)
        return _from_record(stored, trials)

    def _best(self, winner: Trial) -> Selection:
        selection = _selection([(winner, 1.0)], winner)
        rivals = self.runner.scored(winner.on)
        if winner.scored_on == "train" or (winner.scored_on == "holdout" and len(rivals) == 1):
            if not self.plan.splits.can_validate:
                return replace(selection, why_no_expected="there is too little data for folds")
            final = self.runner.evaluate_aside(winner.candidate, self.plan.splits.folds)
            if final.error:
                return replace(selection, why_no_expected=f"the winner failed: {final.error}")
            return self._with_estimate(selection, final)
        if self.plan.needs_evidence and winner == rivals[0]:  # the start owes nothing to luck
            rivals = [winner]
        if not winner.is_tuned:
            return self._with_estimate(selection, winner, best_of(rivals))
        (own,) = self._predictions({winner.candidate: winner}, winner.on).values()
        final = winner
        # The workers tried a fixed grid, which may not suit these scores.
        if self.plan.problem.decodings.need_clustering and self._lead(own.tuned, winner) > 1:
            final = own.tuned
        selection = _selection([(winner, 1.0)], final)
        return self._with_estimate(selection, final, best_of(rivals), *self._decodings(own))

    def _robust(self, winner: Trial) -> Selection:
        """Tune the finalists' decoding, and score the best of them again on fresh folds."""
        on = self._validation(winner)
        finalists = _distinct([winner, *self._ranked(winner)], {}, _ROBUST_FINALISTS)
        tuned = _best_first(self._predictions(finalists, on))
        first_score = max(each.tuned.score for each in tuned.values())
        if len(tuned) > 1 and (fresh := self.plan.splits.with_another_repeat(on)):
            retested = {trial.candidate: trial for trial in list(tuned)[:RETESTED]}
            if self.runner.clock.can_fit([*retested.values()] * len(on)):
                tuned = _best_first(self._predictions(retested, fresh))
        trial, own = next(iter(tuned.items()))
        choices = best_of(self.runner.scored(on)), *self._decodings(own)
        selection, lost = _selection([(trial, 1.0)], own.tuned), first_score - own.tuned.score
        return self._with_estimate(selection, own.tuned, *choices, lost=lost)

    def _blend(self, winner: Trial) -> Selection:
        """The first trials join the best ones, since those of a long search are much alike."""
        on, problem = self._validation(winner), self.plan.problem
        facts = problem.facts
        room = _MAX_SCORES // max(facts.rows * max(facts.classes - 1, 1) * problem.repeats, 1)
        count = max(min(_BLEND_FINALISTS, room), self.plan.max_members)
        best, first = self._ranked(winner), self.runner.scored(winner.on)[:_FIRST_TRIALS]
        order = [winner, *best[: self.plan.max_members], *first, *best]
        finalists = self._predictions(_distinct(order, _shared(winner, "mentions."), count), on)
        trials, leader = list(finalists), next(iter(finalists.values()))
        scores = [np.concatenate(each.scores) for each in finalists.values()]
        blender = Blender(problem.metric.equivalent, leader.scored_rows, scores)
        single = trials[0] if trials[0].on == on and trials[0].is_tuned else leader.tuned
        among = list(range(len(trials)))
        while True:
            members = self._members(trials, among, blender)
            means = [
                np.asarray(sum(weight * finalists[each].scores[place] for each, weight in members))
                for place in range(len(on))
            ]
            blend = replace(leader, scores=means)
            if len(among) == 1 or self._lead(single, blend.tuned) < _BLEND_MAY_TRAIL:
                break
            # The smooth loss disagrees with the metric, so do without the worse half in the metric.
            among = sorted(among, key=lambda place: (place > 0, -trials[place].score))
            among = among[: len(among) // 2]
        choices = best_of(self.runner.scored(on), len(members)), *self._decodings(blend)
        return self._with_estimate(_selection(members, blend.tuned), blend.tuned, *choices)

    def _members(
        self, finalists: list[Trial], among: list[int], blender: Blender
    ) -> list[tuple[Trial, float]]:
        """If there is no time to fit the members, do without the slowest, or without new fits."""
        clock, kept = self.runner.clock, list(among)

        def weighted() -> dict[Trial, float]:
            weights = blender.weights(kept, self.plan.max_members)
            order = np.argsort(-weights, kind="stable")
            return {finalists[kept[i]]: float(weights[i]) for i in order if weights[i]}

        members = whole = weighted()
        while len(members) > 1 and not clock.can_fit(members):
            kept.remove(finalists.index(max(list(members)[1:], key=clock.refit_seconds)))
            members = weighted()
        lost = sum(weight for trial, weight in whole.items() if trial not in members)
        return list(
            (whole if lost > _MOST_WEIGHT_LOST and clock.keeps([*whole]) else members).items()
        )

    def _lead(self, first: Trial, second: Trial) -> float:
        return lead_of(first, second, self.plan.problem.metric)

    def _validation(self, winner: Trial) -> tuple[Split, ...]:
        return self.plan.splits.folds if winner.scored_on == "train" else winner.on

    def _ranked(self, winner: Trial) -> list[Trial]:
        return sorted(self.runner.scored(winner.on), key=lambda trial: -trial.score)

    def _decodings(self, predictions: Predictions) -> list[Choices]:
        """The choice of the decoding. That for a constraint is cautious, and gains no luck."""
        if isinstance(self.plan.problem.metric, Constraint):
            return []
        grid = predictions.grid
        return [Choices(predictions.trials(grid.decodings), grid.peaks, DECODING_LUCK)]

    def _predictions(
        self, finalists: dict[Candidate, Trial], on: tuple[Split, ...]
    ) -> dict[Trial, Predictions]:
        """Run the finalists in order while there is time. Most fits are still in the caches."""
        clock, batches = self.runner.clock, self.batches
        # A resumed search has no caches, and must not end with fewer finalists for that.
        deadline = Deadline(lambda: not clock.is_resumed and clock.elapsed > 1.2 * clock.limit)
        ended = dict(batches.results(list(finalists), on, "scores", deadline))
        found = {
            trial: Predictions(self.plan.problem, batches.trainer, candidate, on, scores)
            for candidate, trial in finalists.items()
            for scores in [[r.scores for r in ended.get(candidate, ()) if r.scores is not None]]
            if len(scores) == len(on)
        }
        if not found:
            failure = next(part.error for parts in ended.values() for part in parts if part.error)
            raise UserError(f'no finalist could be scored: {failure}. Try select = "best".')
        return found

    def _with_estimate(
        self, selection: Selection, final: Trial, *choices: Choices, lost: float = 0
    ) -> Selection:
        setting = Setting(
            self._growth(selection, final), self._test_variance(final), self._inherited(final), lost
        )
        try:
            expected = estimate(self.plan.problem.metric, final, choices, setting)
            return replace(selection, expected=expected)
        except NoEstimate as cause:
            return replace(selection, why_no_expected=str(cause))
        except Exception as cause:  # a user's metric may raise anything on a resample
            return replace(selection, why_no_expected=f"the metric failed: {format_error(cause)}")

    def _growth(self, selection: Selection, final: Trial) -> float:
        switches = final.candidate.values.group("features").values()
        learns_nothing = bool(switches) and not any(switches)
        if learns_nothing or self.runner.clock.keeps([trial for trial, _ in selection.members]):
            return 1.0
        return len(self.plan.problem.task.training) / fmean(len(split.train) for split in final.on)

    def _test_variance(self, final: Trial) -> float:
        problem = self.plan.problem
        if problem.facts.has_pairs or problem.task.dev:
            return _USUAL_TEST_VARIANCE
        scored = len({unit for split in final.on for unit in split.test})
        return problem.task.n_rows * scored / len(problem.task.training) / _TEST_ROWS

    def _inherited(self, final: Trial) -> float:
        """The history's lead over the usual start. It may have been chosen on the same rows."""
        start, *earlier = self.runner.trials[: 1 + len(self.plan.history)]
        best = min(max((trial.score for trial in earlier), default=start.score), final.score)
        return 0.0 if start.error else max(best - start.score, 0.0)


def _shared(trial: Trial, groups: str | tuple[str, ...]) -> dict[str, Value]:
    return {k: v for k, v in trial.candidate.values.items() if k.startswith(groups)}


def _distinct(trials: list[Trial], shared: dict[str, Value], count: int) -> dict[Candidate, Trial]:
    """The first trials whose fits differ, by their candidates with the `shared` values."""
    by_fit: dict[str, tuple[Candidate, Trial]] = {}
    for trial in trials:
        candidate = trial.candidate.replace(shared)
        by_fit.setdefault(candidate.fit_digest, (candidate, trial))
        if len(by_fit) == count:
            break
    return dict(by_fit.values())


def _best_first(finalists: dict[Trial, Predictions]) -> dict[Trial, Predictions]:
    return dict(sorted(finalists.items(), key=lambda each: -each[1].tuned.score))


def _selection(members: Sequence[tuple[Trial, float]], final: Trial) -> Selection:
    shared, totals = _shared(final, SHARED_GROUPS), tuple(final.counts.sum(axis=0).tolist())
    return Selection(tuple(members), shared, final.scored_on, final.score, totals)


def _as_record(selection: Selection, trials: list[Trial]) -> dict[str, Any]:
    members = [[trials.index(trial), weight] for trial, weight in selection.members]
    return asdict(replace(selection, members=())) | {"members": members}


def _from_record(record: dict[str, Any], trials: list[Trial]) -> Selection:
    members = tuple((trials[number], weight) for number, weight in record["members"])
    expected = record["expected"] and Expected(**record["expected"])
    rebuilt: dict[str, Any] = {
        "members": members,
        "expected": expected,
        "totals": tuple(record["totals"]),
    }
    return Selection(**record | rebuilt)
