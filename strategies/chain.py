"""Strategies in sequence."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, InstanceOf

from metaopt import Search, SearchStrategy, Trial, get_strategy
from strategies.genetic import Genetic
from strategies.mmst_links import MMSTLinks
from strategies.settings import checked


def _as_strategy(step: Any) -> SearchStrategy:
    if not isinstance(step, Mapping):
        return get_strategy(step)
    settings = dict(step)
    if "name" not in settings:
        raise ValueError('a step needs a name, as in {name = "genetic", generations = 10}')
    return get_strategy(settings.pop("name"), **settings)


Link = Annotated[InstanceOf[SearchStrategy], BeforeValidator(_as_strategy)]


@checked
class Chain(SearchStrategy):
    """Each strategy starts from the winner of the one before, all under one budget.

    A step is a strategy, its name, or a table of its name and settings.
    """

    steps: Annotated[tuple[Link, ...], Field(min_length=1)] = (Genetic(), MMSTLinks())

    def search(self, run: Search) -> Trial:
        best = self.steps[0].search(run)
        for step in self.steps[1:]:
            best = step.search(run.starting_at(best.candidate))
        return best

    def settings(self) -> dict[str, Any]:
        return {"steps": [{"name": step.name, **step.settings()} for step in self.steps]}
