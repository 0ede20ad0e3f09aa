"""Show the progress of one search or of many, and the best trial of one that is interrupted."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaopt._utils.files import write_bytes
from metaopt._utils.formatting import counted
from metaopt._utils.progress import progress_bar
from metaopt.errors import UserError
from metaopt.report.search_files import BEST, best_file
from metaopt.search import Listener, Result, Trial
from metaopt.search.plan import Plan
from metaopt.search.racing import DROPPED


@dataclass(frozen=True)
class Status:
    trials: int
    note: str


class PostedProgress(Listener):
    """Posts a `Status` after each trial, and the first failure as text."""

    def __init__(self, post: Callable[[Status | str], None], plan: Plan, title: str) -> None:
        self._post, self._plan, self._title, self._failures = post, plan, title, 0
        self._status = Status(0, "")

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        notes = []
        if best is not None:
            metric = self._plan.problem.metric.name
            notes.append(f"best {metric} {best.shown} on {best.scored_on}")
        if trial.error not in (None, DROPPED):
            self._failures += 1
            if self._failures == 1:
                self._post(f"{self._title}: trial {number} failed: {trial.error}")
        if self._failures:
            notes.append(f"{self._failures} failed")
        self._status = Status(number + 1, ", ".join(notes))
        self._post(self._status)

    def began(self, stage: str) -> None:
        self._post(Status(self._status.trials, f"{stage}; {self._status.note}"))


class SearchProgress(PostedProgress):
    """A bar for one search."""

    def __init__(self, plan: Plan, title: str) -> None:
        super().__init__(self._show, plan, title)
        self._bar = progress_bar(title, plan.budget.max_trials, unit=" trials", delay=0, leave=True)

    def _show(self, message: Status | str) -> None:
        if isinstance(message, str):
            self._bar.write(message, sys.stderr)
        else:
            self._bar.set_postfix_str(message.note, refresh=False)
            self._bar.update(message.trials - self._bar.n)

    def began(self, stage: str) -> None:
        self._bar.bar_format = "{desc}: {n} trials [{elapsed}{postfix}]"  # no share is known
        super().began(stage)
        self._bar.refresh()

    def finished(self, result: Result) -> None:
        self._bar.bar_format = None
        self._bar.set_postfix_str(self._status.note, refresh=False)
        self._bar.total = len(result.trials)  # a strategy may finish under its budget
        self._bar.close()

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        self._bar.close()


class StudyProgress:
    """One bar for searches that run at once, below a line for each that has ended."""

    def __init__(self, name: str, metric: str, searches: int) -> None:
        self._name, self._metric, self._searches = name, metric, searches
        self._running: dict[str, Status] = {}
        self._ended = self._trials = 0
        self._bar: Any = None
        self._logged: float | None = None

    @property
    def is_shown(self) -> bool:
        return self._bar is not None

    def show(self) -> None:
        if self._bar is None:
            layout = "{desc}: {n}/{total} searches |{bar:10}| {elapsed}<{remaining}{postfix}"
            options = {"initial": self._ended, "miniters": 0, "smoothing": 0, "bar_format": layout}
            self._bar = progress_bar(self._name, self._searches, delay=0, **options)

    def began(self, title: str) -> None:
        self._running.setdefault(title, Status(0, ""))

    def update(self, title: str, message: Any) -> None:
        if isinstance(message, Status):
            self._running[title] = message
            self.refresh()
        else:
            self._write(message)

    def ended(self, title: str, summary: str, is_earlier: bool = False) -> None:
        self._ended += 1
        self._trials += self._running.pop(title, Status(0, "")).trials
        if self.is_shown or is_earlier:  # otherwise it has had a bar of its own
            note = " (finished earlier)" if is_earlier else ""
            self._write(f"{title}: best {self._metric} {summary}{note}")
        self.refresh()

    def refresh(self) -> None:
        if self._bar is None:
            return
        trials = self._trials + sum(status.trials for status in self._running.values())
        notes = [counted(trials, "trial"), f"{len(self._running)} running"]
        if self._running:
            title, oldest = next(iter(self._running.items()))
            notes.append(f"{title}: {oldest.note}" if oldest.note else title)
        self._bar.set_postfix_str(", ".join(notes), refresh=False)
        self._bar.update(self._ended - self._bar.n)

    def cleared(self) -> AbstractContextManager[Any]:
        """Take the bar off a terminal while something else is printed."""
        is_drawn = self._bar is not None and sys.stderr.isatty()
        return self._bar.external_write_mode(sys.stderr) if is_drawn else nullcontext()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _write(self, line: str) -> None:
        with self.cleared():
            # In a log, the bar's last state has no line end.
            is_after_bar = self._bar is not None and self._logged != self._bar.last_print_t
            self._logged = None if self._bar is None else self._bar.last_print_t
            print("\n" * (is_after_bar and not sys.stderr.isatty()) + line, file=sys.stderr)


@dataclass(frozen=True)
class BestOnStop(Listener):
    """Prints and saves the best trial of a search that is interrupted or fails."""

    title: str
    metric: str
    folder: Path | None

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if best is None:
            return
        message = f"{self.title}: the best so far has {self.metric} {best.shown}"
        message += f" on {best.scored_on}."
        if self.folder is not None:
            with suppress(UserError):  # a full disk may be why it stopped
                write_bytes(self.folder / BEST, best_file(best))
                message += f" Its values are in {self.folder / BEST}"
        print(message, file=sys.stderr)
