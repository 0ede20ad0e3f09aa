"""A trained learner: its scores, its description, and its place in a model file."""

import pickle
import zipfile
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.learners import storage
from metaopt.learners.column import Column
from metaopt.learners.foreign import Foreign
from metaopt.learners.routing import accepts

_CHUNK_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class Fitted:
    """The result of `Learner.fit`. Classes are numbered from 0, and there are at least two."""

    _model: Any  # a named learner's estimator, a Foreign, or None for a constant
    columns: tuple[Column, ...]
    _prior: NDArray[np.float64]  # each class's share of the training weight

    @property
    def estimator(self) -> Any:
        """The fitted classifier; None where there was nothing to learn."""
        return self._model.estimator if isinstance(self._model, Foreign) else self._model

    def scores(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """The probability of class 1 for each row."""
        scores = np.empty(len(X))
        for rows in self._chunks(X):
            scores[rows] = self._predict(X, groups, rows)[:, 1]
        return scores

    def probabilities(
        self, X: NDArray[Any], groups: NDArray[Any] | None = None
    ) -> NDArray[np.float64]:
        """One column for each class, up to the highest in the training labels."""
        probabilities = np.empty((len(X), len(self._prior)))
        for rows in self._chunks(X):
            probabilities[rows] = self._predict(X, groups, rows)
        return probabilities

    def as_unseen(self, groups: NDArray[Any]) -> NDArray[Any] | None:
        """New data's groups, apart from those of training. Our learners need them only there."""
        return groups + self._model.first_new_group if isinstance(self._model, Foreign) else None

    def describe(self) -> str | None:
        """The tree or the rules, where the learner has any."""
        if not hasattr(self._model, "to_text"):
            return None
        names = [column.name for column in self.columns]
        # The learner numbers the codes that it met anew, and calls each by our number.
        met = self._model.encoding_.names_of
        values = [
            [c.values[int(code)] for code in met(j)] if c.values and c.nominal else c.values
            for j, c in enumerate(self.columns)
        ]
        return str(self._model.to_text(feature_names=names, value_names=values))

    @cached_property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""
        arrays: list[pickle.PickleBuffer] = []  # measured where they lie, with no copy
        try:
            rest = pickle.dumps(self._model, protocol=5, buffer_callback=arrays.append)
        except (pickle.PicklingError, AttributeError, TypeError):
            return 1 << 20
        return len(rest) + sum(memoryview(array).nbytes for array in arrays)

    def save(self, archive: zipfile.ZipFile, prefix: str) -> None:
        """Write into an open archive, under names that start with `prefix`."""
        columns = [asdict(column) for column in self.columns]
        storage.save(archive, prefix, self._model, {"columns": columns, "prior": self._prior})

    def _chunks(self, X: NDArray[Any]) -> list[slice]:
        if X.ndim != 2 or X.shape[1] != len(self.columns):
            raise UserError(f"the model needs {len(self.columns)} columns, not the shape {X.shape}")
        return [slice(start, start + _CHUNK_ROWS) for start in range(0, len(X), _CHUNK_ROWS)]

    def _predict(
        self, X: NDArray[Any], groups: NDArray[Any] | None, rows: slice
    ) -> NDArray[np.float64]:
        if self._model is None:
            return self._prior[np.newaxis]
        predict = self._model.predict_proba
        if groups is not None and accepts(predict, "groups"):
            known = predict(X[rows], groups=groups[rows])
        else:
            known = predict(X[rows])
        if known.shape[1] == len(self._prior):
            return np.asarray(known)
        every = np.zeros((len(known), len(self._prior)))
        every[:, self._model.classes_] = known
        return every


def load_fitted(archive: zipfile.ZipFile, prefix: str, trust: bool = False) -> Fitted:
    """Read what `Fitted.save` wrote. Only with `trust` may the file run code of its own."""
    model, facts = storage.load(archive, prefix, trust)
    return Fitted(model, tuple(Column(**column) for column in facts["columns"]), facts["prior"])
