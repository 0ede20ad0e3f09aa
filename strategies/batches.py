"""Evaluating candidates that do not depend on one another."""

from collections.abc import Iterable
from itertools import islice

from metaopt import Candidate, Search, Trial

_SIZE = 32  # enough to keep workers busy; racing learns from one batch to the next


def best_of(run: Search, candidates: Iterable[Candidate]) -> Trial:
    """The first of the best. The candidates may be far more than the budget allows."""
    waiting, trials = iter(candidates), []
    while batch := list(islice(waiting, _SIZE)):
        trials += run.evaluate(batch)
    return max(trials, key=lambda trial: trial.score)
