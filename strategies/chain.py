"""Run several strategies in sequence."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, InstanceOf

from metaopt import Dimension, Search, SearchStrategy, Trial, Value, get_strategy
from strategies.genetic import Genetic
from strategies.mmst import MMST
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

    They share one budget, which only the last one uses up.

    Parameters
    ----------
    steps : sequence, default=(Genetic(), MMST())
        Each is a strategy, a strategy's name, or a mapping of "name" and settings.

    Examples
    --------
    >>> chain = Chain([{"name": "optuna", "trials": 20}, "threshold"])
    >>> [step.name for step in chain.steps]
    ['optuna', 'threshold']
    """

    steps: Annotated[tuple[ChainStep, ...], Field(min_length=1)] = (Genetic(), MMST())

    def search(self, run: Search) -> Trial:
        for step in self.steps[:-1]:
            run = run.starting_at(run.delegate(step, leaves_budget=True).candidate)
        return run.delegate(self.steps[-1])

    @property
    def default_tune_decoding(self) -> bool:
        return self.steps[-1].default_tune_decoding

    @property
    def defaults(self) -> Mapping[str, Value | Dimension]:
        return self.steps[0].defaults

    @property
    def needs_evidence(self) -> bool:
        return all(step.needs_evidence for step in self.steps)

    @property
    def needs(self) -> tuple[Any, ...]:
        return tuple(need for step in self.steps for need in step.needs)

    def settings(self) -> dict[str, Any]:
        return {"steps": [{"name": step.name, **step.settings()} for step in self.steps]}
