"""The scikit-learn face of memory-based learning."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.errors import UserError, unknown_name
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, Training
from metaopt.learners.constraints import require
from metaopt.learners.encoding import Queries
from metaopt.learners.memory.integrity import check_store
from metaopt.learners.memory.metric import learn_metric
from metaopt.learners.memory.points import distinct_rows
from metaopt.learners.memory.search import find_neighbours
from metaopt.learners.memory.store import Floats, Store, leave_out, remember
from metaopt.learners.memory.voting import VOTINGS, count_votes, elect, probabilities
from metaopt.learners.memory.weighting import WEIGHTINGS

BATCH = 2048  # queries whose neighbours are held at once


class MemoryBased(CodedClassifier):
    """TiMBL's IB1: all training rows at the `k` nearest distances vote for their class.

    Parameters
    ----------
    k : int
        The number of distinct distances that vote. Each may hold many rows.
    metric : "overlap" or "mvdm"
        How nominal values differ: by 1, or by half the L1 distance of their class shares.
        Numbers always differ by their distance over the column's range in training.
    weighting : "gain_ratio", "none", "information_gain", "chi_squared" or "shared_variance"
        How much each column counts in the distance.
    voting : "majority", "inverse_distance", "inverse_linear" or "exponential"
        How a vote falls with distance.
    decay : float
        Under exponential voting, a vote is `exp(-decay * distance)`.
    mvdm_min_count : int
        Under MVDM, values that occur less often are compared by overlap.
    categorical_features : a mask, indices or column names
        The nominal columns. Columns of strings or categories are nominal anyway.

    Attributes
    ----------
    feature_weights_ : array of shape (n_features,)
        What `weighting` gave each column.

    Examples
    --------
    >>> X = [["he", 1], ["he", 9], ["it", 2], ["it", 8]]
    >>> MemoryBased().fit(X, [1, 1, 0, 0]).predict([["he", 2]]).tolist()
    [1]
    """

    def __init__(
        self,
        k: int = 1,
        metric: str = "overlap",
        weighting: str = "gain_ratio",
        voting: str = "majority",
        decay: float = 1.0,
        mvdm_min_count: int = 1,
        categorical_features: CategoricalFeatures = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.weighting = weighting
        self.voting = voting
        self.decay = decay
        self.mvdm_min_count = mvdm_min_count
        self.categorical_features = categorical_features

    def check_parameters(self) -> None:
        choices = {"metric": ["overlap", "mvdm"], "weighting": [*WEIGHTINGS], "voting": [*VOTINGS]}
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise unknown_name(name, str(getattr(self, name)), known)
        require(self, "k", "mvdm_min_count", whole=True, at_least=1)
        require(self, "decay", above=0)

    def check_stored(self) -> None:
        super().check_stored()
        check_store(self.store_, self.encoding_, len(self.classes_))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Remember the rows. A row counts `sample_weight` times, in votes and in statistics."""
        self.check_parameters()
        training = self._training(X, y, sample_weight)
        ids = None if groups is None else _group_ids(groups, len(training.labels))
        if not (kept := training.weights > 0).all():
            training = Training(training.codes[kept], training.labels[kept], training.weights[kept])
            training.codes.flags.writeable = False
            ids = None if ids is None else ids[kept]
        # At the default, every value that occurs is trusted, however light its rows.
        min_count = self.mvdm_min_count if self.mvdm_min_count > 1 else 0
        metric, self.feature_weights_ = learn_metric(
            training,
            self.encoding_,
            WEIGHTINGS[self.weighting],
            min_count if self.metric == "mvdm" else np.inf,
        )
        self.store_ = remember(training, ids, metric, len(self.classes_))
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> NDArray[Any]:
        """The class with the most votes, ties broken as in TiMBL."""
        best = self.predict_proba(X, groups).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Shares of the votes. The winner of a tie is ahead by a millionth.

        Where `fit` had groups too, the training rows of a query's own group do not vote.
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
        distinct, places = distinct_rows(queries, store.metric.columns)
        shares = np.empty((len(distinct), len(self.classes_)))
        for start in range(0, len(distinct), BATCH):
            batch = slice(start, start + BATCH)
            shares[batch] = self._decide(np.array(distinct[batch], np.float64, order="C"), store)
        return shares[places]

    def _decide(self, queries: Floats, store: Store) -> Floats:
        """A tie goes to a second vote with one more distance, which counts if it has one winner."""
        votes = self._votes(queries, store, self.k)
        winners, tied = elect(votes, store.frequencies, store.appearance)
        if tied.any():
            again = self._votes(queries[tied], store, self.k + 1)
            new_winners, still_tied = elect(again, store.frequencies, store.appearance)
            rows = np.flatnonzero(tied)[~still_tied]
            votes[rows], winners[rows] = again[~still_tied], new_winners[~still_tied]
        return probabilities(votes, winners)

    def _votes(self, queries: Floats, store: Store, k: int) -> Floats:
        if not store.counts.any():  # the queries' group was the only one in training
            return np.tile(store.frequencies, (len(queries), 1))
        levels = min(int(k), len(store.points) + 1)  # the rest could only be empty
        votes = count_votes(find_neighbours(queries, levels, store), self.voting, self.decay)
        votes[~votes.any(axis=1)] = store.frequencies  # faint votes of light rows underflow
        return votes


def _group_ids(groups: ArrayLike, rows: int) -> NDArray[np.int64]:
    ids = np.asarray(groups)
    if ids.shape != (rows,) or ids.dtype.kind not in "iu":
        raise UserError(
            f"groups has shape {ids.shape} and type {ids.dtype}. Give {rows} integers, one a row."
        )
    return ids.astype(np.int64)
