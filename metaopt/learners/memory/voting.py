"""From the neighbours at each distance to votes, and from votes to a class."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.memory.search import EPSILON, Neighbours
from metaopt.learners.memory.store import Floats

LEAD = 1 + 1e-6  # of a winner over the classes that tie with it; large enough for float32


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


def count_votes(neighbours: Neighbours, voting: str, decay: float) -> Floats:
    worth = VOTINGS[voting](neighbours.distances, decay)
    return np.asarray((worth[:, :, None] * neighbours.counts).sum(axis=1))


def elect(
    votes: Floats, frequencies: Floats, appearance: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's winner, and whether it tied.

    Classes stand in their order of `appearance` in training. One takes the lead with more votes,
    or with as many and a higher frequency.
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
    shares[won] = np.maximum(shares[won], runner_up * LEAD)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
