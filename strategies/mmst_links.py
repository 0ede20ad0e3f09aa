"""MMST for unseen text: it weights the few pairs that decide each anaphor's link."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from metaopt import Candidate, Outcome, Search, SearchStrategy, Step, Trial, UserError
from strategies.beam import beam_search
from strategies.settings import Count, Positive, checked
from strategies.threshold import decodings

_DECODERS = ("best-first", "closest-first")
_NEAREST_THRESHOLDS = 5
_KEPT = 0.25  # of its weight, at each step that relieves it, by a row that never decides a link


@dataclass(frozen=True)
class BestLinks:
    """Each anaphor's best right and best wrong candidate gain `delta`: its link is one of the two.

    Its other right antecedents lose `relief`. It needs only one, and a learner that must accept
    them all, however far or unlike, ranks worse.
    """

    delta: float
    relief: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        right, wrong = _best(outcome, outcome.labels), _best(outcome, ~outcome.labels)
        spare = np.setdiff1d(np.flatnonzero(outcome.labels), right, assume_unique=True)
        increments = np.repeat([self.delta, -self.relief], [len(right) + len(wrong), len(spare)])
        return np.concatenate([right, wrong, spare]), increments


@dataclass(frozen=True)
class OtherPairs:
    """Those two candidates keep their weight, and all others lose `right` or `wrong`.

    It suits a learner that can memorise, which would learn heavier rows by heart.
    """

    right: float
    wrong: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        is_other = np.ones(len(outcome.labels), np.bool_)
        is_other[_best(outcome, outcome.labels)] = is_other[_best(outcome, ~outcome.labels)] = False
        return np.flatnonzero(is_other), -np.where(outcome.labels[is_other], self.right, self.wrong)


def _best(outcome: Outcome, among: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each anaphor's highest-scoring row among these; of equals the closest, as in decoding."""
    if outcome.anaphors is None:
        raise UserError("mmst-links needs a task whose rows are links between mentions.")
    anaphors, scores = outcome.anaphors[among], outcome.scores[among]
    highest = np.full(anaphors.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, anaphors, scores)
    rows: NDArray[np.intp] = np.flatnonzero(among)[scores == highest[anaphors]]
    return rows[np.flatnonzero(np.diff(outcome.anaphors[rows], append=-1))]


@checked
class MMSTLinks(SearchStrategy):
    """MMST's beam search on the decoder's choices, ranked on held-out documents.

    A state has two children, and the metric picks the path: one adds `delta` to the pairs that
    decide each link, the other takes weight from all the rest. Each state is scored at its own best
    threshold. `decoder` is by default the start's, or best-first where that is closure.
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
        def relief(*kinds: type) -> float:
            return (1 - _KEPT) * _KEPT ** sum(isinstance(step, kinds) for step in state.steps)

        right, wrong = relief(BestLinks, OtherPairs), relief(OtherPairs)
        return [BestLinks(self.delta, right), OtherPairs(right, wrong)]

    def _decoder(self, run: Search) -> str:
        if "decoding.decoder" not in run.space:
            raise UserError("mmst-links needs pairs to link, and a table has none. Use mmst.")
        allowed = run.space["decoding.decoder"]
        wishes = [self.decoder or run.start.values.get("decoding.decoder")]
        for decoder in wishes if self.decoder else [*wishes, *_DECODERS]:
            if decoder in _DECODERS and decoder in allowed:
                return str(decoder)
        raise UserError(
            f"mmst-links needs {self.decoder or ' or '.join(_DECODERS)} among the values of "
            "decoding.decoder. Add it to the space, or use mmst, which needs no links."
        )


def _at_best_thresholds(run: Search, states: list[Candidate]) -> list[Trial]:
    return [_climb(run, state) for state in states]


def _climb(run: Search, state: Candidate) -> Trial:
    """Move the threshold until none of the nearest is better. One fit a fold serves them all."""
    here = state.values.number("decoding.threshold")
    others = sorted(
        decodings(run, state, [None]),
        key=lambda other: round(abs(other.values.number("decoding.threshold") - here), 9),
    )
    trials = run.evaluate([state, *others[:_NEAREST_THRESHOLDS]])
    best = max(trials, key=lambda trial: trial.score)
    return best if best is trials[0] else _climb(run, best.candidate)
