"""One result of `results.json`, with the files in its folder."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from metaopt.experiment.names import Names
from metaopt.metrics import Metric
from metaopt.model import CombinedModel, Model
from metaopt.search import Problem, Result
from metaopt.search.result import Tested
from metaopt.search.splits import Splits

Entry = dict[str, Any]


def of_search(names: Names, result: Result, problem: Problem, out: Path) -> Entry:
    # A score on a strategy's own holdout compares with nothing: report the shared validation.
    kinds = [kind for kind in (result.best.scored_on, "dev", "folds") if kind in result.scores]
    scored_on = next((kind for kind in kinds if kind != "holdout"), result.best.scored_on)
    return {
        **asdict(names),
        "trials": len(result.trials),
        "seconds": result.seconds,
        "search_score": result.scores[scored_on],
        "scored_on": scored_on,
        "chosen_by": list(result.optimistic),
        "scores": {**result.scores, **({"test": result.test.score} if result.test else {})},
        "start_scores": dict(result.start_scores),
        "best": dict(result.best.candidate.values),
        **_fold_facts(problem, names.seed),
        "steps": [repr(step) for step in result.best.candidate.steps],
        **_of_model(result.model, result.test, out, names.folder),
        "run_id": result.run_id,
    }


def of_combined(
    names: Names,
    model: CombinedModel,
    test: Tested | None,
    specialists: Sequence[Result],
    metric: Metric,
    out: Path,
) -> Entry:
    """The specialists' rows partition the table, so counts on the same splits add up."""
    winners = [result.best for result in specialists]
    scores = {"test": test.score} if test else {}
    if all(winner.on == winners[0].on for winner in winners):
        totals = sum((winner.counts for winner in winners[1:]), winners[0].counts).sum(axis=0)
        scores = {winners[0].scored_on: metric.score(totals), **scores}
    return {
        **asdict(names),
        "trials": sum(len(result.trials) for result in specialists),
        "seconds": sum(result.seconds for result in specialists),
        "scored_on": winners[0].scored_on,
        "chosen_by": sorted({kind for result in specialists for kind in result.optimistic}),
        "scores": scores,
        **_of_model(model, test, out, names.folder),
    }


def _fold_facts(problem: Problem, seed: int) -> dict[str, float]:
    splits = Splits(problem.task, problem.folds, seed)
    has_folds = splits.can_validate and not problem.task.dev
    return problem.task.fold_facts(splits.held_out) if has_folds else {}


def _of_model(model: Model | CombinedModel, test: Tested | None, out: Path, folder: str) -> Entry:
    model.save(path := out / folder / "model.metaopt")
    response = test and str(model.reader.write_response(test.response, out / folder / "response"))
    return {
        "test": test and test.scores,
        "model": str(path),
        "response": response,
        "folder": folder,
    }
