"""Which of a winner's scores flatter it: those on data that helped to choose it."""

from collections import Counter
from collections.abc import Sequence

from metaopt.search.trial import Trial
from metaopt.tasks import Task


def optimistic_kinds(trials: Sequence[Trial], task: Task) -> set[str]:
    """Each kind of score on which trials were compared, and validation on the same data.

    So a choice by the training score or a holdout spoils the folds, but not a dev set.
    """
    tries = Counter(trial.scored_on for trial in trials)
    kinds = {kind for kind, count in tries.items() if count > 1}
    splits = {s.digest: s for trial in trials if trial.scored_on in kinds for s in trial.on}
    seen = {unit for split in splits.values() for unit in split.test}
    if not seen.isdisjoint(task.training):
        kinds |= {"folds", "holdout"}
    if not seen.isdisjoint(task.dev):
        kinds.add("dev")
    return kinds
