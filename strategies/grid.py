"""Exhaustive search, as in section 4.2 of Hoste and Daelemans (2005)."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from metaopt import (
    Candidate,
    Choice,
    Dimension,
    Integer,
    Real,
    Search,
    SearchStrategy,
    Trial,
    Value,
)
from strategies.settings import Groups, validated
from strategies.trials import best_trial, evaluate_in_batches


@validated
class Grid(SearchStrategy):
    """Grid search: every combination of values, by default of the learner's parameters.

    A conditional dimension is varied only where it is active, and a candidate without any
    feature is skipped.

    Parameters
    ----------
    groups : sequence of str, default=("learner",)
        The groups of dimensions to search: any of "mentions", "features", "learner", "sampling"
        and "decoding".
    points : int, default=4
        How many values to take from a numeric range, evenly spaced on its scale. Its starting
        value is tried as well.
    """

    groups: Groups = ("learner",)
    points: Annotated[int, Field(ge=2)] = 4

    def search(self, run: Search) -> Trial:
        candidates = self._points(run, run.start, run.space.names(*self.groups))
        return best_trial(evaluate_in_batches(run, candidates))

    def _points(self, run: Search, candidate: Candidate, names: list[str]) -> Iterator[Candidate]:
        active = run.space.complete(candidate.values)
        if not names:
            features = active.group("features")
            if not features or any(features.values()):
                yield candidate
        elif names[0] not in active:
            yield from self._points(run, candidate, names[1:])
        else:
            name = names[0]
            for value in dict.fromkeys([active[name], *self._values(run.space[name])]):
                yield from self._points(run, candidate.replace({name: value}), names[1:])

    def _values(self, dimension: Dimension) -> list[Value]:
        match dimension:
            case Choice(options=options):
                return list(options)
            case Integer(low=low, high=high) if high - low < self.points:
                return list(range(int(low), int(high) + 1))
            case Integer() | Real():
                values = (dimension.at(i / (self.points - 1)) for i in range(self.points))
                # Round, so that 0.30000000000000004 becomes 0.3.
                return [type(value)(float(f"{value:.10g}")) for value in values]
        raise TypeError(f"grid cannot search a {type(dimension).__name__}")
