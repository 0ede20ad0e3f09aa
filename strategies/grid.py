"""Exhaustive search, as in section 4.2 of Hoste and Daelemans (2005)."""

from collections import ChainMap
from collections.abc import Iterator
from typing import Annotated, ClassVar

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
from strategies.trials import best_trial, evaluate_in_batches, is_active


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

    is_exhaustive: ClassVar[bool] = True

    groups: Groups = ("learner",)
    points: Annotated[int, Field(ge=2)] = 4

    def search(self, run: Search) -> Trial:
        candidates = self._points(run, run.space.names(*self.groups))
        return best_trial(evaluate_in_batches(run, candidates))

    def _points(self, run: Search, names: list[str]) -> Iterator[Candidate]:
        """Depth first, with the last name changing fastest. Recursion would limit the names."""
        space, start = run.space, run.start.values
        values = ChainMap[str, Value]({}, dict(start))
        untried: list[list[Value]] = []  # for each of the names that have been reached
        while True:
            for name in names[len(untried) :]:
                untried.append([])
                if is_active(space, name, values):
                    own = [start.get(name, space[name].default), *self._values(space[name])]
                    values[name], *untried[-1] = dict.fromkeys(own)
            features = space.complete(values).group("features")
            if not features or any(features.values()):
                yield run.start.replace(values)
            while untried and not untried[-1]:
                untried.pop()
                values.pop(names[len(untried)], None)
            if not untried:
                return
            values[names[len(untried) - 1]] = untried[-1].pop(0)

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
