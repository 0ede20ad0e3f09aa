"""The control for any search."""

from metaopt import Candidate, Search, SearchStrategy, Trial
from strategies.batches import best_of
from strategies.settings import Count, Groups, checked


@checked
class RandomSearch(SearchStrategy):
    """The starting point, and then uniformly random values in some `groups` of the space."""

    trials: Count = 100
    groups: Groups = ("features", "learner", "sampling")

    @property
    def name(self) -> str:
        return "random"

    def search(self, run: Search) -> Trial:
        names = run.space.names(*self.groups)

        def draw() -> Candidate:
            values = {name: run.space[name].sample(run.rng) for name in names}
            return run.start.replace(run.space.with_a_feature(values, run.rng))

        return best_of(run, (draw() if number else run.start for number in range(self.trials)))
