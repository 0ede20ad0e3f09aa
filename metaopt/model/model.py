"""A trained model: a classifier or a blend, and everything needed to apply it to new data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.learners import Fitted
from metaopt.metrics import Comparison, Metric, MetricSpec
from metaopt.metrics.scoring import choose_metrics
from metaopt.model import storage
from metaopt.model.description import Described
from metaopt.space import Values
from metaopt.tasks import Applied, Reader, Rows
from metaopt.tasks.decoding import calibrated
from metaopt.tasks.task import Scores

if TYPE_CHECKING:
    from spacy.language import Language


@dataclass(frozen=True, repr=False)
class Model(Described):
    """A trained model. Get one from `Result.model` or `load_model`.

    Parameters
    ----------
    reader : Reader
        Turns new data into rows, and the scores of the rows into a response.
    fitted : Fitted
        The trained classifier.
    values : Values
        The settings that the search chose.
    columns : tuple of int
        The indices of the task's features that the classifier uses.
    metric : Metric, optional
        The metric that the model was optimised for. It is not saved.
    members : tuple of (Model, float)
        If the model is a blend: the models whose scores it averages, and their weights, the
        heaviest first. `fitted`, `columns` and the learner's `values` are then the first one's.
    objectives : tuple of Metric
        The further objectives of its search. They are not saved.

    Examples
    --------
    >>> import metaopt
    >>> train, test = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train))
    >>> model = metaopt.optimize(problem, "soon", tracking=False, progress=False).model
    >>> model.resolve(test[0]).words == test[0].words
    True
    >>> 0 < model.evaluate(test)["conll"]["f1"] < 1
    True
    """

    reader: Reader
    fitted: Fitted
    values: Values
    columns: tuple[int, ...]
    metric: Metric | None = None
    members: tuple[tuple["Model", float], ...] = ()
    objectives: tuple[Metric, ...] = ()

    def resolve(
        self, data: Any, *, annotate: "str | Language | None" = None, probabilities: bool = False
    ) -> Any:
        """Predict for new data.

        Parameters
        ----------
        data
            For coreference: a text or a `Document`, an iterable of either, or a mapping from ids
            to texts. For other tasks: data in the form that the task was given.
        annotate : str or spacy.Language, optional
            A spaCy pipeline, or its name, to parse the input with, instead of using the model's
            pipeline or the documents' own syntax. For coreference only.
        probabilities : bool
            For a table, add a column for each class. For own pairs, return a row for each pair
            instead of each item, with its `probability`, `linked` and `same_cluster`.

        Returns
        -------
        Document or list of Document
            For coreference, the input with the predicted chains: one document for a single text or
            document, and otherwise a list. Other tasks return their own kind of response.
        """
        reader = self.reader.parsing_with(annotate) if annotate else self.reader
        if not probabilities:
            return reader.respond(data, self.values, self._score)
        return reader.respond_with_probabilities(data, self.values, self._score)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a number for each of a table's rows, or a class as the search decoded it.

        Parameters
        ----------
        X : DataFrame, array or path
            Columns are matched by name, and those of an array by position.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.reader.predict(X, self.values, self._score)[0]

    def predict_proba(self, X: Any) -> Scores:
        """Predict the probability of each class for a table's rows.

        Parameters
        ----------
        X : DataFrame, array or path
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        if (probabilities := self.reader.predict(X, self.values, self._score)[1]) is None:
            raise UserError("a model of numbers gives no probabilities. Call predict.")
        return probabilities

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes of a table, sorted as in scikit-learn."""
        return self.reader.sorted_classes

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy or the R² on a table's rows, as scikit-learn's estimators do.

        Parameters
        ----------
        X : DataFrame, array or path
        y, sample_weight : array of shape (n_rows,)

        Returns
        -------
        float
        """
        from sklearn.metrics import accuracy_score, r2_score

        measure = r2_score if self.fitted.predicts_numbers else accuracy_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse. scikit-learn's tools accept only a model that has this method."""
        raise UserError("a model is trained by metaopt.optimize. To refit one, use MetaSearchCV.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.dummy import DummyClassifier, DummyRegressor
        from sklearn.utils import get_tags

        return get_tags(DummyRegressor() if self.fitted.predicts_numbers else DummyClassifier())

    def evaluate(
        self, data: Any, metrics: MetricSpec | Iterable[MetricSpec] = ()
    ) -> dict[str, Any]:
        """Score the model on labelled data, with the matching settings of its task.

        Parameters
        ----------
        data
            Annotated documents, or labelled data in the form that the task was given.
        metrics : metric or list of metrics, optional
            What to compute besides the task's usual metrics, as `Problem` takes them.

        Returns
        -------
        dict
            The figures of each metric by its name, as in `scores["muc"]["f1"]`.
        """
        further = [*self._own_metrics, *choose_metrics(metrics)]
        return self.reader.scores(self.apply(data).comparison, further)

    def apply(self, data: Any) -> Applied:
        """Predict for labelled data, and compare the response with the key.

        Parameters
        ----------
        data
            As for `evaluate`.

        Returns
        -------
        Applied
            Its attributes are the `response` and the `comparison`.
        """
        return self.reader.apply(data, self.values, self._score)

    def scores(self, comparison: Comparison) -> dict[str, Any]:
        """Compute the task's standard metrics and those that the model was optimised for.

        Parameters
        ----------
        comparison : Comparison
            From `apply`.

        Returns
        -------
        dict
            As for `evaluate`.
        """
        return self.reader.scores(comparison, self._own_metrics)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `load_model` reads.

        Parameters
        ----------
        path : str or path-like
        """
        storage.write(path, self._parts)

    def _learned(self) -> str | None:
        return self.fitted.describe(self.reader.class_names)

    @property
    def _own_metrics(self) -> list[Metric]:
        return list(filter(None, (*self.objectives, self.metric)))

    @property
    def _parts(self) -> storage.Parts:
        members = tuple((member._parts, weight) for member, weight in self.members)
        return storage.Parts(self.reader, self.fitted, self.values, self.columns, members)

    @classmethod
    def _of(cls, parts: storage.Parts) -> "Model":
        members = tuple((cls._of(member), weight) for member, weight in parts.members)
        return cls(parts.reader, parts.fitted, parts.values, parts.columns, members=members)

    def _score(self, rows: Rows) -> Scores:
        members = self.members or ((self, 1.0),)
        each = (
            w * rows.scored_by(model.fitted, model.columns, unseen=True) for model, w in members
        )
        return calibrated(np.asarray(sum(each)), self.values)
