"""Two methods for imbalanced classes, from section 4.3 of Hoste and Daelemans (2005)."""

from typing import ClassVar, Literal

from metaopt import Search, Trial, UserError
from strategies.settings import validated
from strategies.trials import Optimiser, best_trial


@validated
class Downsample(Optimiser):
    """Downsample negative training rows in steps of 10%, until the classes are balanced.

    The rows that are scored keep their class distribution. The result's table "downsampling"
    has the score at each step.

    Parameters
    ----------
    scheme : {"random", "true-negatives"}, default="random"
        Which negatives may be dropped: any, or only those that a first model classifies
        correctly without having trained on them.
    """

    needs: ClassVar[tuple[Literal["sampling", "weights"], ...]] = ("sampling", "weights")

    scheme: Literal["random", "true-negatives"] = "random"

    def search(self, run: Search) -> Trial:
        if "sampling.scheme" not in run.space:
            raise UserError(
                "downsample needs two classes, and this table has more. Name one of them with "
                'positive = "...", or use mmst.'
            )
        steps = [tenths / 10 for tenths in range(9, 0, -1) if tenths / 10 > run.balance]
        shares = [*steps, run.balance] if run.balance < 1 else []
        samplings = [{"sampling.scheme": self.scheme, "sampling.negatives": s} for s in shares]
        all_rows = run.start.replace({"sampling.scheme": "all"})
        trials = run.evaluate([all_rows, *map(run.start.replace, samplings)])
        _record_curve(run, "downsampling", "negatives", [1.0, *shares], trials)
        return best_trial(trials)


@validated
class LossRatio(Optimiser):
    """Lower RIPPER's loss ratio from 1 to 0.05, which trades precision for recall.

    The loss ratio is the cost of a false positive divided by that of a false negative. The
    result's table "loss_ratio" has the score at each ratio. It has no settings.
    """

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
        _record_curve(run, "loss_ratio", "loss_ratio", ratios, trials)
        return best_trial(trials)


def _record_curve(
    run: Search, table: str, setting: str, values: list[float], trials: list[Trial]
) -> None:
    for value, trial in zip(values, trials, strict=True):
        if not trial.error:
            run.record(table, **{setting: value, "score": trial.score, **run.details(trial)})
