"""One search from start to end."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics import Metric
from metaopt.search.batch import Batches
from metaopt.search.jobs import Executor
from metaopt.search.journal import Journal
from metaopt.search.ledger import BudgetSpent, Ledger
from metaopt.search.listener import Listener, Listeners
from metaopt.search.model import Model
from metaopt.search.plan import Plan
from metaopt.search.result import Result, Tested
from metaopt.search.search import Search
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial
from metaopt.space import Candidate, Value


def conduct(
    plan: Plan,
    *,
    trainer: Trainer,
    executor: Executor,
    journal: Journal,
    listeners: Sequence[Listener],
    cores: int,
    test: Any,
    assess: bool,
) -> Result:
    """Search, fit the winner on all training data, and only then look at the test data."""
    problem, splits, tables = plan.problem, plan.splits, _Tables()
    listener = Listeners([tables, *listeners])
    batches = Batches(executor, problem.metric, plan.budget.max_trial_seconds or math.inf)
    ledger = Ledger(problem, batches, plan.budget, journal, listener, plan.racing)
    try:
        best = _winner(plan, ledger, listener)
        seconds, scores = ledger.elapsed, {best.scored_on: best.score}
        model = trainer.model(best.candidate, cores)
        if assess:
            for on in [splits.training, splits.folds] if splits.can_validate else [splits.training]:
                if (trial := ledger.aside(best.candidate, on)).error is None:
                    scores[trial.scored_on] = trial.score
        tested = None if test is None else _tested(model, problem.metric, test)
        result = Result(best, ledger.trials, model, seconds, dict(tables.rows), scores, tested)
        listener.finished(result)
    except BaseException as cause:
        listener.stopped(cause, ledger.best)
        raise
    return result


def _winner(plan: Plan, ledger: Ledger, listener: Listener) -> Trial:
    space = plan.problem.space
    start, rng = Candidate(space.complete({})), np.random.default_rng(plan.seed)
    best: Trial | None
    try:
        best = plan.strategy.search(
            Search(space, start, rng, plan.problem, plan.splits, ledger, listener)
        )
        if not isinstance(best, Trial):
            name = type(plan.strategy).__name__
            raise UserError(f"{name}.search returned {best!r:.60}. Return one of its trials.")
    except BudgetSpent:
        best = ledger.best
    if best is not None and best.error:
        best = ledger.best
    if best is None:
        raise ledger.explain_failure()
    return best


def _tested(model: Model, metric: Metric, test: Any) -> Tested:
    applied = model.apply(test)
    score = metric.score(metric.counts(applied.comparison).sum(axis=0))
    return Tested(score, model.scores(applied.comparison), applied.comparison, applied.response)


class _Tables(Listener):
    def __init__(self) -> None:
        self.rows: dict[str, list[Mapping[str, Value]]] = defaultdict(list)

    def recorded(self, table: str, row: Mapping[str, Value]) -> None:
        self.rows[table].append(row)
