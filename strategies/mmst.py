"""Maximum Metric Score Training: figure 2 of Zhao and Ng (2010), and their way to tune it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from metaopt import BudgetSpent, Candidate, Outcome, Search, SearchStrategy, Split, Trial
from strategies.beam import beam_search
from strategies.settings import Count, Positive, checked

_BEAM_SIZE = 6
_BEAM_SIZES = tuple(range(2, 21, 2))
_DELTAS = tuple(tenths / 10 for tenths in range(1, 21))
_BASELINES = {
    "All pairs": {"sampling.scheme": "all", "decoding.decoder": "closure"},
    "Soon-style": {"sampling.scheme": "soon", "decoding.decoder": "closest-first"},
}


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
    to those of its false negatives. The search ends when the whole beam has been expanded, or
    after `max_depth` steps. With `ranking="held-out"` the folds or the dev set rank the states.

    `tune` first chooses among `beam_sizes`, at `delta`, and then among `deltas`.
    """

    beam_size: Count = _BEAM_SIZE
    delta: Positive = 1.0
    ranking: Literal["training", "held-out"] = "training"
    max_depth: Count | None = None
    tune: bool = False
    beam_sizes: Annotated[tuple[Count, ...], Field(min_length=1)] = _BEAM_SIZES
    deltas: Annotated[tuple[Positive, ...], Field(min_length=1)] = _DELTAS

    def __post_init__(self) -> None:
        if self.tune and self.beam_size != _BEAM_SIZE:
            raise ValueError("tune chooses the beam size. Remove beam_size, or give beam_sizes.")
        if not self.tune and (self.beam_sizes, self.deltas) != (_BEAM_SIZES, _DELTAS):
            raise ValueError("beam_sizes and deltas are the values to tune. Add tune = true.")

    def search(self, run: Search) -> Trial:
        on = run.training if self.ranking == "training" else run.folds
        if not self.tune:
            return self._winner(run, on, self.beam_size, self.delta)

        ranked_on = judged_on = on
        if self.ranking == "training":
            third = run.holdout(1 / 3)
            ranked_on, judged_on = (Split(third.train, third.train, "train"),), (third,)
        best = self._winner(run, on, *self._tuned(run, ranked_on, judged_on))
        # Last, or a spent budget could make a baseline the result.
        with suppress(BudgetSpent):
            _record_baselines(run, judged_on)
        return best

    def _winner(self, run: Search, on: Sequence[Split], beam_size: int, delta: float) -> Trial:
        steps = FalsePositives(delta), FalseNegatives(delta)
        evaluate = partial(run.evaluate, on=on)
        return beam_search(run.start, lambda _: steps, evaluate, beam_size, self.max_depth)

    def _tuned(
        self, run: Search, ranked_on: Sequence[Split], judged_on: Sequence[Split]
    ) -> tuple[int, float]:
        """Of equals, the first. Beams of different sizes share states, and a repeat is free."""

        def score(tuning: str, beam_size: int, delta: float) -> float:
            winner = self._winner(run, ranked_on, beam_size, delta)
            (trial,) = run.evaluate([winner.candidate], on=judged_on)
            if not trial.error:
                point = {"beam_size": beam_size, "delta": delta, "score": trial.score}
                run.record("mmst_tuning", tuning=tuning, **point, scored_on=trial.scored_on)
            return trial.score

        beam_size = max(self.beam_sizes, key=lambda size: score("beam_size", size, self.delta))
        delta = max(self.deltas, key=lambda delta: score("delta", beam_size, delta))
        run.record("mmst_tuned", beam_size=beam_size, delta=delta)
        return beam_size, delta


def _record_baselines(run: Search, on: Sequence[Split]) -> None:
    for baseline, style in _BASELINES.items():
        if all(value in run.space.get(name, ()) for name, value in style.items()):
            (trial,) = run.evaluate([Candidate(run.start.values).replace(style)], on=on)
            if not trial.error:
                run.record("mmst_baselines", baseline=baseline, score=trial.score)
