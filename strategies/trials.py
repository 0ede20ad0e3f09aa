"""Build and evaluate many candidates, and pick the best trial."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from metaopt import Candidate, Search, Space, Trial, Value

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


def is_active(space: Space, name: str, values: Mapping[str, Value]) -> bool:
    """Whether `space.complete(values)` has `name`, without a pass over all dimensions."""
    conditions = space[name].when.items()
    return all(
        is_active(space, other, values) and values.get(other, space[other].default) in allowed
        for other, allowed in conditions
    )
