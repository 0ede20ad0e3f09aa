"""Maximum Metric Score Training: figure 2 of Zhao and Ng (2010)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metaopt import Outcome, Search, SearchStrategy, Trial
from strategies.settings import Count, Positive, checked


@dataclass(frozen=True)
class FalsePositives:
    delta: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], float]:
        return np.flatnonzero(outcome.linked & ~outcome.labels), self.delta


@dataclass(frozen=True)
class FalseNegatives:
    """Only those across response chains: a missed link inside a chain costs nothing."""

    delta: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], float]:
        return np.flatnonzero(outcome.labels & ~outcome.together), self.delta


@checked
class MMST(SearchStrategy):
    """A beam search over instance weights, ranked by the score on the training data.

    Each state has two children: one adds `delta` to the weights of its false positives, the other
    to those of its false negatives. The search ends when the whole beam has been expanded.
    """

    beam_size: Count = 6
    delta: Positive = 1.0

    def search(self, run: Search) -> Trial:
        steps = FalsePositives(self.delta), FalseNegatives(self.delta)
        beam = run.evaluate([run.start], on=run.training)
        expanded: set[Trial] = set()
        while leaves := [state for state in beam if state not in expanded and not state.error]:
            children = [leaf.candidate.then(step) for leaf in leaves for step in steps]
            trials = run.evaluate(children, on=run.training)
            born = {leaf: trials[2 * i : 2 * i + 2] for i, leaf in enumerate(leaves)}
            expanded.update(leaves)
            # A parent stays ahead of a child that only equals it, so a plateau ends the search.
            states = [each for state in beam for each in (state, *born.get(state, ()))]
            beam = sorted(states, key=lambda state: -state.score)[: self.beam_size]
        return beam[0]
