"""A trained learner: predicting with it, describing it, and saving and loading it."""

import copy
import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.learners import storage
from metaopt.learners.column import Column
from metaopt.learners.foreign import SklearnAdapter
from metaopt.learners.parameters import accepts

_CHUNK_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained learner, as `Learner.fit` returns it.

    It predicts numbers, or the probabilities of at least two classes that are numbered from 0.

    Attributes
    ----------
    columns : tuple of Column
        The columns that it was trained on.
    """

    _model: Any  # a built-in estimator, its `Stored` form, a SklearnAdapter, or None for a constant
    columns: tuple[Column, ...]
    _prior: NDArray[np.float64]  # each class's share of the training weight, or the mean number

    @cached_property
    def estimator(self) -> Any:
        """The fitted estimator, or None if training had no columns or a constant target."""
        if isinstance(self._model, storage.Stored):
            return self._model.restored()
        return self._model.estimator if isinstance(self._model, SklearnAdapter) else self._model

    @property
    def predicts_numbers(self) -> bool:
        """Whether it is a regressor."""
        return len(self._prior) == 1

    @property
    def is_cut_short(self) -> bool:
        """Whether training stopped at its deadline, so that it would differ another time."""
        return bool(self._state.get("is_cut_short_"))

    @property
    def holds_rows(self) -> bool:
        """Whether the model contains training rows, or is a third party's that may."""
        if isinstance(self._model, SklearnAdapter):
            return self._model.may_hold_rows
        return "store_" in self._state or bool(self._state.get("holds_rows_"))

    @property
    def _state(self) -> dict[str, Any]:
        is_stored = isinstance(self._model, storage.Stored)
        return cast(
            dict[str, Any], self._model.state if is_stored else getattr(self._model, "__dict__", {})
        )

    @property
    def takes_frame(self) -> bool:
        """Whether `X` must be a data frame of the user's own values, rather than of codes."""
        return isinstance(self._model, SklearnAdapter) and self._model.frame_input_ is not None

    def scores(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Predict the number, or the probability of class 1.

        Parameters
        ----------
        X, groups
            As in `probabilities`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores = np.empty(len(X))
        for rows in self._chunks(X):
            scores[rows] = self._predict(X, groups, rows)[:, 0 if self.predicts_numbers else 1]
        return scores

    def probabilities(
        self, X: NDArray[Any], groups: NDArray[Any] | None = None
    ) -> NDArray[np.float64]:
        """Predict the probability of each class.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            A data frame instead, if `takes_frame`.
        groups : ndarray of int of shape (n_rows,), optional
            Each row's group, for classifiers whose `predict_proba` takes `groups`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each class up to the highest training label.
        """
        if self.predicts_numbers:
            raise UserError("a model of numbers gives no probabilities.")
        probabilities = np.empty((len(X), len(self._prior)))
        for rows in self._chunks(X):
            probabilities[rows] = self._predict(X, groups, rows)
        return probabilities

    def as_unseen(self, groups: NDArray[Any]) -> NDArray[Any] | None:
        """Renumber the groups of new data so that none equals a training group.

        Parameters
        ----------
        groups : ndarray of int of shape (n_rows,)

        Returns
        -------
        ndarray or None
            None for built-in learners, which use groups only to leave out training rows.
        """
        return (
            groups + self._model.first_new_group
            if isinstance(self._model, SklearnAdapter)
            else None
        )

    def describe(self, class_names: Sequence[Any] | None = None) -> str | None:
        """Return the tree or the rules as text, or None if the learner has neither.

        Parameters
        ----------
        class_names : sequence, optional
            What to print for the classes 0, 1 and so on.

        Returns
        -------
        str or None
        """
        if isinstance(self._model, SklearnAdapter) or not hasattr(self.estimator, "to_text"):
            return None
        names = [column.name for column in self.columns]
        if "predictor_" in self._state:
            return str(self.estimator.to_text(names))
        # The estimator renumbers the codes that it saw, and keeps the original code as the name.
        seen = self._model.encoding_.names_of
        values = [
            [c.values[int(code)] for code in seen(j)] if c.values and c.nominal else c.values
            for j, c in enumerate(self.columns)
        ]
        model = copy.copy(self._model)
        if class_names is not None:
            model.classes_ = np.array([str(class_names[label]) for label in model.classes_])
        return str(model.to_text(feature_names=names, value_names=values))

    @cached_property
    def nbytes(self) -> int:
        """The model's approximate size in memory, in bytes."""
        arrays: list[pickle.PickleBuffer] = []  # out-of-band buffers, so arrays are not copied
        try:
            rest = pickle.dumps(self._model, protocol=5, buffer_callback=arrays.append)
        except (pickle.PicklingError, AttributeError, TypeError):
            return 1 << 20
        return len(rest) + sum(memoryview(array).nbytes for array in arrays)

    def save(self, archive: zipfile.ZipFile, prefix: str) -> None:
        """Write the model to a zip archive.

        Parameters
        ----------
        archive : zipfile.ZipFile
            An archive that is open for writing.
        prefix : str
            The folder in the archive.
        """
        columns = [asdict(column) for column in self.columns]
        model = self.estimator if isinstance(self._model, storage.Stored) else self._model
        storage.save(archive, prefix, model, {"columns": columns, "prior": self._prior})

    def _chunks(self, X: NDArray[Any]) -> list[slice]:
        if X.ndim != 2 or (X.shape[1] != len(self.columns) and not self.takes_frame):
            raise UserError(f"the model needs {len(self.columns)} columns, not the shape {X.shape}")
        if self.takes_frame and isinstance(X, np.ndarray):
            raise UserError("the pipeline selects or encodes columns. Give it a data frame.")
        return [slice(start, start + _CHUNK_ROWS) for start in range(0, len(X), _CHUNK_ROWS)]

    def _predict(
        self, X: NDArray[Any], groups: NDArray[Any] | None, rows: slice
    ) -> NDArray[np.float64]:
        if self._model is None:
            return self._prior[np.newaxis]
        state = self._state
        if "predictor_" in state and state["encoding_"] is None:  # nothing to validate or convert
            known = state["predictor_"](
                X[rows] if X.dtype == np.uint8 else np.asarray(X[rows], float)
            )
        else:
            predict = self._model.predict if self.predicts_numbers else self._model.predict_proba
            if groups is not None and accepts(predict, "groups"):
                known = predict(X[rows], groups=groups[rows])
            else:
                known = predict(X[rows])
            known = known.reshape(len(known), -1)
        if known.shape[1] == len(self._prior):
            return np.asarray(known)
        every = np.zeros((len(known), len(self._prior)))
        every[:, state["classes_"]] = known
        return every


def load_fitted(archive: zipfile.ZipFile, prefix: str, trust: bool = False) -> Fitted:
    """Read what `Fitted.save` wrote. A pickle, which can run any code, needs `trust`."""
    model, metadata = storage.load(archive, prefix, trust)
    return Fitted(
        model, tuple(Column(**column) for column in metadata["columns"]), metadata["prior"]
    )
