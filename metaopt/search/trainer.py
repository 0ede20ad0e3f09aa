"""The work of one trial, apart from the fit: weighting the rows, caching, and failing safely."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from metaopt._utils.clock import now
from metaopt.metrics import Decisions
from metaopt.metrics.pooling import Part
from metaopt.search.jobs import UNHURRIED, Allowance, Job, SplitResult, format_error
from metaopt.search.result import Weights
from metaopt.search.splits import Split
from metaopt.space import Candidate, Step, Values
from metaopt.tasks import Units, sampling
from metaopt.tasks.decoding import Decoding, calibrated
from metaopt.tasks.task import Mask, Scores, WeighableRows

T = TypeVar("T")


class Trainer(ABC):
    """All that a search needs of whoever fits its models. The threads of a process share one.

    Its results depend only on the problem and the seed, unless time cuts a fit short. So any of
    them may be cached.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._scores = Memo.of_megabytes(192)
        self._increments = Memo.of_megabytes(128)
        self._cut_short: set[tuple[str, Units]] = set()

    @abstractmethod
    def scores(self, candidate: Candidate, split: Split, allowed: Allowance = UNHURRIED) -> Scores:
        """Fit on one side of the split, and score the rows of the other."""

    @abstractmethod
    def parts(
        self, scores: Scores, candidate: Candidate, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        """Decode and count the scores of a split's rows, in each of the given ways."""

    @abstractmethod
    def decisions(self, scores: Scores, candidate: Candidate, split: Split) -> Decisions:
        """Put the scores of a split's rows beside their labels."""

    @abstractmethod
    def model(self, candidate: Candidate, train: Units, allowed: Allowance = UNHURRIED) -> Any:
        """Fit the candidate. The result is a dataclass with `members`, as a `Model` is."""

    @abstractmethod
    def _training_rows(self, values: Values, train: Units) -> WeighableRows: ...

    def get_ready(self, train: Units) -> None:  # noqa: B027
        """Do the work that all fits on these units share."""

    def has_model(self, candidate: Candidate, train: Units) -> bool:
        """Whether `model` would cost nothing, because a trial's fit is still here."""
        return False

    def run(self, job: Job, threads: int = 1) -> Iterator[SplitResult]:
        for candidate in job.candidates:
            began = now()
            try:
                result = self._result(candidate, job, threads)
            except Exception as cause:  # a learner or a metric may raise anything
                result = self._failure(job, cause)
            is_cut_short = (candidate.fit_digest, job.split.train) in self._cut_short
            yield replace(result, seconds=now() - began, is_cut_short=is_cut_short)

    def _result(self, candidate: Candidate, job: Job, threads: int) -> SplitResult:
        scores = self.scores(candidate, job.split, Allowance(threads, job.seconds))
        if job.output == "scores":
            return SplitResult(scores=scores)
        decodings = [candidate.decoding] if job.output == "counts" else job.output
        return SplitResult(self.parts(scores, candidate, job.split, decodings))

    def _failure(self, job: Job, cause: Exception) -> SplitResult:
        return SplitResult(error=format_error(cause))

    def weights(self, candidate: Candidate, train: Units) -> NDArray[np.float64] | None:
        """Each training row's sampling weight plus the steps' increments; None if all are 1."""
        rows = self._training_rows(candidate.values, train)
        true_negatives = partial(self._true_negatives, candidate, train)
        sampled = sampling.sample(rows, candidate.values, self._seed, true_negatives)
        if sampled is None and candidate.parent is None:
            return rows.weights
        weights = np.ones(len(rows.ids)) if sampled is None else sampled.astype(np.float64)
        for parent, step in candidate.lineage:
            ids, increments = self._step(parent, step, train)
            # An ancestor with another mention threshold may have rows that this one lacks.
            places = np.searchsorted(rows.ids, ids).clip(max=len(weights) - 1)
            shared = rows.ids[places] == ids
            np.add.at(weights, places[shared], increments[shared])
        weights = weights.clip(min=0)  # a step may take weight from a row that sampling left out
        return weights if rows.weights is None else weights * rows.weights

    def weight_counts(self, candidate: Candidate, train: Units) -> Weights:
        """The weights of the candidate's fit on these units.

        With several classes, the most frequent one counts as negative.
        """
        labels = self._training_rows(candidate.values, train).labels > 0
        weights = self.weights(candidate, train)
        weights = np.ones(len(labels)) if weights is None else weights.round(9)  # 0.1 + 0.2 is 0.3

        def tally(rows: Mask) -> dict[float, int]:
            distinct, counts = np.unique(weights[rows & (weights > 0)], return_counts=True)
            return dict(zip(distinct.tolist(), counts.tolist(), strict=True))

        return Weights(tally(labels), tally(~labels))

    def _true_negatives(self, candidate: Candidate, train: Units) -> Mask:
        """The negative rows that may be dropped as easy. Without a first model, that is all."""
        return ~self._training_rows(candidate.values, train).labels

    def _step(self, parent: Candidate, step: Step, train: Units) -> tuple[NDArray[Any], ...]:
        """The table rows to which a step adds weight, and how much."""

        def take() -> tuple[NDArray[Any], ...]:
            rows = self._training_rows(parent.values, train)
            scores = calibrated(self.scores(parent, Split(train, train, "train")), parent.values)
            changed, increments = step(rows.outcome(scores, parent.values))
            ids = rows.ids[changed]
            return ids, np.broadcast_to(np.asarray(increments, np.float64), ids.shape)

        return self._increments.get((parent.digest, step, train), take)


class Memo:
    """Computes each value once, however many threads ask for it, while `cache` keeps it."""

    def __init__(self, cache: MutableMapping[Any, Any]) -> None:
        once = cached(cache, key=lambda key, _: key, condition=threading.Condition())
        self._get, self._cache = once(lambda _, compute: compute()), cache

    def __contains__(self, key: Hashable) -> bool:
        return key in self._cache

    @classmethod
    def of_megabytes(cls, size: int) -> "Memo":
        return cls(LRUCache(size << 20, getsizeof=_size))

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cast(T, self._get(key, compute))


def _size(value: Any) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return 1024 + sum(int(getattr(part, "nbytes", 0)) for part in parts)
