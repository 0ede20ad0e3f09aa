"""Evaluate many candidates, and pick the best trial."""

from collections.abc import Iterable, Iterator
from itertools import islice

from metaopt import Candidate, Search, Trial

# Large enough to keep workers busy. Racing compares a candidate with earlier batches only.
_BATCH_SIZE = 32


def best_trial(trials: Iterable[Trial]) -> Trial:
    """The trial with the highest score. Ties go to the first."""
    return max(trials, key=lambda trial: trial.score)


def evaluate_in_batches(run: Search, candidates: Iterable[Candidate]) -> Iterator[Trial]:
    """Read the candidates lazily, since there may be far more than the budget allows."""
    remaining = iter(candidates)
    while batch := list(islice(remaining, _BATCH_SIZE)):
        yield from run.evaluate(batch)
