"""The listener: it takes notes on the search's thread, and sends them from another."""

import tempfile
import threading
import time
import uuid
from pathlib import Path

from metaopt.corpus.storage import write_text
from metaopt.digests import digest
from metaopt.errors import notify
from metaopt.search import Listener, Result, Trial
from metaopt.search.plan import Plan
from metaopt.tracking import outbox, records
from metaopt.tracking.artifacts import write_artifacts
from metaopt.tracking.delivery import Delivery
from metaopt.tracking.store import Store, is_local, tracking_uri

_PAUSE_SECONDS = 1.0
_PATIENCE_SECONDS = 20.0  # with a server that makes no progress
_PATIENCE_WHEN_STOPPED = 4.0


class Tracker(Listener):
    def __init__(self, plan: Plan, experiment: str, name: str, folder: Path | None) -> None:
        self.run_id: str | None = None
        self._store = Store(tracking_uri())
        if is_local(self._store.uri):  # what is wrong with a file will not pass: say so now
            self._store.check(experiment)
        run = records.search_run(plan, digest(_token(folder), plan.identity), name)
        self._search = records.SearchRecord(experiment, run)
        self._artifacts = tempfile.TemporaryDirectory()
        self._ended, self._given_up = threading.Event(), threading.Event()
        self._progress, self._error = time.monotonic(), ""
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        self._search.trials.append(records.trial_run(self._search.run, number, trial, best))

    def finished(self, result: Result) -> None:
        write_artifacts(result, Path(self._artifacts.name))
        records.add_result(self._search.run, result)
        self._end("FINISHED")
        self._progress = time.monotonic()
        while self._sender.is_alive() and time.monotonic() - self._progress < _PATIENCE_SECONDS:
            self._sender.join(0.2)
        self._close()

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if not self._ended.is_set():
            if best is not None:
                records.add_best(self._search.run, best)
            if isinstance(cause, Exception):
                self._search.run.tags["error"] = str(cause)[:4000]
            self._end("FAILED" if isinstance(cause, Exception) else "KILLED")
        self._sender.join(_PATIENCE_WHEN_STOPPED)
        self._close()

    def _end(self, status: str) -> None:
        self._search.run.status, self._search.run.ended = status, time.time()
        self._ended.set()

    def _close(self) -> None:
        if self._sender.is_alive():
            self._given_up.set()
            folder = outbox.keep(self._store.uri, self._search, Path(self._artifacts.name))
            notify(
                f"MLflow has not received all of {self._search.run.name!r}{self._error}. The rest "
                f"waits in {folder}, and the next search that logs to this store sends it."
            )
        self._artifacts.cleanup()

    def _send(self) -> None:
        while not self._given_up.is_set():
            try:
                return self._deliver()
            except Exception as error:  # a server that is down fails in many ways
                self._error = f" ({str(error)[:200]})"
                self._given_up.wait(_PAUSE_SECONDS)
        return None

    def _deliver(self) -> None:
        for search, artifacts in outbox.waiting(self._store.uri):
            earlier = Delivery(self._store, search)
            for _ in earlier.trials():
                self._progress = time.monotonic()
            earlier.end(artifacts)
        delivery = Delivery(self._store, self._search)
        self.run_id, ended = delivery.run_id, False
        while not ended:
            ended = self._ended.wait(_PAUSE_SECONDS)
            for _ in delivery.trials():
                self._progress = time.monotonic()
                if self._given_up.is_set():
                    return
        delivery.end(Path(self._artifacts.name))


def _token(folder: Path | None) -> str:
    """The same for every run into one folder, so that a resumed search keeps its MLflow run."""
    if folder is None:
        return uuid.uuid4().hex
    path = folder / ".mlflow-key"
    if not path.exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()
