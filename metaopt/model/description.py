"""Show a trained model as text, and in a notebook."""

from collections.abc import Sequence

from metaopt._utils import notebook
from metaopt._utils.formatting import counted
from metaopt.learners import Fitted
from metaopt.space import Values


class Described:
    """What a `Model` shares with the model of a `MetaSearchCV`."""

    fitted: Fitted
    values: Values
    columns: tuple[int, ...]
    members: Sequence[tuple["Described", float]]

    def describe(self) -> str | None:
        """Show what the classifier has learned.

        Returns
        -------
        str or None
            The tree or the rules, or None if the learner has neither. For a blend, each member's
            weight and settings.
        """
        if not self.members:
            return self._learned()
        lines = [f"A weighted mean of the scores of {len(self.members)} models:"]
        for member, weight in self.members:
            own = member.values.group("learner") | member.values.group("sampling")
            settings = [
                f"{name.rpartition('.')[2]}={f'{value:.3g}' if isinstance(value, float) else value}"
                for name, value in own.items()
                if name != "name"
            ]
            lines.append(f"{weight:4.0%}  {', '.join([member._summary, *settings])}")
        return "\n".join(lines)

    def _learned(self) -> str | None:
        return None

    def __repr__(self) -> str:
        return f"<Model: {self._summary}>"

    @property
    def _summary(self) -> str:
        if self.members:
            return f"a blend of {len(self.members)} models"
        estimator = self.fitted.estimator
        learner = "a constant" if estimator is None else type(estimator).__name__
        return f"{learner} on {counted(len(self.columns), 'feature')}"

    def _repr_html_(self) -> str:
        return notebook.card(
            repr(self).strip("<>"), notebook.settings(self.values), self._description_html()
        )

    def _description_html(self) -> str:
        text = self.describe()
        title = "Members" if self.members else "Tree or rules"
        return notebook.folded(title, notebook.listing(text)) if text else ""
