"""What a search leaves: one ordinary classifier, and the way to apply it."""

import os
from dataclasses import dataclass
from typing import Any

from metaopt.learners import Fitted
from metaopt.metrics import Comparison, Metric
from metaopt.search import model_file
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
        """The response to unseen data: raw text or documents come back with the model's chains."""
        return self.reader.respond(data, self.values, self._score)

    def evaluate(self, data: Any) -> dict[str, Any]:
        """A scores object for data that holds its own key, under the task's matching."""
        return self.scores(self.apply(data).comparison)

    def apply(self, data: Any) -> Applied:
        return self.reader.apply(data, self.values, self._score)

    def scores(self, comparison: Comparison) -> dict[str, Any]:
        return self.reader.scores(comparison, [self.metric] if self.metric else [])

    def describe(self) -> str | None:
        """The tree or the rules, where the learner has any."""
        return self.fitted.describe()

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(path, self.reader, self.fitted, self.values, self.columns)

    def __repr__(self) -> str:
        learner = type(self.fitted.estimator).__name__
        return f"<Model: {learner} on {len(self.columns)} features>"

    def _score(self, rows: Rows) -> Scores:
        return self.fitted.scores(rows.features(self.columns))  # no groups: all units are new


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> Model:
    """A saved model. One with a foreign classifier or a user's features runs code: `trust` it."""
    return Model(**model_file.read(path, trust))
