"""Run several strategies in sequence."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, InstanceOf

from metaopt import Search, SearchStrategy, Trial, get_strategy
from strategies.genetic import Genetic
from strategies.mmst_links import MMSTLinks
from strategies.settings import validated


def _as_strategy(step: Any) -> SearchStrategy:
    if not isinstance(step, Mapping):
        return get_strategy(step)
    settings = dict(step)
    if "name" not in settings:
        raise ValueError('a step needs a name, as in {name = "genetic", generations = 10}')
    return get_strategy(settings.pop("name"), **settings)


ChainStep = Annotated[InstanceOf[SearchStrategy], BeforeValidator(_as_strategy)]


@validated
class Chain(SearchStrategy):
    """Run strategies in sequence, each from the best candidate of the one before.

    They share one budget.

    Parameters
    ----------
    steps : sequence, default=(Genetic(), MMSTLinks())
        Each is a strategy, a strategy's name, or a mapping of "name" and settings.

    Examples
    --------
    >>> chain = Chain([{"name": "optuna", "trials": 20}, "threshold"])
    >>> [step.name for step in chain.steps]
    ['optuna', 'threshold']
    """

    steps: Annotated[tuple[ChainStep, ...], Field(min_length=1)] = (Genetic(), MMSTLinks())

    def search(self, run: Search) -> Trial:
        best = self.steps[0].search(run)
        for step in self.steps[1:]:
            best = step.search(run.starting_at(best.candidate))
        return best

    def settings(self) -> dict[str, Any]:
        return {"steps": [{"name": step.name, **step.settings()} for step in self.steps]}
