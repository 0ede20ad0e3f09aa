"""What `assess` measures on unseen data: a baseline beside the model, and what the model needs."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.errors import notify
from metaopt.execution.threads import interruptibly
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.model.importance import importances
from metaopt.model.model import Model
from metaopt.search.jobs import format_error
from metaopt.search.plan import Plan
from metaopt.search.result import Assessment, Result, Tested
from metaopt.search.selection import Selection
from metaopt.search.splits import Split, disjoint_runs
from metaopt.search.task_trainer import TaskTrainer
from metaopt.space import Candidate, Values
from metaopt.tasks import Rows, Units
from metaopt.tasks.decoding import calibrated
from metaopt.tasks.linking import RULES

_ENOUGH_ROWS = 1000  # to measure importances on
_QUICK_SECONDS = 5
_ROWS_FOR_CONSTANT, _MOST_CLASSES = 20_000, 20


@dataclass(frozen=True)
class Assessor:
    """`model` is the `selection`, fitted on `training`. Most other fits are still in the caches."""

    plan: Plan
    trainer: TaskTrainer
    selection: Selection
    model: Model
    training: Units

    def added_to(self, result: Result, test: Any) -> Result:
        """A user's learner or metric may refuse odd input, which must not lose the search."""
        try:
            assessment = interruptibly(partial(self._compared, test, result.test))
            result = replace(result, assessment=assessment)
            return replace(result, importances=interruptibly(self._importances))
        except Exception as error:
            notify(f"the report lacks the model's baseline or importances: {format_error(error)}")
            return result

    def _importances(self) -> dict[str, float]:
        def folds() -> Iterator[tuple[list[tuple[Model, float]], Rows]]:
            seen = 0
            for split in self._validation:
                members = self._at_hand(split)
                rows = self.trainer.rows(self.model.values, split)
                yield [(self.trainer.model(each, split.train), w) for each, w in members], rows
                if (seen := seen + len(rows.ids)) >= _ENOUGH_ROWS:
                    return

        return importances(list(folds()))

    def _at_hand(self, split: Split) -> Sequence[tuple[Candidate, float]]:
        """The members whose fits on this fold are cached or quick, or else the heaviest."""
        members = zip(self.selection.candidates, self.selection.members, strict=True)
        kept = [
            (each, weight)
            for (each, weight), (trial, _) in members
            if trial.seconds < _QUICK_SECONDS or self.trainer.has_model(each, split.train)
        ] or self.selection.candidates[:1]
        return [(each, weight / sum(w for _, w in kept)) for each, weight in kept]

    def _compared(self, test: Any, tested: Tested | None) -> Assessment | None:
        if tested is None and not self._validation:
            return None
        problem, values = self.plan.problem, self.model.values
        unseen = tested.comparison if tested else self._on_validation(values, self._scores)
        with warnings.catch_warnings(action="ignore"):  # those of the data were given before
            if not problem.facts.has_pairs:
                trained = self.trainer.rows(values, Split(self.training, self.training, "train"))
                constant = _best_constant(problem.metric, trained, unseen.rows("the baseline"))
                return Assessment(unseen, "constant", constant)
            ways = {"no links": ("closure", 0.0), "all links": ("closure", 1.0)}
            if getattr(problem.task, "uses_rules", False):
                ways = {RULES: (RULES, 0.0)}
            found = {name: self._linked(test, *way) for name, way in ways.items()}
            name = max(found, key=lambda name: _score(problem.metric, found[name]))
            return Assessment(unseen, name, found[name])

    @cached_property
    def _validation(self) -> tuple[Split, ...]:
        """Further repeats would only score the same rows again."""
        splits, on = self.plan.splits, self.selection.members[0][0].on
        if on[0].scheme == "train":
            on = splits.folds if splits.can_validate else ()
        return on[: disjoint_runs(on)[0].stop]

    def _scores(self, split: Split, _: Rows) -> Floats:
        return calibrated(self.selection.scores(self.trainer, split), self.model.values)

    def _on_validation(self, values: Values, score: Callable[[Split, Rows], Floats]) -> Comparison:
        sides = ((split, self.trainer.rows(values, split)) for split in self._validation)
        return Comparison.joined([rows.compare(score(s, rows), values) for s, rows in sides])

    def _linked(self, test: Any, decoder: str, score: float) -> Comparison:
        """Give every pair the same score. All searches on a task get the same baseline."""
        task, metric = self.plan.problem.task, self.plan.problem.metric
        start = task.space.complete(task.start_for(metric))
        values = Values({**start, "decoding.decoder": decoder})

        def scores(rows: Rows) -> Floats:
            return np.full(len(rows.ids), score)

        if test is None:
            return self._on_validation(values, lambda _, rows: scores(rows))
        return self.model.reader.apply(test, values, scores).comparison


def _best_constant(metric: Metric, trained: Rows, unseen: Decisions) -> Comparison:
    """Predict for all unseen rows the one class or number that is best on the training rows."""
    some = np.random.default_rng(0).permutation(len(trained.labels))[:_ROWS_FOR_CONSTANT]
    labels = trained.labels[some].astype(unseen.labels.dtype)
    weights = None if trained.weights is None else trained.weights[some]
    sides: dict[str, Any] = dict.fromkeys(("labels", "predicted"), labels)
    seen = replace(unseen, **sides, groups=np.zeros_like(some), n_groups=1, weights=weights)
    if unseen.are_numbers:
        quantiles = [*np.arange(1, 20) / 20, getattr(metric.equivalent, "quantile", 0.5)]
        options = [np.average(trained.labels, 0, trained.weights), *np.quantile(labels, quantiles)]
    else:
        sizes = np.bincount(trained.labels.astype(np.intp), trained.weights, unseen.width)
        reads_class = metric.equivalent.reads not in ("ranks", "probabilities")
        options = list(np.argsort(-sizes, kind="stable")[: _MOST_CLASSES if reads_class else 1])

    def predicting(constant: Any, rows: Decisions) -> Comparison:
        predicted = scores = np.full(len(rows.labels), constant)
        if not rows.are_numbers:
            scores = np.broadcast_to(sizes / sizes.sum(), (len(predicted), len(sizes)))
        return Comparison.from_decisions(replace(rows, predicted=predicted, scores=scores))

    return predicting(max(options, key=lambda each: _score(metric, predicting(each, seen))), unseen)


def _score(metric: Metric, comparison: Comparison) -> float:
    return metric.score(metric.counts(comparison).sum(axis=0))
