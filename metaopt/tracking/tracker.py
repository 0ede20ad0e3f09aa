"""Record a search's events as they happen, and send them to MLflow from a background thread."""

import tempfile
import threading
import time
import uuid
from contextlib import suppress
from itertools import chain
from pathlib import Path

from metaopt._utils.digests import digest
from metaopt._utils.files import write_bytes, write_text
from metaopt.errors import UserError, notify
from metaopt.model import Model
from metaopt.report.files import Files
from metaopt.report.search_files import TRIALS, SearchFiles, trials_file
from metaopt.search import Listener, Result, Trial
from metaopt.search.plan import Plan
from metaopt.search.strategy import ChildRuns
from metaopt.tracking import outbox, records
from metaopt.tracking.delivery import Delivery
from metaopt.tracking.pyfunc import write_model
from metaopt.tracking.store import Store, is_local, tracking_uri

_PAUSE_SECONDS = 1.0
_TIMEOUT_SECONDS = 15.0
_SECONDS_PER_STEP = 0.5  # added for each step sent, so a faster server never times out
_STOP_TIMEOUT_SECONDS = 2.5


class Tracker(Listener):
    def __init__(
        self,
        plan: Plan,
        experiment: str,
        name: str,
        folder: Path | None,
        files: SearchFiles,
        child_runs: ChildRuns | None = None,
    ) -> None:
        self.run_id: str | None = None
        self._files, self._child_runs = files, child_runs or plan.strategy.child_runs
        self._trials: list[Trial] = []
        self._without_run: dict[Trial, tuple[int, float]] = {}  # each one's number and end
        self._store = Store(tracking_uri())
        if is_local(self._store.uri):  # a local store's problems are permanent, so report them now
            self._store.check(experiment)
        key = digest(_folder_id(folder), plan.identity)
        run = records.search_run(plan, key, name, self._child_runs)
        self._search = records.SearchRecord(experiment, run)
        self._artifacts = tempfile.TemporaryDirectory()
        self._ended, self._cancelled = threading.Event(), threading.Event()
        self._steps, self._error, self._is_delivered = 0, "", False
        outbox.discard(self._store.uri, run.key)
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        self._trials.append(trial)
        self._search.curves += records.curve_points(number, trial, best, now := time.time())
        if self._child_runs != "best" or number == 0 or trial is best:
            self._add_child(number, trial, now)
        else:
            self._without_run[trial] = number, now

    def finished(self, result: Result) -> None:
        finalists = records.finalists(result)
        for trial, (number, ended) in self._without_run.items():
            if trial in finalists:
                self._add_child(number, trial, ended)
        _write_artifacts(self._files.files, result.model, Path(self._artifacts.name))
        records.add_result(self._search.run, result)
        self._end("FINISHED")
        self._wait(_TIMEOUT_SECONDS, _SECONDS_PER_STEP, is_stop=False)

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if not self._ended.is_set():
            if best is not None:
                records.add_best(self._search.run, best)
            if self._without_run:  # only this table describes them
                with suppress(UserError):  # a full disk may be why it stopped
                    write_bytes(Path(self._artifacts.name, TRIALS), trials_file(self._trials))
            if isinstance(cause, Exception):
                self._search.run.tags["error"] = str(cause)[:4000]
            self._end("FAILED" if isinstance(cause, Exception) else "KILLED")
        self._wait(_STOP_TIMEOUT_SECONDS, 0, is_stop=True)

    def _add_child(self, number: int, trial: Trial, ended: float) -> None:
        self._search.trials.append(records.trial_run(self._search.run, number, trial, ended))

    def _end(self, status: str) -> None:
        self._search.run.status, self._search.run.ended = status, time.time()
        self._ended.set()

    def _wait(self, seconds: float, per_step: float, is_stop: bool) -> None:
        """Wait for the sender to finish or time out. Save an unsent search in the outbox."""
        began, steps = time.monotonic(), self._steps
        while self._sender.is_alive():
            never_answered = self._error and self.run_id is None
            allowed = _STOP_TIMEOUT_SECONDS if never_answered else seconds
            is_late = time.monotonic() - began > allowed + per_step * (self._steps - steps)
            if is_late and (is_stop or self._error or not is_local(self._store.uri)):
                break
            self._sender.join(0.05)
        self._cancelled.set()
        self._sender.join(_STOP_TIMEOUT_SECONDS)  # let it complete the current child run
        if not self._is_delivered:
            self._save_to_outbox()
        self._artifacts.cleanup()

    def _save_to_outbox(self) -> None:
        try:
            folder = outbox.save(self._store.uri, self._search, Path(self._artifacts.name))
            fix = f"The rest is saved in {folder}. The next search with this store will send it."
        except (OSError, UserError) as error:
            fix = f"The rest cannot be saved ({error}). Resume the search to send it."
        notify(f"MLflow has not received all of {self._search.run.name!r}{self._error}. {fix}")

    def _send(self) -> None:
        while not (self._cancelled.is_set() or self._is_delivered):
            try:
                self._deliver()
            except Exception as error:  # an unreachable server raises many kinds of error
                self._error = f" ({str(error)[:200]})"
                self._cancelled.wait(_PAUSE_SECONDS)

    def _deliver(self) -> None:
        delivery = Delivery(self._store, self._search)
        self.run_id, self._error = delivery.run_id, ""
        outbox.send_all(self._store.uri, self._deliver_earlier)
        ended = is_marked = False
        while not ended:
            ended = self._ended.wait(_PAUSE_SECONDS)
            for _ in chain([None], delivery.send_trials()):
                if self._is_stopped and not is_marked:
                    delivery.mark_stopped()
                    is_marked = True
                if self._cancelled.is_set():
                    return
                self._steps += 1
        delivery.end(Path(self._artifacts.name))
        self._is_delivered = True

    def _deliver_earlier(self, search: records.SearchRecord, artifacts: Path) -> bool:
        """Send a search from the outbox. A failure leaves it there and does not block others."""
        if search.run.key == self._search.run.key or self._is_stopped:
            return False
        try:
            delivery = Delivery(self._store, search)
            for _ in delivery.send_trials():
                self._steps += 1
                if self._is_stopped or self._cancelled.is_set():
                    return False
            delivery.end(artifacts)
        except Exception as error:
            notify(f"the earlier search {search.run.name!r} could not be sent: {str(error)[:200]}")
            return False
        return True

    @property
    def _is_stopped(self) -> bool:
        return self._ended.is_set() and self._search.run.status != "FINISHED"


def _folder_id(folder: Path | None) -> str:
    """Return an ID stored in the output folder, so that a resumed search keeps its MLflow run."""
    if folder is None:
        return uuid.uuid4().hex
    path = folder / ".mlflow-key"
    if not path.exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()


def _write_artifacts(files: Files, model: Model, folder: Path) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)
    try:
        write_model(model, folder / records.MODEL)
    except Exception as error:  # a user's learner that cannot be saved must not fail the search
        notify(f"the search is logged to MLflow without its model, which cannot be saved: {error}")
