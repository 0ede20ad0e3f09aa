"""Run one search from start to end: the strategy, selection, the final fit, and the test."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from metaopt.errors import UserError, warn_of_leak
from metaopt.execution.threads import Threads, interruptibly
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.classes import Constraint
from metaopt.metrics.pooling import absence_warning, joined_counts, needs_pooling
from metaopt.model.model import Model
from metaopt.search.assessment import Assessor
from metaopt.search.batch import BatchRunner
from metaopt.search.budget import BudgetSpent, Clock
from metaopt.search.jobs import Allowance
from metaopt.search.journal import Journal
from metaopt.search.listener import Listener, Listeners
from metaopt.search.plan import Plan
from metaopt.search.problem import Problem
from metaopt.search.result import Result, Tested
from metaopt.search.runner import TrialRunner
from metaopt.search.selection import Selection, Selector
from metaopt.search.splits import Split, Splits
from metaopt.search.task_trainer import TaskTrainer
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial, lead_of
from metaopt.space import Candidate, Value
from metaopt.tasks import Applied, TrainingData, Units

_TRAINING_SCORE_ROWS = 600_000
# In standard errors. Documents differ so much that a real lead on a few of them seldom reaches two.
_EVIDENCE = {"rows": 2.0, "documents": 1.0}


class Applicable(Protocol):
    """A model, or several that act as one."""

    def apply(self, data: Any) -> Applied: ...

    def scores(self, comparison: Comparison) -> dict[str, Any]: ...


def run_search(
    plan: Plan,
    *,
    batches: BatchRunner,
    journal: Journal,
    listeners: Sequence[Listener],
    cores: int,
    test: Any,
    assess: bool,
    leaks: Sequence[str] = (),
) -> Result:
    """Search, fit the winner on all training data, and only then look at the test data."""
    problem, splits, tables = plan.problem, plan.splits, _Tables()
    listener = Listeners([tables, *listeners])
    trainer, value = batches.trainer, problem.metric.scale.value
    clock = plan.clock(cores, trainer)
    runner = TrialRunner(problem, batches, plan.budget, journal, listener, clock)
    try:
        winner, ended_by_budget = _winner(plan, runner, listener)
        listener.began("selecting")
        selection = Selector(plan, runner, batches, journal).select(winner)
        best = selection.members[0][0] if plan.selection == "robust" else winner
        scores = {best.scored_on: best.value, selection.scored_on: value(selection.score)}
        training = problem.task.training if selection.is_refitted else best.on[0].train
        listener.began("fitting the model")
        model = _final_model(selection, trainer, training, clock)
        seconds, start_scores, weights = max(clock.elapsed, runner.elapsed), {}, None
        listener.began("scoring the model")
        if problem.task.target == "classes" and any(t.candidate.steps for t in runner.trials):
            count = partial(trainer.weight_counts, train=training)
            weights = count(Candidate(best.candidate.values)), count(best.candidate)
        is_large = problem.task.n_rows > _TRAINING_SCORE_ROWS and best.scored_on in ("folds", "dev")
        if assess and (is_large or not (plan.selection == "best" and selection.is_refitted)):
            on_training = partial(_training_score, selection, trainer, training, problem)
            scores |= {"train": interruptibly(on_training)}
        elif assess:
            scores = scores | _training_and_validation_scores(best, splits, runner) | scores
            if best.scored_on == "train":
                start = next(trial for trial in runner.trials if trial.on == best.on)
                start_scores = _training_and_validation_scores(start, splits, runner)
        tested = (
            None
            if test is None
            else interruptibly(partial(score_on_test, test, model, problem.metric))
        )
        optimistic = optimistic_kinds(runner.trials, problem.task)
        if best.is_tuned or plan.selection != "best":
            optimistic |= {best.scored_on, selection.scored_on}
        _check_constraint(problem.metric, selection)
        result = Result(
            best=best,
            trials=runner.trials,
            model=model,
            seconds=seconds,
            tables=dict(tables.rows),
            scores=scores,
            test=tested,
            start_scores=start_scores,
            weights=weights,
            optimistic=tuple(sorted(optimistic & set(scores))),
            warnings=tuple(dict.fromkeys([*problem.task.warnings, *leaks])),
            members=selection.members,
            expected=selection.expected,
            why_no_expected=selection.why_no_expected,
            learner=problem.learner.name,
            totals=selection.totals,
            ended_by_budget=ended_by_budget,
            space=problem.space,
            fingerprints=plan.fingerprints,
            division=problem.division + _haste(selection, model),
        )
        if assess and isinstance(trainer, TaskTrainer):
            result = Assessor(plan, trainer, selection, model, training).added_to(result, test)
        listener.finished(result)
    except BaseException as cause:
        listener.stopped(cause, runner.best)
        raise
    return result


def _winner(plan: Plan, runner: TrialRunner, listener: Listener) -> tuple[Trial, bool]:
    """Return the winner, and whether the budget stopped the strategy."""
    best: Trial | None
    ended_by_budget = False
    try:
        best = plan.search(runner, listener)
        # An altered trial, or one from another search, would give the model a false score.
        if not (isinstance(best, Trial) and best in runner.trials):
            raise UserError(
                f"{type(plan.strategy).__name__}.search returned {best!r:.60}. Return one of its "
                "trials, just as run.evaluate gave it in this search."
            )
    except BudgetSpent:
        best, ended_by_budget = runner.best, True
    if best is not None and best.error:
        best = runner.best
    if best is None:
        raise runner.explain_failure()
    if plan.needs_evidence:
        best = _beyond_noise(best, runner.scored(best.on)[0], plan.problem)
    return best, ended_by_budget


def _beyond_noise(winner: Trial, start: Trial, problem: Problem) -> Trial:
    """Return the start if the winner's lead over it may be luck."""
    needed = _EVIDENCE["documents" if problem.decodings.need_clustering else "rows"]
    is_clear = lead_of(winner, start, problem.metric) >= needed
    return winner if is_clear or winner.scored_on == "train" else start


