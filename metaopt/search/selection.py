"""Decide what becomes the model once the trials have ended, and what it will score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.search.batch import BatchRunner, pooled
from metaopt.search.blending import member_weights
from metaopt.search.executors import interruptibly
from metaopt.search.expected import Expected, NoEstimate, estimate
from metaopt.search.journal import Journal
from metaopt.search.plan import Plan
from metaopt.search.runner import TrialRunner
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial
from metaopt.space import Candidate, Value
from metaopt.tasks.task import Scores

SHARED_GROUPS = ("mentions.", "decoding.")  # all members of a blend have the same values here
_FINALISTS = 25
_OVERTIME = 1.1  # times `max_seconds`, after which no further finalist is scored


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
        if plan.selection == "best":
            return self._best(winner)
        # It needs the predictions, which a replayed search does not have.
        key = digest(plan.selection, plan.max_members, *(each.digest for each in (winner, *trials)))
        if (stored := self.journal.noted(key)) is None:
            stored = _as_record(self._from_predictions(winner), trials)
            self.journal.note(key, stored)
        return _from_record(stored, trials)

    def _best(self, winner: Trial) -> Selection:
        selection = _selection([(winner, 1.0)], {}, winner)
        rivals = self.runner.scored(winner.on)
        if winner.scored_on == "train" or (winner.scored_on == "holdout" and len(rivals) == 1):
            if not self.plan.splits.can_validate:
                return replace(selection, why_no_expected="there is too little data for folds")
            winner = self.runner.evaluate_aside(winner.candidate, self.plan.splits.folds)
            if winner.error:
                return replace(selection, why_no_expected=f"the winner failed: {winner.error}")
            rivals = [winner]
        return self._with_estimate(selection, winner, rivals, 1)

    def _from_predictions(self, winner: Trial) -> Selection:
        plan, problem = self.plan, self.plan.problem
        on = plan.splits.folds if winner.scored_on == "train" else winner.on
        shared = {k: v for k, v in winner.candidate.values.items() if k.startswith("mentions.")}
        finalists, scores = self._predictions(self._finalists(winner, shared), on)
        values = winner.candidate.values

        def decide() -> tuple[list[tuple[Trial, float]], Trial]:
            labels = [self.trainer.labels(values, split) for split in on]
            size = plan.max_members if plan.selection == "blend" else 1
            weights = member_weights(scores, labels, size)
            ranked = [int(i) for i in np.argsort(-weights, kind="stable") if weights[i]]
            grid, parts = problem.decoding_grid, []
            for place, split in enumerate(on):
                mean = np.asarray(sum(weights[i] * scores[i][place] for i in ranked))
                parts.append(self.trainer.parts(mean, values, split, grid.decodings))
            final = pooled(problem.metric, winner.candidate, on, parts, grid)
            return [(finalists[i], float(weights[i])) for i in ranked], final

        members, final = interruptibly(decide)
        shared = {k: v for k, v in final.candidate.values.items() if k.startswith(SHARED_GROUPS)}
        rivals = self.runner.scored(on) or [final]
        return self._with_estimate(_selection(members, shared, final), final, rivals, len(members))

    def _finalists(self, winner: Trial, shared: dict[str, Value]) -> dict[Candidate, Trial]:
        """The best trials with distinct fits. They need the winner's mentions to share its rows."""
        ranked = sorted(self.runner.scored(winner.on), key=lambda trial: -trial.score)
        by_fit: dict[str, tuple[Candidate, Trial]] = {}
        for trial in [winner, *ranked]:
            candidate = trial.candidate.replace(shared)
            by_fit.setdefault(candidate.fit_digest, (candidate, trial))
            if len(by_fit) == max(_FINALISTS, self.plan.max_members):
                break
        return dict(by_fit.values())

    def _predictions(
        self, finalists: dict[Candidate, Trial], on: tuple[Split, ...]
    ) -> tuple[list[Trial], list[list[Scores]]]:
        """Each finalist's scores on each split. Most are still in the workers' caches."""
        clock, started = self.runner.clock, 0

        def time_is_up(in_trial: bool) -> bool:
            nonlocal started
            started += not in_trial
            return started > 1 and clock.is_up(in_trial, _OVERTIME)

        ended = dict(self.batches.results(list(finalists), on, time_is_up, "scores"))
        scores = {
            trial: [part.scores for part in ended[candidate] if part.scores is not None]
            for candidate, trial in finalists.items()
            if candidate in ended and not any(part.error for part in ended[candidate])
        }
        if not scores:
            error = next(part.error for parts in ended.values() for part in parts if part.error)
            raise UserError(f'no finalist could be scored: {error}. Try select = "best".')
        return list(scores), list(scores.values())

    def _with_estimate(
        self, selection: Selection, final: Trial, rivals: Sequence[Trial], chosen: int
    ) -> Selection:
        try:
            work = partial(estimate, self.plan.problem.metric, final, rivals, chosen)
            return replace(selection, expected=interruptibly(work))
        except NoEstimate as cause:
            return replace(selection, why_no_expected=str(cause))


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
