"""Small aids for tests that run searches."""

from functools import partial

import metaopt

quietly = partial(metaopt.optimize, tracking=False, progress=False)


class Scripted(metaopt.SearchStrategy):
    """A strategy from a function of the run."""

    def __init__(self, script):
        self._script = script

    def search(self, run):
        return self._script(run)


def leaf_weights(run, weights):
    return [run.start.replace({"learner.min_leaf_weight": weight}) for weight in weights]


def best_of(trials):
    return max(trials, key=lambda trial: trial.score)


def trial_of(problem, values, on="folds", **options):
    def one(run):
        return run.evaluate([run.start.replace(values)], on=getattr(run, on))[0]

    return quietly(problem, Scripted(one), **options).best
