"""Maximum Metric Score Training (Zhao and Ng 2010): the beam search of figure 2, and its tuning."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from metaopt import (
    BudgetSpent,
    Candidate,
    Choice,
    Outcome,
    Search,
    Split,
    Step,
    Trial,
    UserError,
)
from strategies.mmst_links import link_steps
from strategies.settings import Count, Positive, validated
from strategies.trials import Optimiser, Published, best_trial

_BEAM_SIZE = 6
_BEAM_SIZES = tuple(range(2, 21, 2))
_DELTAS = tuple(tenths / 10 for tenths in range(1, 21))
_BASELINES = {
    "All pairs": {"sampling.scheme": "all", "decoding.decoder": "closure"},
    "Soon-style": {"sampling.scheme": "soon", "decoding.decoder": "closest-first"},
}


@dataclass(frozen=True)
class FalsePositives:
    """A step that adds `delta` to the weight of each negative row that the decoder links."""

    delta: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], float]:
        return np.flatnonzero(outcome.linked & ~outcome.labels), self.delta


@dataclass(frozen=True)
class FalseNegatives:
    """A step that adds `delta` to the weight of each positive row whose mentions end up apart.

    A missed link between two mentions of one response chain does not lower the score.
    """

    delta: float

    def __call__(self, outcome: Outcome) -> tuple[NDArray[np.intp], float]:
        return np.flatnonzero(outcome.labels & ~outcome.together), self.delta


@validated
class MMST(Optimiser):
    """Maximum Metric Score Training (Zhao and Ng 2010): a beam search over instance weights.

    Each state is a set of weights, and has two children. Where rows are links, they favour the
    pairs that decide each link. Elsewhere one adds `delta` to the weights of the false positives,
    and the other to those of the false negatives. A search ends when every state in the beam has
    been expanded, or after `max_depth` steps. Under a budget, it then goes on with a wider beam.

    Parameters
    ----------
    beam_size : int, default=6
        The number of states kept: M in the paper.
    delta : float, default=1.0
        The weight that one step adds to a misclassified row.
    ranking : {"training", "held-out"}, default="held-out"
        Rank states by their training score, as published, or by the folds or the dev set.
        The training score overfits with a learner that can memorise.
    max_depth : int or None, default=None
        The largest number of steps from the start.
    tune : bool, default=False
        First choose the beam size, at `delta`, and then delta. With ranking="training", each
        setting searches two thirds of the training data and is scored on the other third.
    beam_sizes : sequence of int, default=(2, 4, ..., 20)
        The beam sizes that `tune` tries.
    deltas : sequence of float, default=(0.1, 0.2, ..., 2.0)
        The values of delta that `tune` tries.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
    >>> result = metaopt.optimize(problem, MMST(max_depth=1), tracking=False, progress=False)
    >>> [type(step).__name__ for trial in result.trials for step in trial.candidate.steps]
    ['BestLinks', 'OtherPairs']
    """

    needs: ClassVar[tuple[Literal["weights"]]] = ("weights",)

    beam_size: Count = _BEAM_SIZE
    delta: Positive = 1.0
    ranking: Literal["training", "held-out"] = "held-out"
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
            return self._widening(run, on)

        ranked_on = scored_on = on
        if self.ranking == "training":
            third = run.holdout(1 / 3)
            ranked_on, scored_on = (Split(third.train, third.train, "train"),), (third,)
        best = self._best_state(run, on, *self._tune(run, ranked_on, scored_on))
        # Evaluate the baselines last, so that one cannot win when the budget runs out.
        with suppress(BudgetSpent):
            _record_baselines(run, scored_on)
        return best

    def _widening(self, run: Search, on: Sequence[Split]) -> Trial:
        """Each round has the states of the one before, so it pays only for the further ones."""
        sizes = (self.beam_size * (1 + number) for number in run.rounds(None, 1))
        return best_trial(self._best_state(run, on, size, self.delta) for size in sizes)

    def _best_state(self, run: Search, on: Sequence[Split], beam_size: int, delta: float) -> Trial:
        steps, evaluate = partial(self._steps, run, delta), partial(run.evaluate, on=on)
        return beam_search(run.start, steps, evaluate, beam_size, self.max_depth)

    def _steps(self, run: Search, delta: float, state: Candidate) -> Sequence[Step]:
        if run.facts.has_pairs:
            return link_steps(state, delta)
        return FalsePositives(delta), FalseNegatives(delta)

    def _tune(
        self, run: Search, ranked_on: Sequence[Split], scored_on: Sequence[Split]
    ) -> tuple[int, float]:
        """The best beam size and delta; ties go to the first. Shared states are evaluated once."""

        def score(tuning: str, beam_size: int, delta: float) -> float:
            best = self._best_state(run, ranked_on, beam_size, delta)
            (trial,) = run.evaluate([best.candidate], on=scored_on)
            if not trial.error:
                point = {"beam_size": beam_size, "delta": delta, "score": trial.score}
                run.record("mmst_tuning", tuning=tuning, **point, scored_on=trial.scored_on)
            return trial.score

        beam_size = max(self.beam_sizes, key=lambda size: score("beam_size", size, self.delta))
        delta = max(self.deltas, key=lambda delta: score("delta", beam_size, delta))
        run.record("mmst_tuned", beam_size=beam_size, delta=delta)
        return beam_size, delta


@validated
class MMST2010(Published, MMST):
    """MMST exactly as Zhao and Ng (2010) published it.

    It has the settings of `MMST`, but ranks states by their training score, always reweights false
    positives and false negatives, and starts from all pairs with transitive closure.

    Parameters
    ----------
    ranking : {"training", "held-out"}, default="training"

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
    >>> result = metaopt.optimize(problem, MMST2010(max_depth=1), tracking=False, progress=False)
    >>> [trial.candidate.steps for trial in result.trials], result.best.scored_on
    ([(), (FalsePositives(delta=1.0),), (FalseNegatives(delta=1.0),)], 'train')
    """

    ranking: Literal["training", "held-out"] = "training"

    @property
    def name(self) -> str:
        return "mmst-2010"

    def _widening(self, run: Search, on: Sequence[Split]) -> Trial:
        return self._best_state(run, on, self.beam_size, self.delta)

    def _steps(self, run: Search, delta: float, state: Candidate) -> Sequence[Step]:
        return FalsePositives(delta), FalseNegatives(delta)


@validated
class MMSTLinks(Optimiser):
    """`mmst` with the link steps alone, and a short search.

    Parameters
    ----------
    beam_size : int, default=1
    delta : float, default=1.0
    max_depth : int, default=3
        As for `MMST`.
    decoder : {"best-first", "closest-first"}, optional
        The only decoder to use. By default it is tuned.
    """

    beam_size: Count = 1
    delta: Positive = 1.0
    max_depth: Count = 3
    decoder: Literal["best-first", "closest-first"] | None = None

    @property
    def name(self) -> str:
        return "mmst-links"

    @property
    def defaults(self) -> Mapping[str, Choice]:
        return {"decoding.decoder": Choice([self.decoder])} if self.decoder else {}

    def search(self, run: Search) -> Trial:
        if not run.facts.has_pairs:
            raise UserError("mmst-links needs pairs to link, and a table has none. Use mmst.")
        steps = partial(link_steps, delta=self.delta)
        return beam_search(run.start, steps, run.evaluate, self.beam_size, self.max_depth)


def beam_search(
    start: Candidate,
    steps: Callable[[Candidate], Sequence[Step]],
    evaluate: Callable[[list[Candidate]], list[Trial]],
    size: int,
    max_depth: int | None,
) -> Trial:
    """The best state. A state has one child for each of its `steps`, and the best `size` are kept.

    The search ends when the whole beam has been expanded, or `max_depth` steps from the start.
    """
    beam, depth = evaluate([start]), 0
    expanded: set[Trial] = set()
    while depth != max_depth and (leaves := [s for s in beam if s not in expanded and not s.error]):
        children = {leaf: list(map(leaf.candidate.then, steps(leaf.candidate))) for leaf in leaves}
        trials = iter(evaluate([child for own in children.values() for child in own]))
        child_trials = {leaf: [next(trials) for _ in own] for leaf, own in children.items()}
        expanded.update(leaves)
        # The sort is stable, so a parent wins a tie with its child, and a plateau ends the search.
        states = [each for state in beam for each in (state, *child_trials.get(state, ()))]
        beam, depth = sorted(states, key=lambda state: -state.score)[:size], depth + 1
    return beam[0]


def _record_baselines(run: Search, on: Sequence[Split]) -> None:
    for baseline, values in _BASELINES.items():
        if all(value in run.space.get(name, ()) for name, value in values.items()):
            (trial,) = run.evaluate([Candidate(run.start.values).replace(values)], on=on)
            if not trial.error:
                run.record("mmst_baselines", baseline=baseline, score=trial.score)
