"""What the strategies share: their defaults, and building, evaluating and picking candidates."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from metaopt import Candidate, Search, SearchStrategy, Space, Trial, Value

# Large enough to keep workers busy. Racing compares a candidate with earlier batches only.
_BATCH_SIZE = 32


# The decoding and training rows of both papers, and of Soon et al. but for their own changes.
AS_PUBLISHED: Mapping[str, Value] = {
    "sampling.scheme": "all",
    "sampling.negatives": 0.5,
    "decoding.decoder": "closure",
    "decoding.threshold": 0.5,
}


class Optimiser(SearchStrategy):
    """A search whose trials tune their decoding, and which leaves the start only on evidence."""

    @property
    def default_tune_decoding(self) -> bool:
        return "decoding" not in (getattr(self, "groups", None) or ())  # or it searches that

    @property
    def needs_evidence(self) -> bool:
        return True


class Published(SearchStrategy):
    """A method exactly as its paper has it. As the first base class, it overrules `Optimiser`."""

    @property
    def default_tune_decoding(self) -> bool:
        return False

    @property
    def needs_evidence(self) -> bool:
        return False

    @property
    def defaults(self) -> Mapping[str, Value]:
        return {"folds": 3, "mentions.threshold": None, **AS_PUBLISHED}


def best_trial(trials: Iterable[Trial]) -> Trial:
    """The trial with the highest score. Ties go by any further objectives, then to the first."""
    return max(trials, key=lambda trial: trial.fitness)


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


def counts_features(run: Search) -> bool:
    """Whether the number of features is an objective."""
    return "features" in run.objectives[1:]


def features_of_any_number(run: Search) -> dict[str, Value]:
    """Draw the number of features on a log scale, and then the features.

    Independent draws would always keep about half of them, and so find only the front's middle.
    """
    names = [name for name in run.space.names("features") if len(run.space[name].extremes()) > 1]
    size = int((len(names) + 1) ** run.rng.random())
    ranks = run.rng.permutation(len(names))
    return {name: bool(rank < size) for name, rank in zip(names, ranks, strict=True)}
