"""Greedy feature selection, as in section 4.1 of Hoste and Daelemans (2005)."""

from metaopt import Candidate, Search, SearchStrategy, Trial
from strategies.settings import checked


@checked
class Backward(SearchStrategy):
    """Backward elimination: drop the feature whose loss gains most, until none gains."""

    def search(self, run: Search) -> Trial:
        return _climb(run, run.start, may_add=False)


@checked
class Bidirectional(SearchStrategy):
    """Hill-climbing: drop or add the one feature that gains most, until none gains.

    It sets out from the starting features or, with `from_empty`, from the best single one.
    """

    from_empty: bool = False

    def search(self, run: Search) -> Trial:
        if not self.from_empty:
            return _climb(run, run.start, may_add=True)
        none = {name: False for name in run.space.names("features") if False in run.space[name]}
        singles = _neighbours(run, run.start.replace(none), may_add=True)
        trials = run.evaluate(list(singles.values()) or [run.start])
        return _climb(run, max(trials, key=lambda trial: trial.score).candidate, may_add=True)


def _climb(run: Search, start: Candidate, may_add: bool) -> Trial:
    (current,) = run.evaluate([start])
    while moves := _neighbours(run, current.candidate, may_add):
        trials = dict(zip(moves, run.evaluate(list(moves.values())), strict=True))
        name = max(trials, key=lambda name: trials[name].score)
        if trials[name].score <= current.score:
            break
        current = trials[name]
        move = "add" if current.candidate.values[name] else "drop"
        run.record("selection", move=move, feature=name.partition(".")[2], score=current.score)
    return current


def _neighbours(run: Search, candidate: Candidate, may_add: bool) -> dict[str, Candidate]:
    """By the feature that is switched. The last feature is never dropped."""
    used = {name: bool(candidate.values[name]) for name in run.space.names("features")}
    may_drop = sum(used.values()) > 1
    return {
        name: candidate.replace({name: not is_used})
        for name, is_used in used.items()
        if (may_drop if is_used else may_add) and (not is_used) in run.space[name]
    }
