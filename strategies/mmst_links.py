"""A variant of MMST that reweights the pairs that decide each anaphor's link."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from metaopt import Candidate, Outcome, Search, SearchStrategy, Step, Trial, UserError
from strategies.mmst import beam_search
from strategies.settings import Count, Positive, validated
from strategies.threshold import with_each_threshold
from strategies.trials import best_trial

_DECODERS = ("best-first", "closest-first")
_NEAREST_THRESHOLDS = 5
_KEPT_SHARE = 0.25  # each reduction leaves this share of a pair's weight


@dataclass(frozen=True)
class BestLinks:
    """A step that adds `delta` to each anaphor's best correct and best incorrect antecedent.

    These two pairs decide the anaphor's link. `relief` is subtracted from its other correct
    antecedents: only one is needed, and a learner that must accept them all ranks worse.
    """

    delta: float
    relief: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        right, wrong = _top_rows(outcome, outcome.labels), _top_rows(outcome, ~outcome.labels)
        others = np.setdiff1d(np.flatnonzero(outcome.labels), right, assume_unique=True)
        increments = np.repeat([self.delta, -self.relief], [len(right) + len(wrong), len(others)])
        return np.concatenate([right, wrong, others]), increments


@dataclass(frozen=True)
class OtherPairs:
    """A step that lowers the weight of all pairs except the two that decide each link.

    `right` is subtracted from positive pairs, and `wrong` from negative ones. This suits a
    learner that would memorise rows whose weight is raised.
    """

    right: float
    wrong: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        is_other = np.ones(len(outcome.labels), np.bool_)
        is_other[_top_rows(outcome, outcome.labels)] = False
        is_other[_top_rows(outcome, ~outcome.labels)] = False
        return np.flatnonzero(is_other), -np.where(outcome.labels[is_other], self.right, self.wrong)


def _top_rows(outcome: Outcome, among: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each anaphor's highest-scoring row among these. Ties go to the closest, as in decoding."""
    if outcome.anaphors is None:
        raise UserError("mmst-links needs a task whose rows are links between mentions.")
    anaphors, scores = outcome.anaphors[among], outcome.scores[among]
    highest = np.full(anaphors.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, anaphors, scores)
    rows: NDArray[np.intp] = np.flatnonzero(among)[scores == highest[anaphors]]
    return rows[np.flatnonzero(np.diff(outcome.anaphors[rows], append=-1))]


@validated
class MMSTLinks(SearchStrategy):
    """MMST on the pairs that decide each link, ranked on held-out documents.

    Each state is a set of instance weights, and has two children. One raises the weights of each
    anaphor's best correct and best incorrect antecedent, and the other lowers those of all other
    pairs. Each state is scored on the folds or the dev set, at its own best threshold.

    Parameters
    ----------
    beam_size : int, default=1
        The number of states kept.
    delta : float, default=1.0
        The weight that one step adds to a pair that decides a link.
    max_depth : int, default=3
        The largest number of steps from the start.
    decoder : {"best-first", "closest-first"} or None, default=None
        None takes the starting decoder, or "best-first" if that is "closure" or "average-link".

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]))
    >>> strategy = MMSTLinks(max_depth=1)
    >>> result = metaopt.optimize(problem, strategy, tracking=False, progress=False)
    >>> result.best.candidate.values["decoding.decoder"], result.best.scored_on
    ('best-first', 'folds')
    """

    beam_size: Count = 1
    delta: Positive = 1.0
    max_depth: Count = 3
    decoder: str | None = None

    def __post_init__(self) -> None:
        if self.decoder not in (None, *_DECODERS):
            raise ValueError(
                f"the decoder must choose one link for each anaphor, and {self.decoder!r} does "
                'not. Use "best-first" or "closest-first", or the strategy mmst for closure.'
            )

    @property
    def name(self) -> str:
        return "mmst-links"

    def search(self, run: Search) -> Trial:
        start = run.start.replace({"decoding.decoder": self._decoder(run)})
        evaluate = partial(_at_best_thresholds, run)
        return beam_search(start, self._steps, evaluate, self.beam_size, self.max_depth)

    def _steps(self, state: Candidate) -> list[Step]:
        def reduction(*step_types: type) -> float:
            """What to subtract from a pair that the earlier steps of these types have reduced."""
            earlier = sum(isinstance(step, step_types) for step in state.steps)
            return (1 - _KEPT_SHARE) * _KEPT_SHARE**earlier

        right, wrong = reduction(BestLinks, OtherPairs), reduction(OtherPairs)
        return [BestLinks(self.delta, right), OtherPairs(right, wrong)]

    def _decoder(self, run: Search) -> str:
        if "decoding.decoder" not in run.space:
            raise UserError("mmst-links needs pairs to link, and a table has none. Use mmst.")
        allowed = run.space["decoding.decoder"]
        preferred = [self.decoder or run.start.values.get("decoding.decoder")]
        for decoder in preferred if self.decoder else [*preferred, *_DECODERS]:
            if decoder in _DECODERS and decoder in allowed:
                return str(decoder)
        raise UserError(
            f"mmst-links needs {self.decoder or ' or '.join(_DECODERS)} among the values of "
            "decoding.decoder. Add it to the space, or use mmst, which needs no links."
        )


def _at_best_thresholds(run: Search, states: list[Candidate]) -> list[Trial]:
    return [_tune_threshold(run, state) for state in states]


def _tune_threshold(run: Search, state: Candidate) -> Trial:
    """Move the threshold until none of the nearest ones scores higher. This needs no new fit."""
    current = state.values.number("decoding.threshold")
    others = sorted(
        with_each_threshold(run, state),
        key=lambda other: round(abs(other.values.number("decoding.threshold") - current), 9),
    )
    trials = run.evaluate([state, *others[:_NEAREST_THRESHOLDS]])
    best = best_trial(trials)
    return best if best is trials[0] else _tune_threshold(run, best.candidate)
