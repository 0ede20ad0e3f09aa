"""Run a strategy on a function of the values, with no learner behind it."""

from types import SimpleNamespace

import numpy as np

from metaopt import Candidate, Trial
from metaopt.metrics import Scale


def batches_of(strategy, space, score, seed=0, objectives=("score",)):
    """The active values that the strategy asks for, batch by batch, repeats included."""
    batches = []
    scales = tuple(Scale(sign=-1 if name == "features" else 1) for name in objectives)

    def trial(values):
        scores = score(values) if len(objectives) > 1 else {"score": score(values)}
        return Trial(
            Candidate(values), (), scores["score"], np.empty(0), scores=scores, scales=scales
        )

    def evaluate(candidates):
        batches.append([space.complete(candidate.values) for candidate in candidates])
        return [trial(values) for values in batches[-1]]

    start, rng = Candidate(space.complete({})), np.random.default_rng(seed)
    run = SimpleNamespace(space=space, start=start, rng=rng, evaluate=evaluate)
    run.facts = SimpleNamespace(learner="none", has_pairs=False, classes=2, rows=100)
    run.record = lambda table, **row: None
    run.objectives, run.rounds, run.history = (
        objectives,
        lambda *limits: iter(range(next(filter(None, limits)))),
        (),
    )
    strategy.search(run)
    return batches
