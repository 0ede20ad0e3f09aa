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
from strategies.batches import best_of
from strategies.settings import Groups, checked


@checked
class Grid(SearchStrategy):
    """Every combination of the active dimensions in some `groups` of the space, once.

    A range gives `points` values, spread along its scale, and its starting value.
    """

    groups: Groups = ("learner",)
    points: Annotated[int, Field(ge=2)] = 4

    def search(self, run: Search) -> Trial:
        return best_of(run, self._points(run, run.start, run.space.names(*self.groups)))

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
                return [type(value)(float(f"{value:.10g}")) for value in values]  # no float dust
        raise TypeError(f"grid cannot search a {type(dimension).__name__}")