def _check_constraint(metric: Metric, selection: Selection) -> None:
    if isinstance(metric, Constraint) and metric.safe_scores(np.array([selection.totals]))[0] < 0:
        reached = metric.details(np.array(selection.totals))[metric.required]
        warn_of_leak(
            f"a {metric.required} of {metric.least:g} cannot be had: at no threshold does the "
            f"validation data show it beyond chance. The model comes nearest, with {reached:.2f} "
            "there. Ask for less, or add data."
        )


def _final_model(selection: Selection, trainer: Trainer, train: Units, clock: Clock) -> Model:
    candidates, weights = zip(*selection.candidates, strict=True)
    trials = [trial for trial, _ in selection.members]
    seconds = [clock.final_seconds(trial, trials) for trial in trials]

    def fit(place: int, threads: int) -> list[Model]:
        return [trainer.model(candidates[place], train, Allowance(threads, seconds[place]))]

    slowest_first = sorted(range(len(trials)), key=lambda place: -trials[place].seconds)
    fitted = dict(Threads(fit, clock.cores).run(slowest_first, len(trials)))
    models = [fitted[place][0] for place in range(len(trials))]
    if len(models) == 1:
        return models[0]
    return replace(models[0], members=tuple(zip(models, weights, strict=True)))


def _haste(selection: Selection, model: Model) -> str:
    """What the time limit did to the model, in sentences."""
    members = model.members or [(model, 1.0)]
    is_cut_short = sum(weight for each, weight in members if each.fitted.is_cut_short) >= 0.5
    return (
        " To save time, the model was not fitted again with the held-out fold."
        * (not selection.is_refitted)
        + " The time limit ended its training early." * is_cut_short
    )


def _training_score(
    selection: Selection, trainer: Trainer, train: Units, problem: Problem
) -> float:
    """On a sample of large data, where scoring all of it would take as long as the search."""
    step, metric = math.ceil(problem.task.n_rows / _TRAINING_SCORE_ROWS), problem.metric
    split = Split(train, train[::step], "train")
    first = selection.candidates[0][0]
    parts = trainer.parts(selection.scores(trainer, split), first, split, [first.decoding])
    return metric.value(joined_counts(metric, parts).sum(axis=0))


def _training_and_validation_scores(
    trial: Trial, splits: Splits, runner: TrialRunner
) -> dict[str, float]:
    schemes = [splits.training, splits.folds] if splits.can_validate else [splits.training]
    trials = [runner.evaluate_aside(trial.candidate, on) for on in schemes]
    return {each.scored_on: each.value for each in trials if not each.error}


def score_on_test(test: Any, model: Applicable, metric: Metric) -> Tested:
    applied = model.apply(test)
    if needs_pooling(metric, applied.comparison):
        warning = absence_warning(metric, applied.comparison, "test")
        warn_of_leak(f"{warning} A score over all outer folds is not affected.")
    score = metric.value(metric.counts(applied.comparison).sum(axis=0))
    return Tested(score, model.scores(applied.comparison), applied.comparison, applied.response)


class _Tables(Listener):
    def __init__(self) -> None:
        self.rows: dict[str, list[Mapping[str, Value]]] = defaultdict(list)

    def recorded(self, table: str, row: Mapping[str, Value]) -> None:
        self.rows[table].append(row)


def optimistic_kinds(trials: Sequence[Trial], task: TrainingData) -> set[str]:
    """The kinds of score that are optimistic, because their data helped to choose the winner.

    Choosing by the training score or by a holdout also biases the folds, but not a dev set.
    """
    tries = Counter(trial.scored_on for trial in trials)
    kinds = {kind for kind, count in tries.items() if count > 1}
    splits = {s.digest: s for trial in trials if trial.scored_on in kinds for s in trial.on}
    seen = {unit for split in splits.values() for unit in split.test}
    if not seen.isdisjoint(task.training):
        kinds |= {"folds", "holdout"}
    if not seen.isdisjoint(task.dev):
        kinds.add("dev")
    return kinds
