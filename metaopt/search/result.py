"""The result of one search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from metaopt._utils import notebook
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, unknown_name
from metaopt.metrics import Comparison
from metaopt.model.model import Model
from metaopt.search.expected import Expected
from metaopt.search.objectives import pareto_front
from metaopt.search.trial import FEATURES, Trial, trial_rows
from metaopt.space import Candidate, Space, Value

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Tested:
    """The final model's scores on test data, which the search never saw."""

    score: float  # in the metric that was optimised
    scores: dict[str, Any]
    comparison: Comparison = field(repr=False)
    response: Any = field(repr=False)


@dataclass(frozen=True, repr=False)
class Assessment:
    """The model and a baseline that learns nothing, on the test data or else on validation."""

    unseen: Comparison
    baseline_name: str
    baseline: Comparison


@dataclass(frozen=True)
class Weights:
    """How many training rows of each class have each weight. Rows sampled out are left out."""

    positive: Mapping[float, int]
    negative: Mapping[float, int]

    @property
    def positive_share(self) -> float:
        """The positive rows' share of the total weight."""
        positive, negative = (
            sum(weight * rows for weight, rows in side.items())
            for side in (self.positive, self.negative)
        )
        return positive / (positive + negative)


@dataclass(frozen=True, repr=False)
class Result:
    """What `optimize` returns.

    Attributes
    ----------
    best : Trial
        The winning trial. If `select` is not "best", the model's decoding may differ from it.
    trials : sequence of Trial
        All trials, in the order in which the strategy asked for them.
    model : Model
        The selected candidate or blend, fitted on all training data.
    seconds : float
        The time of the search, the selection and the final fit.
    tables : mapping
        The rows that the strategy added with `Search.record`, by table name.
    scores : mapping
        The model's score on each of "train", "holdout", "folds" and "dev" that was measured.
        Here, in `test` and in `expected`, a loss or a cost is positive.
    test : Tested or None
        With test data: the model's `score` in the optimised metric, its `scores` in the task's
        usual metrics, and its `response`.
    start_scores : mapping
        If the training score chose the winner: the same scores for the first candidate.
    weights : tuple or None
        If the search tried weights: the winner's training weights without and with its steps.
    run_id : str or None
        The search's run in MLflow.
    optimistic : tuple of str
        The keys of `scores` whose data helped to choose the winner. Do not report these.
    warnings : tuple of str
        Signs that the scores are too high, such as test rows that repeat training rows.
    members : tuple of (Trial, float)
        The trial and the weight of each model in `model`, the heaviest first.
    expected : Expected or None
        The score to expect on unseen data, corrected for the search: `score`, and the ends `low`
        and `high` of a 90% interval.
    why_no_expected : str or None
        Why `expected` is None, if it is.
    learner : str
        The learner's name.
    totals : tuple of float
        The metric's summed counts for the model, on the splits that selected it.
    ended_by_budget : bool
        Whether the budget stopped the strategy before its own end.
    importances : mapping
        With `assess`: each feature's share of the error that is added when one feature at a time
        is shuffled among validation rows. It is empty if the model does no better than chance.
    assessment : Assessment or None
        With `assess`: what the report's baseline and diagnostics are made from.
    space : Space
        The dimensions of the search.
    division : str
        How the data was divided for validation, and why.
    fingerprints : sequence of int
        Hashes of some training examples, by which `history` knows what the search saw.
    fitter : callable or None
        What `fit` calls.
    """

    best: Trial
    trials: Sequence[Trial]
    model: Model
    seconds: float
    tables: Mapping[str, Sequence[Mapping[str, Value]]]
    scores: Mapping[str, float]
    test: Tested | None = None
    start_scores: Mapping[str, float] = field(default_factory=dict)
    weights: tuple[Weights, Weights] | None = None
    run_id: str | None = None
    optimistic: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    members: tuple[tuple[Trial, float], ...] = ()
    expected: Expected | None = None
    why_no_expected: str | None = None
    learner: str = ""
    totals: tuple[float, ...] = ()
    ended_by_budget: bool = False
    importances: Mapping[str, float] = field(default_factory=dict)
    assessment: Assessment | None = None
    space: Space = field(default_factory=Space)
    division: str = ""
    fingerprints: Sequence[int] = ()
    fitter: Callable[[Candidate], Model] | None = None

    @property
    def front(self) -> list[Trial]:
        """The trials on the splits of `best` that none dominates, by decreasing `score`.

        A trial dominates another if it is better in one objective, and worse in none.
        """
        return pareto_front(t for t in self.trials if t.on == self.best.on and not t.error)

    def fit(self, trial: Trial) -> Model:
        """Fit any trial of a search with `objectives` on all training data.

        Parameters
        ----------
        trial : Trial
            One of `trials`, usually from `front`.

        Returns
        -------
        Model
        """
        if self.fitter is None:  # it holds the training data, which most results need not keep
            raise UserError("only a search with objectives can fit other trials. Use result.model.")
        if not (isinstance(trial, Trial) and trial in self.trials):
            raise UserError(f"{trial!r:.60} is no trial of this search. Take one of result.front.")
        return self.fitter(trial.candidate)

    def to_optuna(self) -> "optuna.Study":
        """Convert the trials on the splits of `best`, for Optuna's plots and importances.

        Returns
        -------
        optuna.Study
            Its parameters are the dimensions that varied. Each trial's `user_attrs["trial"]` is
            its place in `trials`.
        """
        from metaopt.search.optuna_study import as_study

        trials = {n: trial for n, trial in enumerate(self.trials) if trial.on == self.best.on}
        return as_study(trials, list(self.best.scores), self.space)

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        """Return the trials as a data frame, or the recorded table that `table` names."""
        if table is None:
            frame = pd.DataFrame(trial_rows(self.trials)).set_index("trial")
            return frame.astype({name: float for name in frame if name.startswith("score_")})
        if table not in self.tables:
            raise unknown_name("table of this search", table, self.tables)
        return pd.DataFrame([dict(row) for row in self.tables[table]])

    def __repr__(self) -> str:
        kind = self.best.scored_on
        scores = f"{self.scores.get(kind, self.best.value):.4f} on {kind}"
        scores += " (optimistic)" if kind in self.optimistic else ""
        scores += f", {self.test.score:.4f} on test" if self.test else ""
        scores += f", {self.expected.score:.4f} expected" if self.expected else ""
        return (
            f"<Result: {scores}, from {counted(len(self.trials), 'trial')} in {self.seconds:.1f} s>"
        )

    def _repr_html_(self) -> str:
        best, metric = self.best.candidate, self.model.metric
        scale = self.best.scales[0]
        shown = scale.format
        scores = {**self.scores, **({"test": self.test.score} if self.test else {})}
        notes = dict.fromkeys(self.optimistic, "optimistic: the winner was chosen on this data")
        rows = [(kind, shown(score), notes.get(kind, "")) for kind, score in scores.items()]
        if expected := self.expected:
            interval = f"on unseen data; 90%: {shown(expected.low)} to {shown(expected.high)}"
            rows.insert(len(self.scores), ("expected", shown(expected.score), interval))
        title = f"Result of {counted(len(self.trials), 'trial')} in {self.seconds:.1f} s"
        if failures := sum(trial.error is not None for trial in self.trials):
            title += f", {failures:,} without a score"
        frames = [("to_frame()", len(self.trials))]
        frames += [(f"to_frame({name!r})", len(own)) for name, own in self.tables.items()]
        return notebook.card(
            title,
            notebook.facts({"Data": self.division}),
            *(notebook.facts({"Warning": warning}) for warning in self.warnings),
            notebook.table(
                ["Scored on", scale.heading(metric.name if metric else "Score"), ""], rows
            ),
            self._front_html(),
            notebook.settings(self.model.values, best.steps),
            self.model._description_html(),
            notebook.folded("Data frames", notebook.table(["Call", "Rows"], frames)),
        )

    def _front_html(self) -> str:
        if len(names := list(self.best.scores)) < 2:
            return ""
        scales = dict(zip(names, self.best.scales, strict=True))
        rows = [
            (place, *(v if n == FEATURES else scales[n].format(v) for n, v in trial.scores.items()))
            for place, trial in enumerate(self.front)
        ]
        return notebook.folded("Front (optimistic)", notebook.table(["front[i]", *names], rows))


def flat_scores(scores: Mapping[str, Any]) -> dict[str, float]:
    """Flatten nested test scores to keys such as `test/muc_f1`."""
    return {
        f"test/{metric}_{name}": value
        for metric, figures in scores.items()
        if isinstance(figures, Mapping)
        for name, value in figures.items()
    }
