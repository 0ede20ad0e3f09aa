"""Two answers to skewed classes, from section 4.3 of Hoste and Daelemans (2005)."""

from typing import Literal

from metaopt import Search, SearchStrategy, Trial, UserError
from strategies.settings import checked


@checked
class Downsample(SearchStrategy):
    """Drop negative training rows in slices of 10%, down to as many as there are positives.

    They go at random, or only from the true negatives: those that a first model gets right out
    of sample. The rows that are scored keep their class distribution.
    """

    scheme: Literal["random", "true-negatives"] = "random"

    def search(self, run: Search) -> Trial:
        if "sampling.scheme" not in run.space:
            raise UserError(
                "downsample needs two classes, and this table has more. Name one of them with "
                'positive = "...", or use mmst.'
            )
        slices = [tenths / 10 for tenths in range(9, 0, -1) if tenths / 10 > run.balance]
        shares = [*slices, run.balance] if run.balance < 1 else []
        thinned = [{"sampling.scheme": self.scheme, "sampling.negatives": s} for s in shares]
        everything = run.start.replace({"sampling.scheme": "all"})
        trials = run.evaluate([everything, *map(run.start.replace, thinned)])
        return _recorded(run, "downsampling", "negatives", [1.0, *shares], trials)


@checked
class LossRatio(SearchStrategy):
    """Lower RIPPER's loss ratio from 1 to 0.05, which trades precision for recall."""

    @property
    def name(self) -> str:
        return "loss-ratio"

    def search(self, run: Search) -> Trial:
        if "learner.loss_ratio" not in run.space:
            raise UserError(
                "loss-ratio needs a learner with a loss_ratio, such as ripper. In an experiment "
                'with other learners too, give the strategy learners = ["ripper"].'
            )
        ratios = [percent / 100 for percent in (*range(100, 0, -10), *range(9, 4, -1))]
        trials = run.evaluate([run.start.replace({"learner.loss_ratio": r}) for r in ratios])
        return _recorded(run, "loss_ratio", "loss_ratio", ratios, trials)


def _recorded(
    run: Search, table: str, setting: str, values: list[float], trials: list[Trial]
) -> Trial:
    for value, trial in zip(values, trials, strict=True):
        if not trial.error:
            run.record(table, **{setting: value, "score": trial.score, **run.details(trial)})
    return max(trials, key=lambda trial: trial.score)
