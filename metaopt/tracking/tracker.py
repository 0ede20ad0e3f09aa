"""Record a search's events as they happen, for MLflow. No failure here reaches the search."""

import os
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from metaopt._utils.digests import digest
from metaopt._utils.files import write_bytes, write_text
from metaopt.errors import notify
from metaopt.report.search_files import TRIALS, SearchFiles, trials_file
from metaopt.search import Listener, Result, Split, Trial
from metaopt.search.plan import Plan
from metaopt.search.strategy import ChildRuns
from metaopt.tracking import records
from metaopt.tracking.models import holds_rows, write_model
from metaopt.tracking.records import Destination
from metaopt.tracking.sender import Sender
from metaopt.tracking.store import Store, tracking_uri

_SEND_ROWS = "METAOPT_SEND_ROWS"


class Tracker(Listener):
    def __init__(
        self,
        plan: Plan,
        destination: Destination,
        name: str,
        folder: Path | None,
        files: SearchFiles,
        child_runs: ChildRuns | None = None,
    ) -> None:
        self._problem, self._files = plan.problem, files
        self._child_runs = child_runs or plan.strategy.child_runs
        self._trials: list[Trial] = []
        self._starts: dict[tuple[Split, ...], Trial] = {}
        self._without_run: dict[Trial, tuple[int, float]] = {}  # each one's number and end
        key = digest(folder_id(folder), plan.identity)
        self._run = records.search_run(plan, key, name, self._child_runs)
        self._search = records.SearchRecord(destination, self._run)
        self._store = Store(tracking_uri())
        self._sender = Sender(self._store, self._search)

    @property
    def run_id(self) -> str | None:
        return self._sender.run_id

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        self._trials.append(trial)
        if best is not None:
            self._starts.setdefault(trial.on, best)
        self._search.curves += records.curve_points(number, trial, best, now := time.time())
        if self._child_runs != "best" or number == 0 or trial is best:
            self._add_child(number, trial, now)
        else:
            self._without_run[trial] = number, now

    def finished(self, result: Result) -> None:
        reviewed = records.reviewed(result)
        for trial, (number, ended) in self._without_run.items():
            if trial in reviewed:
                self._add_child(number, trial, ended)
        with ExitStack() as stack:
            artifacts = self._written(stack, partial(self._write_result, result))
            records.add_result(self._run, result)
            self._end("FINISHED", artifacts)

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if self._run.ended is not None:  # while it waited for MLflow
            return
        if best is not None:
            records.add_best(self._run, best)
        if isinstance(cause, Exception):
            self._run.tags["error"] = str(cause)[:4000]
        with ExitStack() as stack:
            artifacts = self._written(stack, self._write_trials) if self._without_run else None
            self._end("FAILED" if isinstance(cause, Exception) else "KILLED", artifacts)

    def _add_child(self, number: int, trial: Trial, ended: float) -> None:
        start = self._starts.get(trial.on, trial)
        self._search.trials.append(records.trial_run(self._run, number, trial, ended, start))

    def _end(self, status: str, artifacts: Path | None) -> None:
        self._run.status, self._run.ended = status, time.time()
        self._sender.finish(artifacts)

    def _written(self, stack: ExitStack, write: Callable[[Path], None]) -> Path | None:
        """Return a temporary folder with as many of the run's files as could be written."""
        folder = None
        try:
            scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            write(folder := Path(stack.enter_context(scratch)))
        except Exception as error:  # a full disk, or a user's learner that cannot be saved
            self._without_model(f"its files cannot be written: {str(error).rstrip('.')}.")
        return folder

    def _write_trials(self, folder: Path) -> None:
        write_bytes(folder / TRIALS, trials_file(self._trials))

    def _write_result(self, result: Result, folder: Path) -> None:
        for name, content in self._files.files.items():
            write_bytes(folder / name, content)
        is_local = self._store.keeps_files_here(self._search.destination)
        is_asked = os.environ.get(_SEND_ROWS, "").lower() in ("1", "true")
        if is_local or is_asked or not holds_rows(result.model):
            write_model(result.model, self._problem, folder / records.MODEL, is_local)
        else:
            self._without_model(
                f"it may hold training rows. To send it all the same, set {_SEND_ROWS}=1."
            )

    def _without_model(self, cause: str) -> None:
        self._run.tags["why_no_model"] = cause[:4000]
        notify(f"MLflow gets {self._run.name!r} without its model, because {cause}")


def folder_id(folder: Path | None) -> str:
    """Return an ID stored in the output folder, so that a resumed search keeps its MLflow run."""
    if folder is None:
        return uuid.uuid4().hex
    path = folder / ".mlflow-key"
    if not path.exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()
