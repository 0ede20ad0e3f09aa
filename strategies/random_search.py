"""Random search, the baseline for every other search."""

from metaopt import Candidate, Search, Trial
from strategies.settings import Groups, Limit, validated
from strategies.trials import Optimiser, best_trial, evaluate_in_batches


@validated
class RandomSearch(Optimiser):
    """Random search: the starting values, then values drawn at random.

    Parameters
    ----------
    trials : int, optional
        The number of candidates, including the start. A repeated one is evaluated only once. By
        default the budget ends the search, or else 100 do.
    groups : sequence of str, default=("features", "learner", "sampling")
        The groups of dimensions to search: any of "mentions", "features", "learner", "sampling"
        and "decoding".
    """

    trials: Limit = None
    groups: Groups = ("features", "learner", "sampling")

    @property
    def name(self) -> str:
        return "random"

    def search(self, run: Search) -> Trial:
        names = run.space.names(*self.groups)

        def draw() -> Candidate:
            values = {name: run.space[name].sample(run.rng) for name in names}
            return run.start.replace(run.space.with_a_feature(values, run.rng))

        candidates = (draw() if number else run.start for number in run.rounds(self.trials, 100))
        return best_trial(evaluate_in_batches(run, candidates))
