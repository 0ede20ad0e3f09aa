"""Greedy feature selection, as in section 4.1 of Hoste and Daelemans (2005)."""

from typing import ClassVar, Literal

from metaopt import Candidate, Search, Trial
from strategies.settings import validated
from strategies.trials import Optimiser, best_trial


@validated
class Backward(Optimiser):
    """Backward elimination: drop one feature at a time, while that raises the score.

    Each round drops the feature whose removal raises the score most, and adds a row to the
    result's table "selection". It has no settings.
    """

    needs: ClassVar[tuple[Literal["features"]]] = ("features",)

    def search(self, run: Search) -> Trial:
        return _hill_climb(run, run.start, may_add=False)


@validated
class Bidirectional(Optimiser):
    """Hill climbing: drop or add one feature at a time, while that raises the score.

    Each round makes the best such move, and adds a row to the result's table "selection".

    Parameters
    ----------
    from_empty : bool, default=False
        Start from the best single feature, instead of the problem's starting features.
    """

    needs: ClassVar[tuple[Literal["features"]]] = ("features",)

    from_empty: bool = False

    def search(self, run: Search) -> Trial:
        if not self.from_empty:
            return _hill_climb(run, run.start, may_add=True)
        all_off = {name: False for name in run.space.names("features") if False in run.space[name]}
        singles = _neighbours(run, run.start.replace(all_off), may_add=True)
        best_single = best_trial(singles.values() or run.evaluate([run.start]))
        return _hill_climb(run, best_single.candidate, may_add=True)


def _hill_climb(run: Search, start: Candidate, may_add: bool) -> Trial:
    (current,) = run.evaluate([start])
    while trials := _neighbours(run, current.candidate, may_add):
        name = max(trials, key=lambda name: trials[name].score)
        if trials[name].score <= current.score:
            break
        current = trials[name]
        move = "add" if current.candidate.values[name] else "drop"
        run.record("selection", move=move, feature=name.partition(".")[2], score=current.score)
    return current


def _neighbours(run: Search, candidate: Candidate, may_add: bool) -> dict[str, Trial]:
    """Evaluate the candidates that differ in one feature, by its name. One always stays on."""
    used = {name: bool(candidate.values[name]) for name in run.space.names("features")}
    may_drop = sum(used.values()) > 1
    names = [
        name
        for name, is_used in used.items()
        if (may_drop if is_used else may_add) and (not is_used) in run.space[name]
    ]
    # A list of them would be quadratic in size.
    switched = (candidate.replace({name: not used[name]}) for name in names)
    trials = run.evaluate(switched) if names else []
    return dict(zip(names, trials, strict=True))
