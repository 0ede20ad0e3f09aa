"""The listener: it takes notes on the search's thread, and sends them from another."""

import tempfile
import threading
import time
import uuid
from itertools import chain
from pathlib import Path

from metaopt._utils.digests import digest
from metaopt._utils.files import write_bytes, write_text
from metaopt.errors import UserError, notify
from metaopt.model import Model
from metaopt.report.files import Files
from metaopt.report.search_files import SearchFiles
from metaopt.search import Listener, Result, Trial
from metaopt.search.plan import Plan
from metaopt.tracking import outbox, records
from metaopt.tracking.delivery import Delivery
from metaopt.tracking.pyfunc import write_model
from metaopt.tracking.store import Store, is_local, tracking_uri

_PAUSE_SECONDS = 1.0
_PATIENCE_SECONDS = 15.0
_PATIENCE_PER_STEP = 0.5  # so a server that is any quicker is waited for to the end
_PATIENCE_WHEN_STOPPED = 2.5


class Tracker(Listener):
    def __init__(
        self, plan: Plan, experiment: str, name: str, folder: Path | None, made: SearchFiles
    ) -> None:
        self.run_id: str | None = None
        self._made = made
        self._store = Store(tracking_uri())
        if is_local(self._store.uri):  # what is wrong with a file will not pass: say so now
            self._store.check(experiment)
        run = records.search_run(plan, digest(_token(folder), plan.identity), name)
        self._search = records.SearchRecord(experiment, run)
        self._artifacts = tempfile.TemporaryDirectory()
        self._ended, self._given_up = threading.Event(), threading.Event()
        self._steps, self._error, self._has_arrived = 0, "", False
        outbox.discard(self._store.uri, run.key)
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        self._search.trials.append(records.trial_run(self._search.run, number, trial, best))

    def finished(self, result: Result) -> None:
        write_artifacts(self._made.files, result.model, Path(self._artifacts.name))
        records.add_result(self._search.run, result)
        self._end("FINISHED")
        self._wait(_PATIENCE_SECONDS, _PATIENCE_PER_STEP, is_stop=False)

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if not self._ended.is_set():
            if best is not None:
                records.add_best(self._search.run, best)
            if isinstance(cause, Exception):
                self._search.run.tags["error"] = str(cause)[:4000]
            self._end("FAILED" if isinstance(cause, Exception) else "KILLED")
        self._wait(_PATIENCE_WHEN_STOPPED, 0, is_stop=True)

    def _end(self, status: str) -> None:
        self._search.run.status, self._search.run.ended = status, time.time()
        self._ended.set()

    def _wait(self, seconds: float, per_step: float, is_stop: bool) -> None:
        """For the sender, as long as it keeps up a fair pace. What it lacks goes to the outbox."""
        began, steps = time.monotonic(), self._steps
        while self._sender.is_alive():
            never_answered = self._error and self.run_id is None
            allowed = _PATIENCE_WHEN_STOPPED if never_answered else seconds
            is_late = time.monotonic() - began > allowed + per_step * (self._steps - steps)
            if is_late and (is_stop or self._error or not is_local(self._store.uri)):
                break
            self._sender.join(0.05)
        self._given_up.set()
        self._sender.join(_PATIENCE_WHEN_STOPPED)  # to complete the child that it has begun
        if not self._has_arrived:
            self._keep()
        self._artifacts.cleanup()

    def _keep(self) -> None:
        try:
            folder = outbox.keep(self._store.uri, self._search, Path(self._artifacts.name))
            mend = f"The rest waits in {folder}, and the next search to log to this store sends it."
        except (OSError, UserError) as error:
            mend = f"The rest cannot be kept ({error}). Resume the search to send it."
        notify(f"MLflow has not received all of {self._search.run.name!r}{self._error}. {mend}")

    def _send(self) -> None:
        while not (self._given_up.is_set() or self._has_arrived):
            try:
                self._deliver()
            except Exception as error:  # a server that is down fails in many ways
                self._error = f" ({str(error)[:200]})"
                self._given_up.wait(_PAUSE_SECONDS)

    def _deliver(self) -> None:
        delivery = Delivery(self._store, self._search)
        self.run_id, self._error = delivery.run_id, ""
        outbox.empty(self._store.uri, self._deliver_earlier)
        ended = is_marked = False
        while not ended:
            ended = self._ended.wait(_PAUSE_SECONDS)
            for _ in chain([None], delivery.trials()):
                if self._is_stopped and not is_marked:
                    delivery.mark_stopped()
                    is_marked = True
                if self._given_up.is_set():
                    return
                self._steps += 1
        delivery.end(Path(self._artifacts.name))
        self._has_arrived = True

    def _deliver_earlier(self, search: records.SearchRecord, artifacts: Path) -> bool:
        """One that cannot be sent stays in the outbox, and holds up no other."""
        if search.run.key == self._search.run.key or self._is_stopped:
            return False
        try:
            delivery = Delivery(self._store, search)
            for _ in delivery.trials():
                self._steps += 1
                if self._is_stopped or self._given_up.is_set():
                    return False
            delivery.end(artifacts)
        except Exception as error:
            notify(f"the earlier search {search.run.name!r} is not sent yet: {str(error)[:200]}")
            return False
        return True

    @property
    def _is_stopped(self) -> bool:
        return self._ended.is_set() and self._search.run.status != "FINISHED"


def _token(folder: Path | None) -> str:
    """The same for every run into one folder, so that a resumed search keeps its MLflow run."""
    if folder is None:
        return uuid.uuid4().hex
    path = folder / ".mlflow-key"
    if not path.exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()


# MERGED: The files that go with a search's run.


def write_artifacts(files: Files, model: Model, folder: Path) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)
    try:
        write_model(model, folder / "model")
    except Exception as error:  # a foreign part that cannot be stored must not cost the search
        notify(f"MLflow gets the search without its model, which cannot be saved: {error}")
