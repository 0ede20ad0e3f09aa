"""A search's progress bar, with the best score so far."""

import sys

from metaopt.progress import progress_bar
from metaopt.search import Listener, Result, Trial
from metaopt.search.plan import Plan
from metaopt.search.racing import DROPPED


class SearchProgress(Listener):
    def __init__(self, plan: Plan, title: str) -> None:
        self._plan, self._title, self._failures = plan, title, 0
        self._bar = progress_bar(title, plan.budget.max_trials, unit=" trials", delay=0, leave=True)

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        notes = []
        if best is not None:
            metric = self._plan.problem.metric.name
            notes.append(f"best {metric} {100 * best.score:.2f} on {best.scored_on}")
        if trial.error not in (None, DROPPED):
            self._failures += 1
            if self._failures == 1:
                self._bar.write(f"{self._title}: trial {number} failed: {trial.error}", sys.stderr)
        if self._failures:
            notes.append(f"{self._failures} failed")
        self._bar.set_postfix_str(", ".join(notes), refresh=False)
        self._bar.update()

    def finished(self, result: Result) -> None:
        self._bar.total = len(result.trials)  # a strategy may end before its budget does
        self._bar.close()

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        self._bar.close()
