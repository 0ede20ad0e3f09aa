"""Memory-based learning as a scikit-learn classifier, with TiMBL's voting and tie-breaking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError, unknown_name
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, Training
from metaopt.learners.encoding import Queries
from metaopt.learners.memory.metric import WEIGHTINGS, learn_metric
from metaopt.learners.memory.search import EPSILON, Neighbours, find_neighbours
from metaopt.learners.memory.store import Store, build_store, check_store, distinct_rows, leave_out
from metaopt.learners.parameters import require_number

BATCH = 2048  # queries searched at a time, which limits memory

TIE_MARGIN = 1 + 1e-6  # the ratio of a tie's winner to the runner-up; it survives float32 rounding


@dataclass(eq=False, repr=False)
class MemoryBased(CodedClassifier):
    """TiMBL's IB1: all training rows at the `k` nearest distances vote for their class.

    Parameters
    ----------
    k : int
        The number of distinct distances that vote. Each may hold many rows.
    metric : "overlap" or "mvdm"
        The distance of two different nominal values: 1, or half the L1 distance of their class
        distributions. That of two numbers is their difference over the column's training range.
    weighting : "gain_ratio", "none", "information_gain", "chi_squared" or "shared_variance"
        The feature weights in the distance.
    voting : "majority", "inverse_distance", "inverse_linear" or "exponential"
        How the weight of a vote decreases with distance.
    decay : float
        Under exponential voting, a vote is `exp(-decay * distance)`.
    mvdm_min_count : int
        Under MVDM, values that occur less often are compared by overlap.
    categorical_features : a mask, indices or column names
        The nominal columns. Columns of strings or categories are always nominal.

    Attributes
    ----------
    feature_weights_ : array of shape (n_features,)
        The weight of each column.

    Examples
    --------
    >>> X = [["he", 1], ["he", 9], ["it", 2], ["it", 8]]
    >>> MemoryBased().fit(X, [1, 1, 0, 0]).predict([["he", 2]]).tolist()
    [1]
    """

    k: int = 1
    metric: str = "overlap"
    weighting: str = "gain_ratio"
    voting: str = "majority"
    decay: float = 1.0
    mvdm_min_count: int = 1
    categorical_features: CategoricalFeatures = None

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        choices = {"metric": ["overlap", "mvdm"], "weighting": [*WEIGHTINGS], "voting": [*VOTINGS]}
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise unknown_name(name, str(getattr(self, name)), known)
        require_number(self, "k", "mvdm_min_count", whole=True, at_least=1)
        require_number(self, "decay", above=0)

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        super().check_stored()
        check_store(self.store_, self.encoding_, len(self.classes_))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Compute the feature weights and store the training rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts, in votes and in feature statistics.
        groups : array-like of int of shape (n_rows,), optional
            Each row's group, such as its document. See `predict_proba`.

        Returns
        -------
        self
        """
        self.check_parameters()
        training = self._training(X, y, sample_weight)
        ids = None if groups is None else _group_ids(groups, len(training.labels))
        if not (kept := training.weights > 0).all():
            training = Training(training.codes[kept], training.labels[kept], training.weights[kept])
            training.codes.flags.writeable = False
            ids = None if ids is None else ids[kept]
        # At the default, every value that occurs uses MVDM, even if its weight is below 1.
        min_count = self.mvdm_min_count if self.mvdm_min_count > 1 else 0
        metric, self.feature_weights_ = learn_metric(
            training,
            self.encoding_,
            WEIGHTINGS[self.weighting],
            min_count if self.metric == "mvdm" else np.inf,
        )
        self.store_ = build_store(training, ids, metric, len(self.classes_))
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> NDArray[Any]:
        """Predict the class with the most votes, breaking ties as TiMBL does.

        Parameters
        ----------
        X, groups
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X, groups).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Predict each class's share of the votes. The winner of a tie leads by a millionth.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        groups : array-like of int of shape (n_rows,), optional
            If `fit` was given groups too, the training rows of a row's own group do not vote.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        queries = self._queries(X)
        if groups is None:
            return self._shares(queries, self.store_)
        shares = np.empty((len(queries), len(self.classes_)))
        for rows, store in leave_out(self.store_, _group_ids(groups, len(queries))):
            shares[rows] = self._shares(
                queries if len(rows) == len(queries) else queries[rows], store
            )
        return shares

    def _shares(self, queries: Queries, store: Store) -> Floats:
        distinct, indices = distinct_rows(queries, store.metric.columns)
        shares = np.empty((len(distinct), len(self.classes_)))
        order = np.lexsort(distinct[:, :24].T[::-1])  # like queries read the same memory
        for start in range(0, len(distinct), BATCH):
            batch = order[start : start + BATCH]
            shares[batch] = self._decide(np.array(distinct[batch], np.float64, order="C"), store)
        return shares[indices]

    def _decide(self, queries: Floats, store: Store) -> Floats:
        """On a tie, vote again with k + 1, and use that vote if it has a single winner."""
        votes = self._votes(queries, store, self.k)
        winners, tied = choose_winners(votes, store.frequencies, store.appearance)
        if tied.any():
            again = self._votes(queries[tied], store, self.k + 1)
            new_winners, still_tied = choose_winners(again, store.frequencies, store.appearance)
            rows = np.flatnonzero(tied)[~still_tied]
            votes[rows], winners[rows] = again[~still_tied], new_winners[~still_tied]
        return probabilities(votes, winners)

    def _votes(self, queries: Floats, store: Store, k: int) -> Floats:
        if not store.counts.any():  # the queries' group was the only one in training
            return np.tile(store.frequencies, (len(queries), 1))
        levels = min(int(k), len(store.points) + 1)  # the rest could only be empty
        votes = count_votes(find_neighbours(queries, levels, store), self.voting, self.decay)
        votes[~votes.any(axis=1)] = store.frequencies  # very small votes can underflow
        return votes


def _group_ids(groups: ArrayLike, rows: int) -> NDArray[np.int64]:
    ids = np.asarray(groups)
    if ids.shape != (rows,) or ids.dtype.kind not in "iu":
        raise UserError(
            f"groups has shape {ids.shape} and type {ids.dtype}. Give {rows} integers, one per row."
        )
    return ids.astype(np.int64)


def count_votes(neighbours: Neighbours, voting: str, decay: float) -> Floats:
    vote_weights = VOTINGS[voting](neighbours.distances, decay)
    return np.asarray((vote_weights[:, :, None] * neighbours.counts).sum(axis=1))


def choose_winners(
    votes: Floats, frequencies: Floats, appearance: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return each row's winning class, and whether there was a tie.

    A tie goes to the more frequent class, and then to the one that appeared first in training.
    """
    winners = np.full(len(votes), appearance[0])
    most, tied = np.zeros(len(votes)), np.zeros(len(votes), np.bool_)
    for label in appearance:
        own = votes[:, label]
        ahead = own > most
        level = ~ahead & (own > 0) & (most - own < EPSILON)
        winners[ahead | level & (frequencies[label] > frequencies[winners])] = label
        most, tied = np.maximum(most, own), ~ahead & (tied | level)
    return winners, tied


def probabilities(votes: Floats, winners: NDArray[np.int64]) -> Floats:
    """Shares of the votes, in which the winner is strictly first."""
    shares = votes / votes.max(axis=1, keepdims=True)
    won = np.arange(votes.shape[1]) == winners[:, None]
    runner_up = np.where(won, 0, shares).max(axis=1)
    shares[won] = np.maximum(shares[won], runner_up * TIE_MARGIN)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def majority(distances: Floats, decay: float) -> Floats:
    return np.ones_like(distances)


def inverse_distance(distances: Floats, decay: float) -> Floats:
    return 1 / (distances + EPSILON)


def inverse_linear(distances: Floats, decay: float) -> Floats:
    nearest, farthest = distances[:, :1], distances[:, -1:]
    with np.errstate(invalid="ignore"):  # one level, or fewer than k: all votes count alike
        return np.nan_to_num((farthest - distances) / (farthest - nearest), nan=1.0)


def exponential(distances: Floats, decay: float) -> Floats:
    votes = np.exp(-decay * distances)
    return np.where(votes > 0, votes, EPSILON)


VOTINGS: dict[str, Callable[[Floats, float], Floats]] = {
    voting.__name__: voting for voting in (majority, inverse_distance, inverse_linear, exponential)
}
