"""The strategy to pick when in doubt: a portfolio, then a local search, and a blend."""

from collections.abc import Iterator, Mapping
from itertools import chain, cycle, islice
from typing import Any, ClassVar, Literal

from metaopt import Candidate, Integer, Real, Search, SearchStrategy, Trial, Value
from strategies import portfolios
from strategies.settings import Limit, validated
from strategies.trials import best_trial

_TRIALS_WITHOUT_BUDGET = {"small": 30, "large": 10}
_MIN_OPENING = 10  # candidates before the local search; random ones follow a shorter portfolio
_BATCH_SIZE = 4
_DROPPED_FEATURES = 0.2
_STEP = 0.2  # the standard deviation of a mutation, as a share of the range
_AMPLE_TRIALS = 8


@validated
class Auto(SearchStrategy):
    """Try what did well on other data, search around the best of it, and blend the results.

    Every trial tunes its own decoding. With `learner="auto"`, the learner is searched too.

    Parameters
    ----------
    trials : int, optional
        The number of candidates. By default the budget ends the search, or else 30 trials do, or
        10 on large data.
    portfolio : sequence of mappings, optional
        The values of the candidates to try first, named as for `learner="auto"`. By default, the
        built-in portfolio for the kind and the size of the task.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]))
    >>> result = metaopt.optimize(problem, Auto(trials=4), tracking=False, progress=False)
    >>> round(sum(weight for _, weight in result.members), 9)
    1.0
    """

    default_select: ClassVar[Literal["blend"]] = "blend"
    default_tune_decoding: ClassVar[bool] = True

    trials: Limit = None
    portfolio: tuple[dict[str, Any], ...] | None = None

    def search(self, run: Search) -> Trial:
        rounds = run.rounds(self.trials, _TRIALS_WITHOUT_BUDGET[portfolios.size(run)])

        def take(candidates: Iterator[Candidate], count: int) -> list[Candidate]:
            return [next(candidates) for _ in islice(rounds, count)]

        known = portfolios.candidates(run, self.portfolio)
        known += portfolios.other_learners(run, known)
        opening = take(_opening(run, known), max(len(known), _MIN_OPENING))
        trials = [*run.history, *_evaluate_opening(run, opening)]
        while batch := take(_neighbours(run, trials), _BATCH_SIZE):
            trials += run.evaluate(batch, racing=True)
        return best_trial(trials)


def _opening(run: Search, known: list[Candidate]) -> Iterator[Candidate]:
    """The portfolio, and then random candidates. Their variety matters more than their scores."""
    yield from known
    for base in cycle([run.start, known[0]]):  # they differ in their sampling
        values = {name: run.space[name].sample(run.rng) for name in run.space.names("learner")}
        yield _with_random_features(run, base.replace(values))


def _evaluate_opening(run: Search, candidates: list[Candidate]) -> list[Trial]:
    if "mentions.threshold" not in run.space:
        return run.evaluate(candidates)
    tried = run.evaluate(candidates[:1])
    if run.has_time_for(_AMPLE_TRIALS * tried[0].seconds):
        tried += run.evaluate(_other_mention_thresholds(run, candidates[0]))
    chosen = best_trial(tried).candidate.values["mentions.threshold"]  # a blend has only one
    return run.evaluate(each.replace({"mentions.threshold": chosen}) for each in candidates)


def _other_mention_thresholds(run: Search, candidate: Candidate) -> list[Candidate]:
    start = candidate.values.number("mentions.threshold")
    allowed = (t for t in (start / 1.5, start * 1.5) if t in run.space["mentions.threshold"])
    return [candidate.replace({"mentions.threshold": each}) for each in allowed]


def _neighbours(run: Search, trials: list[Trial]) -> Iterator[Candidate]:
    """Mutate the best trials. Each learner's best is among them, so that the blend stays varied."""
    ranked = sorted(trials, key=lambda trial: -trial.score)
    leaders = {trial.candidate.values.get("learner.name"): trial for trial in reversed(ranked)}
    parents = list(chain(ranked[:4], (each for each in leaders.values() if not each.error)))
    mentions = {name: ranked[0].candidate.values[name] for name in run.space.names("mentions")}
    while True:
        parent = parents[run.rng.integers(len(parents))].candidate
        child = parent.replace(_mutated(run, parent.values) | mentions)
        yield _with_random_features(run, child) if run.rng.random() < 0.5 else child


def _mutated(run: Search, values: Mapping[str, Value]) -> dict[str, Value]:
    changed: dict[str, Value] = {}
    fixed = ("learner.name", "sampling.scheme")
    for name in run.space.names("learner", "sampling"):
        if name in values and name not in fixed and run.rng.random() < 0.5:
            dimension, value = run.space[name], values[name]
            if isinstance(dimension, Integer | Real) and isinstance(value, int | float):
                changed[name] = dimension.at(run.rng.normal(dimension.position(value), _STEP))
            else:
                changed[name] = dimension.sample(run.rng)
    return changed


def _with_random_features(run: Search, candidate: Candidate) -> Candidate:
    """Use the starting features, less a random few."""
    values = {
        name: run.start.values[name] and (False not in run.space[name] or draw > _DROPPED_FEATURES)
        for name in run.space.names("features")
        for draw in [run.rng.random()]
    }
    return candidate.replace(run.space.with_a_feature(values, run.rng))
