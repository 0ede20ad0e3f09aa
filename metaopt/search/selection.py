"""Decide what becomes the model once the trials have ended, and what it will score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.execution.threads import interruptibly
from metaopt.metrics.pooling import Part
from metaopt.search.batch import BatchRunner, pooled
from metaopt.search.blending import error_products, member_weights
from metaopt.search.expected import Choices, Expected, NoEstimate, best_of, estimate
from metaopt.search.jobs import Output, SplitResult, format_error
from metaopt.search.journal import Journal
from metaopt.search.plan import RETESTED, Plan
from metaopt.search.runner import TrialRunner
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial
from metaopt.space import Candidate, Value

SHARED_GROUPS = ("mentions.", "decoding.")  # all members of a blend have the same values here
_ROBUST_FINALISTS = 20
_BLEND_FINALISTS, _FIRST_TRIALS = 50, 15
_MAX_SCORES = 16_000_000  # of all of a blend's finalists, so that they stay in the caches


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

    @property
    def candidates(self) -> list[tuple[Candidate, float]]:
        return [(trial.candidate.replace(self.shared), weight) for trial, weight in self.members]


@dataclass(frozen=True)
class Selector:
    plan: Plan
    runner: TrialRunner
    batches: BatchRunner
    trainer: Trainer
    journal: Journal

    def select(self, winner: Trial) -> Selection:
        """`winner` is the strategy's choice, or the best trial if the budget ended it."""
        plan, trials = self.plan, self.runner.trials
        if plan.selection == "best" and not plan.tunes_decoding:
            return self._best(winner)
        # The others need predictions, which a replayed search does not have.
        digests = (each.digest for each in (winner, *trials))
        key = digest(plan.selection, plan.max_members, plan.budget.max_seconds, *digests)
        if (stored := self.journal.noted(key)) is None:
            rule = {"best": self._best, "robust": self._robust, "blend": self._blend}
            stored = _as_record(rule[plan.selection](winner), trials)
            self.journal.note(key, stored)
        return _from_record(stored, trials)

    def _best(self, winner: Trial) -> Selection:
        selection = _selection([(winner, 1.0)], {}, winner)
        rivals = self.runner.scored(winner.on)
        if winner.scored_on == "train" or (winner.scored_on == "holdout" and len(rivals) == 1):
            if not self.plan.splits.can_validate:
                return replace(selection, why_no_expected="there is too little data for folds")
            final = self.runner.evaluate_aside(winner.candidate, self.plan.splits.folds)
            if final.error:
                return replace(selection, why_no_expected=f"the winner failed: {final.error}")
            return self._with_estimate(selection, final)
        choices = [best_of(rivals)]
        if winner.is_tuned:
            (parts,) = self._outputs({winner.candidate: winner}, winner.on, "grid").values()
            choices.append(self._decoded(winner, winner.on, [p.parts for p in parts])[1])
        return self._with_estimate(selection, winner, *choices)

    def _robust(self, winner: Trial) -> Selection:
        """Tune the finalists' decoding, and score the best of them again on fresh folds."""
        on = self._validation(winner)
        finalists = _distinct([winner, *self._ranked(winner)], {}, _ROBUST_FINALISTS)
        tuned = self._tuned(finalists, on)
        first_score = max(each.score for each, _ in tuned.values())
        if len(tuned) > 1 and (fresh := self.plan.splits.with_another_repeat(on)):
            retested = {trial.candidate: trial for trial in list(tuned)[:RETESTED]}
            if self.runner.clock.can_fit([*retested.values()] * self.plan.problem.folds):
                tuned = self._tuned(retested, fresh)
        trial, (final, decodings) = next(iter(tuned.items()))
        selection = _selection([(trial, 1.0)], _shared(final, SHARED_GROUPS), final)
        choices = best_of(self.runner.scored(on)), decodings
        return self._with_estimate(selection, final, *choices, lost=first_score - final.score)

    def _blend(self, winner: Trial) -> Selection:
        """The first trials join the best ones, since those of a long search are much alike."""
        on, facts = self._validation(winner), self.plan.problem.facts
        room = _MAX_SCORES // max(facts.rows * (facts.classes - 1) * self.plan.problem.repeats, 1)
        count = max(min(_BLEND_FINALISTS, room), self.plan.max_members)
        best, first = self._ranked(winner), self.runner.scored(winner.on)[:_FIRST_TRIALS]
        order = [winner, *best[: self.plan.max_members], *first, *best]
        finalists = _distinct(order, _shared(winner, "mentions."), count)
        outputs = self._outputs(finalists, on, "scores")
        scores = {
            trial: [each.scores for each in results if each.scores is not None]
            for trial, results in outputs.items()
        }

        def decide() -> Selection:
            values, grid = winner.candidate.values, self.plan.problem.decoding_grid
            labels = [self.trainer.labels(values, split) for split in on]
            members = self._members(list(scores), error_products(list(scores.values()), labels))
            parts = []
            for place, split in enumerate(on):
                mean = np.asarray(sum(weight * scores[each][place] for each, weight in members))
                parts.append(self.trainer.parts(mean, values, split, grid.decodings))
            final, decodings = self._decoded(winner, on, parts)
            selection = _selection(members, _shared(final, SHARED_GROUPS), final)
            rivals = best_of(self.runner.scored(on), len(members))
            return self._with_estimate(selection, final, rivals, decodings)

        return interruptibly(decide)

    def _members(self, finalists: list[Trial], products: Floats) -> list[tuple[Trial, float]]:
        """If there is no time to fit the members, do without the slowest of them."""
        clock, kept = self.runner.clock, list(range(len(finalists)))
        while True:
            weights = member_weights(products[np.ix_(kept, kept)], self.plan.max_members)
            order = np.argsort(-weights, kind="stable")
            members = [(finalists[kept[i]], float(weights[i])) for i in order if weights[i]]
            if len(members) == 1 or clock.can_fit(trial for trial, _ in members):
                return members
            slowest = max((trial for trial, _ in members[1:]), key=clock.refit_seconds)
            kept.remove(finalists.index(slowest))

    def _validation(self, winner: Trial) -> tuple[Split, ...]:
        return self.plan.splits.folds if winner.scored_on == "train" else winner.on

    def _ranked(self, winner: Trial) -> list[Trial]:
        return sorted(self.runner.scored(winner.on), key=lambda trial: -trial.score)

    def _tuned(
        self, finalists: dict[Candidate, Trial], on: tuple[Split, ...]
    ) -> dict[Trial, tuple[Trial, Choices]]:
        """Each finalist at its best decoding, the best one first."""
        tuned = {
            trial: self._decoded(trial, on, [each.parts for each in parts])
            for trial, parts in self._outputs(finalists, on, "grid").items()
        }
        return dict(sorted(tuned.items(), key=lambda each: -each[1][0].score))

    def _decoded(
        self, trial: Trial, on: tuple[Split, ...], parts: Sequence[Sequence[Part]]
    ) -> tuple[Trial, Choices]:
        """The trial at the grid's best decoding, and the choice among all of them."""
        metric, grid = self.plan.problem.metric, self.plan.problem.decoding_grid
        every = [
            pooled(metric, trial.candidate.replace(each), on, [[own[place]] for own in parts])
            for place, each in enumerate(grid.decodings)
        ]
        best = grid.peaks(np.array([[each.score] for each in every]))[0, 0]
        return every[best], Choices(every, grid.peaks)

    def _outputs(
        self, finalists: dict[Candidate, Trial], on: tuple[Split, ...], output: Output
    ) -> dict[Trial, list[SplitResult]]:
        """Run the finalists in order while there is time. Most fits are still in the caches."""
        clock, first, started = self.runner.clock, list(finalists.values())[:1], 0

        def time_is_up(in_trial: bool) -> bool:
            nonlocal started
            started += not in_trial
            return started > 1 and not clock.can_fit(first)

        ended = dict(self.batches.results(list(finalists), on, time_is_up, output))
        failures = [part.error for parts in ended.values() for part in parts if part.error]
        outputs = {
            trial: ended[candidate]
            for candidate, trial in finalists.items()
            if candidate in ended and not any(part.error for part in ended[candidate])
        }
        if not outputs:
            raise UserError(f'no finalist could be scored: {failures[0]}. Try select = "best".')
        return outputs

    def _with_estimate(
        self, selection: Selection, final: Trial, *choices: Choices, lost: float = 0
    ) -> Selection:
        try:
            work = partial(estimate, self.plan.problem.metric, final, *choices, lost=lost)
            return replace(selection, expected=interruptibly(work))
        except NoEstimate as cause:
            return replace(selection, why_no_expected=str(cause))
        except Exception as cause:  # a user's metric may raise anything on a resample
            return replace(selection, why_no_expected=f"the metric failed: {format_error(cause)}")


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


def _selection(
    members: Sequence[tuple[Trial, float]], shared: dict[str, Value], final: Trial
) -> Selection:
    totals = tuple(final.counts.sum(axis=0).tolist())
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
