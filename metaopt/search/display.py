"""What a notebook shows of a problem, a trial, a model and a result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from metaopt.notebook import card, facts, folded, listing, table
from metaopt.space import Step, Values
from metaopt.tabular import counted, percent

if TYPE_CHECKING:
    from metaopt.search import Model, Problem, Result, Trial


def of_problem(problem: "Problem") -> str:
    shown = {
        "Task": repr(problem.task).strip("<>"),
        "Learner": problem.learner.name,
        "Metric": problem.metric.name,
        "Validation": problem.validation,
    }
    return card("Problem", facts(shown), problem.space._repr_html_())


def of_trial(trial: "Trial") -> str:
    candidate = trial.candidate
    outcome = f"failed on {trial.scored_on}: {trial.error}"
    if not trial.error:
        outcome = f"{percent(trial.score)}% on {trial.scored_on}"
    return card(f"Trial: {outcome}", _settings(candidate.values, candidate.steps))


def of_model(model: "Model") -> str:
    return card(repr(model).strip("<>"), _settings(model.values), _classifier(model))


def of_result(result: "Result") -> str:
    best, metric = result.best.candidate, result.model.metric
    scores = {**result.scores, **({"test": result.test.score} if result.test else {})}
    notes = dict.fromkeys(result.optimistic, "optimistic: the winner was chosen on this data")
    rows = [(kind, percent(score), notes.get(kind, "")) for kind, score in scores.items()]
    title = f"Result of {counted(len(result.trials), 'trial')} in {result.seconds:.1f} s"
    if failures := sum(trial.error is not None for trial in result.trials):
        title += f", {failures:,} without a score"
    frames = [("to_frame()", len(result.trials))]
    frames += [(f"to_frame({name!r})", len(own)) for name, own in result.tables.items()]
    return card(
        title,
        table(["Scored on", f"{metric.name if metric else 'Score'} (%)", ""], rows),
        _settings(best.values, best.steps),
        _classifier(result.model),
        folded("Data frames", table(["Call", "Rows"], frames)),
    )


def _settings(values: Values, steps: Sequence[Step] = ()) -> str:
    """The features are too many for a row each."""
    features = values.group("features")
    dropped = [name for name, is_used in features.items() if not is_used]
    shown: dict[str, object] = {k: v for k, v in values.items() if not k.startswith("features.")}
    shown["features"] = f"{len(features) - len(dropped)} of {len(features)}"
    if steps:
        shown["weights"] = " > ".join(map(repr, steps))
    without = folded("Dropped features", listing("\n".join(dropped))) if dropped else ""
    return facts(shown) + without


def _classifier(model: "Model") -> str:
    return folded("Tree or rules", listing(text)) if (text := model.describe()) else ""
