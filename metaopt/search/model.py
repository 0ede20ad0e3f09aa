"""What a search leaves: one ordinary classifier, and the way to apply it."""

from dataclasses import dataclass
from typing import Any

from metaopt.learners import Fitted
from metaopt.metrics import Metric
from metaopt.space import Values
from metaopt.tasks import Applied, Reader, Rows
from metaopt.tasks.task import Scores


@dataclass(frozen=True, repr=False)
class Model:
    reader: Reader
    fitted: Fitted
    values: Values
    columns: tuple[int, ...]  # those of the task's that it uses
    metric: Metric | None = None  # the one that it was optimised for; not stored

    def resolve(self, data: Any) -> Any:
        """The response to unseen data: for documents, the same ones with the model's chains."""
        return self.reader.respond(data, self.values, self._score)

    def evaluate(self, data: Any) -> dict[str, Any]:
        """A scores object for data that holds its own key, under the task's matching."""
        return self.scores(self.apply(data))

    def apply(self, data: Any) -> Applied:
        return self.reader.apply(data, self.values, self._score)

    def scores(self, applied: Applied) -> dict[str, Any]:
        return self.reader.scores(applied.comparison, [self.metric] if self.metric else [])

    def describe(self) -> str | None:
        """The tree or the rules, where the learner has any."""
        return self.fitted.describe()

    def __repr__(self) -> str:
        learner = type(self.fitted.estimator).__name__
        return f"<Model: {learner} on {len(self.columns)} features>"

    def _score(self, rows: Rows) -> Scores:
        return self.fitted.scores(rows.features(self.columns))  # no groups: all units are new
