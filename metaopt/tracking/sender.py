"""Send a search to MLflow from a background thread, which retries and is never waited for long."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from metaopt._utils.progress import progress_bar
from metaopt.errors import UserError, notify
from metaopt.tracking import outbox
from metaopt.tracking.delivery import Delivery
from metaopt.tracking.records import SearchRecord
from metaopt.tracking.store import Store, cause_of, is_hopeless, is_refusal

_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 30.0
_WAIT_SECONDS = 20.0  # for a finished search
_SHORT_WAIT_SECONDS = 2.5  # for a server's first answer, and for a search that was stopped
_LAST_ATTEMPTS = 5


class Sender:
    def __init__(self, store: Store, search: SearchRecord) -> None:
        self.run_id: str | None = None
        self._store, self._search = store, search
        self._artifacts: Path | None = None
        self._answered, self._ended = threading.Event(), threading.Event()
        self._is_over = self._is_settled = False  # settled: delivered, or refused for good
        self._progressed = time.monotonic()
        self._failures, self._error = 0, ""  # since the last progress
        self._was_refused = self._has_warned = False
        self._earlier_failed: set[str] = set()
        outbox.discard(store.uri, search.run.key)
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()
        if not store.is_local:  # so that a refusal comes before the first trial
            self._answered.wait(_SHORT_WAIT_SECONDS)

    def finish(self, artifacts: Path | None) -> None:
        """Wait for the rest of an ended search to be sent. What is left goes to the outbox."""
        self._artifacts, self._failures = artifacts, 0
        self._ended.set()
        try:
            self._wait()
        finally:
            self._is_over = True
            if not self._is_settled:
                self._save_to_outbox()

    def _wait(self) -> None:
        """A store on this machine gets the time for all child runs, as long as it takes them."""
        is_finished, began = self._search.run.status == "FINISHED", time.monotonic()
        seconds = _WAIT_SECONDS if is_finished else _SHORT_WAIT_SECONDS
        with progress_bar("Logging to MLflow", bar_format="{desc} [{elapsed}]", delay=3) as bar:
            while self._thread.is_alive() and time.monotonic() < began + seconds:
                self._thread.join(0.05)
                bar.update()
                if is_finished and self._store.is_local and not self._is_settled:
                    began = max(began, self._progressed)
        self._is_over = True
        self._thread.join(_PAUSE_SECONDS)  # let it complete the current child run

    def _save_to_outbox(self) -> None:
        try:
            folder = outbox.save(self._store.uri, self._search, self._artifacts)
            fix = f"The rest is saved in {folder}, and the next search with this store tries again."
        except (OSError, UserError) as error:
            fix = f"The rest cannot be saved ({error}). Resume the search to send it."
        cause = self._error or "it is too slow"
        notify(f"MLflow has not received all of {self._search.run.name!r} ({cause}). {fix}")

    def _send(self) -> None:
        while not (self._is_over or self._is_settled):
            try:
                self._deliver()
            except Exception as error:  # an unreachable server raises many kinds of error
                self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        self._failures, self._error = self._failures + 1, cause_of(error)
        was_refused, self._was_refused = self._was_refused, is_refusal(error)
        if self._was_refused and not was_refused:
            return  # another program may have deleted the run, which a new attempt creates again
        if self._was_refused and not self._has_warned:
            self._has_warned, self._is_settled = True, is_hopeless(error)
            notify(
                f"MLflow refuses {self._search.run.name!r}: {self._error}. Check the experiment's "
                "name, MLFLOW_TRACKING_URI and your credentials. The search is not affected."
            )
        self._answered.set()
        if not self._ended.is_set():
            self._ended.wait(min(_PAUSE_SECONDS * self._failures, _LONGEST_PAUSE_SECONDS))
        elif self._failures >= _LAST_ATTEMPTS:
            self._is_over = True
        elif not self._is_settled:
            time.sleep(_PAUSE_SECONDS / 2)

    def _deliver(self) -> None:
        delivery = Delivery(self._store, self._search)
        self.run_id = delivery.run_id
        self._answered.set()
        self._send_outbox(until=self._ended.is_set)
        while not self._ended.wait(_PAUSE_SECONDS):
            self._send_trials(delivery, until=self._ended.is_set)
        try:
            delivery.send_result(self._artifacts)
        finally:  # a store that takes no files may still take the trials
            is_complete = self._send_trials(delivery, until=lambda: self._is_over)
        if is_complete:
            delivery.conclude()
            self._is_settled = True
            self._send_outbox(until=lambda: self._is_over or self._search.run.status != "FINISHED")

    def _send_trials(self, delivery: Delivery, until: Callable[[], bool]) -> bool:
        for _ in delivery.send_trials():
            self._progressed, self._failures = time.monotonic(), 0
            self._error, self._was_refused = "", False
            if until():
                return False
        return True

    def _send_outbox(self, until: Callable[[], bool]) -> None:
        """A search that fails stays there, and does not block the others."""

        def send(search: SearchRecord, artifacts: Path) -> bool:
            if until() or search.run.key in {self._search.run.key, *self._earlier_failed}:
                return False
            try:
                delivery = Delivery(self._store, search)
                delivery.send_result(artifacts)
                if any(until() for _ in delivery.send_trials()):
                    return False
                delivery.conclude()
            except Exception as error:
                self._earlier_failed.add(search.run.key)
                notify(
                    f"the earlier search {search.run.name!r} could not be sent: {cause_of(error)}. "
                    f"To give it up, delete {artifacts.parent}."
                )
                return False
            return True

        outbox.send_all(self._store.uri, send)
