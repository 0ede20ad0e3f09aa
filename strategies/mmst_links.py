"""The weight steps of MMST for links, which reweight the pairs that decide each anaphor's link."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metaopt import Candidate, Outcome, Step, UserError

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


def link_steps(state: Candidate, delta: float) -> list[Step]:
    def reduction(*step_types: type) -> float:
        """What to subtract from a pair that the earlier steps of these types have reduced."""
        earlier = sum(isinstance(step, step_types) for step in state.steps)
        return (1 - _KEPT_SHARE) * _KEPT_SHARE**earlier

    right, wrong = reduction(BestLinks, OtherPairs), reduction(OtherPairs)
    return [BestLinks(delta, right), OtherPairs(right, wrong)]
