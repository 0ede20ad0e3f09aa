"""Show a search's progress, and its best trial if it is interrupted."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt._utils.formatting import percent
from metaopt._utils.progress import progress_bar
from metaopt.errors import UserError
from metaopt.report.search_files import BEST, best_file
from metaopt.search import Listener, Result, Trial
from metaopt.search.batch import DROPPED
from metaopt.search.plan import Plan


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
        self._bar.total = len(result.trials)  # a strategy may finish under its budget
        self._bar.close()

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        self._bar.close()


@dataclass(frozen=True)
class BestOnStop(Listener):
    """Prints and saves the best trial of a search that is interrupted or fails."""

    title: str
    metric: str
    folder: Path | None

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if best is None:
            return
        message = f"{self.title}: the best so far has {self.metric} {percent(best.score)}"
        message += f" on {best.scored_on}."
        if self.folder is not None:
            with suppress(UserError):  # a full disk may be why it stopped
                write_bytes(self.folder / BEST, best_file(best))
                message += f" Its values are in {self.folder / BEST}"
        print(message, file=sys.stderr)
