"""A ridge regression from a text's tokens to the label, whose prediction is a feature.

For a code without words, that is the smoothed mean label of its rows. A training row gets the
prediction of a model that did not see it, so the learner trusts it no more than it deserves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.tasks.columns.strings import Text
from metaopt.tasks.columns.tokens import MAX_CHARACTERS, Singles
from metaopt.tasks.sheets.sheet import Distinct

INNER_FOLDS = 5
_PENALTY = 2.0
_ITERATIONS = 12
_CHARACTERS = 6_000_000  # the most to learn from
_WORK = 50_000_000  # the same, times the number of outputs


@dataclass(frozen=True, eq=False)
class Predictor:
    """Predicts how far a row's outputs are from their means."""

    coefficients: NDArray[np.float16]  # by token and output

    def predict(self, field: Text, found: Distinct) -> Floats:
        return found.by_row(field.vocabulary.project(found.texts, self._singles), 0.0)

    @cached_property
    def _singles(self) -> Singles:
        return np.ascontiguousarray(self.coefficients, np.float32)


def cross_fit(
    field: Text, found: Distinct, outputs: Floats, weights: Floats, folds: NDArray[Any]
) -> tuple[Predictor, Floats]:
    """Return the predictor of all rows, and each row's prediction from the other `folds`.

    `outputs` has a row for each row of `found`.
    """
    from scipy.sparse import csr_array

    width, fits = outputs.shape[1], INNER_FOLDS + 1
    some = found.within(min(_CHARACTERS, _WORK // width), MAX_CHARACTERS)
    places = np.full(len(found.texts) + 1, -1)
    places[some] = np.arange(len(some))
    place = places[found.codes]
    rows = np.flatnonzero(place >= 0)
    if not len(rows):
        coefficients = np.zeros((len(field.slots), width), np.float16)
        return Predictor(coefficients), np.zeros(outputs.shape)

    # Rows with one text are one weighted row. The last fit leaves out no fold.
    sizes = np.empty((len(some), fits, 1), np.float32)
    sums = np.empty((len(some), fits, width), np.float32)
    for fit in range(fits):
        own = weights * (folds != fit)
        by_text = csr_array((own[rows], (place[rows], rows)), shape=(len(some), len(own)))
        sizes[:, fit, 0] = by_text.sum(axis=1)
        sums[:, fit] = by_text @ outputs - sizes[:, fit] * (own @ outputs / (own.sum() or 1))
    vectors = field.vocabulary.vectors([found.texts[each] for each in some])
    solved = _solve(vectors, sizes, sums)
    predictor = Predictor(solved[:, -1].astype(np.float16))
    unseen = Distinct(np.where(place < 0, found.codes, -1), found.texts).compact()
    predictions = predictor.predict(field, unseen)
    by_fit = (vectors @ solved.reshape(len(solved), fits * width)).reshape(sums.shape)
    predictions[rows] = by_fit[place[rows], folds[rows]]
    return predictor, predictions


def _solve(vectors: Any, sizes: Singles, sums: Singles) -> Singles:
    """Preconditioned conjugate gradients, for all fits and outputs at once."""

    def times(matrix: Any, stack: Singles) -> Singles:
        flat = stack.reshape(len(stack), stack.shape[1] * stack.shape[2])
        return np.asarray(matrix @ flat).reshape(matrix.shape[0], *stack.shape[1:])

    def dot(one: Singles, other: Singles) -> Singles:
        return np.asarray(np.einsum("ijk,ijk->jk", one, other) + np.float32(1e-30))

    scale = 1 / (times(vectors.power(2).T, sizes) + _PENALTY)
    residual = times(vectors.T, sums)
    solution, direction = np.zeros_like(residual), scale * residual
    progress = dot(residual, direction)
    for _ in range(_ITERATIONS):
        bent = times(vectors.T, sizes * times(vectors, direction)) + _PENALTY * direction
        step = progress / dot(direction, bent)
        solution += step * direction
        residual -= step * bent
        scaled = scale * residual
        progress, earlier = dot(residual, scaled), progress
        direction = scaled + progress / earlier * direction
    return solution
