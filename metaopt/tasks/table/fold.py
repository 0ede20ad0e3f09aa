"""A table whose texts have been fitted to the labels of some training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.space import Values
from metaopt.tasks.columns.predictor import INNER_FOLDS, cross_fit
from metaopt.tasks.folds import random_blocks
from metaopt.tasks.sheets.sheet import Distinct
from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.rows import TableRows
from metaopt.tasks.table.targets import Target
from metaopt.tasks.task import Prepared, Units

# The rows of some units without the predictors' features, and each text of those rows.
Plain = Callable[[Units], tuple[TableRows, Sequence[Distinct]]]

_MAX_OUTPUTS = 100
_TAIL = 0.005  # of the numbers, on each side, that is clipped


class Fold(Prepared):
    reader: TableReader

    def __init__(
        self, reader: TableReader, plain: Plain, train: Units, *, is_forward: bool
    ) -> None:
        self._plain, self._train = plain, train
        rows, texts = plain(train)
        groups, places = np.unique(rows.groups, return_inverse=True)
        in_order = np.arange(len(groups)) * INNER_FOLDS // len(groups)
        folds = (in_order if is_forward else random_blocks(len(groups), INNER_FOLDS))[places]
        weights = np.ones(len(folds)) if rows.weights is None else rows.weights
        outputs, fields = _outputs(rows, len(reader.encoder.outputs)), reader.encoder.texts
        fits = [
            cross_fit(f, t, outputs, weights, folds) for f, t in zip(fields, texts, strict=True)
        ]
        predictors = tuple(predictor for predictor, _ in fits)
        self.reader = replace(reader, encoder=replace(reader.encoder, predictors=predictors))
        self._ids, self._unseen = rows.ids, np.hstack([each for _, each in fits], dtype=np.float32)
        self.nbytes = self._unseen.nbytes + sum(3 * p.coefficients.nbytes for p in predictors)

    def rows(self, units: Units, values: Values) -> TableRows:
        rows, texts = self._plain(units)
        predicted, encoder = self._unseen, self.reader.encoder
        if units != self._train:
            each = zip(encoder.predictors, encoder.texts, texts, strict=True)
            predicted = np.hstack(
                [predictor.predict(field, text) for predictor, field, text in each]
            )
            if not set(units).isdisjoint(self._train):
                _, own, trained = np.intersect1d(rows.ids, self._ids, return_indices=True)
                predicted[own] = self._unseen[trained]
        return replace(rows, matrix=np.hstack([rows.matrix, predicted]))


def output_names(target: Target) -> list[str]:
    if len(target.names) <= 2:
        return ["prediction"]
    return [f"prediction of {name}" for name in target.names[:_MAX_OUTPUTS]]


def _outputs(rows: TableRows, width: int) -> Floats:
    """The label in units of its spread, or an indicator for each class."""
    if width == 1:
        numbers = rows.truth.astype(float)
        numbers = (
            numbers
            if rows.has_positive
            else numbers.clip(*np.quantile(numbers, [_TAIL, 1 - _TAIL]))
        )
        return np.asarray(numbers / (numbers.std() or 1))[:, np.newaxis]
    return np.asarray(rows.truth[:, np.newaxis] == np.arange(width), float)
