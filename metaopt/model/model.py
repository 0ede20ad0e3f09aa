"""What a search leaves: one ordinary classifier, and the way to apply it."""

import os
from dataclasses import dataclass
from typing import Any

from metaopt._utils import notebook
from metaopt._utils.formatting import counted
from metaopt.coreference.resolver import Resolver
from metaopt.errors import UserError
from metaopt.learners import Fitted
from metaopt.metrics import Comparison, Metric
from metaopt.model import storage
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

    def resolve(self, data: Any, *, annotate: str | None = None) -> Any:
        """The response to unseen data.

        A text or a document comes back as a document with the model's chains. Documents, texts,
        or a mapping from ids to texts come back as a list. `annotate` names a spaCy pipeline to
        parse them with, in place of the model's or of their own syntax.
        """
        reader = self.reader
        if annotate:
            if not isinstance(reader, Resolver):
                raise UserError("only a coreference model parses its input. Leave out annotate.")
            reader = reader.parsing_with(annotate)
        return reader.respond(data, self.values, self._score)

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
        storage.write(path, self._parts)

    def __repr__(self) -> str:
        estimator = self.fitted.estimator
        learner = "a constant" if estimator is None else type(estimator).__name__
        return f"<Model: {learner} on {counted(len(self.columns), 'feature')}>"

    def _repr_html_(self) -> str:
        return notebook.card(
            repr(self).strip("<>"), notebook.settings(self.values), self._description_html()
        )

    def _description_html(self) -> str:
        text = self.describe()
        return notebook.folded("Tree or rules", notebook.listing(text)) if text else ""

    @property
    def _parts(self) -> storage.Parts:
        return storage.Parts(self.reader, self.fitted, self.values, self.columns)

    def _score(self, rows: Rows) -> Scores:
        return rows.scored_by(self.fitted, self.columns, unseen=True)
