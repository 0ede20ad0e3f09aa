"""Send a search's records to MLflow, and upload an experiment's report."""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt.errors import notify
from metaopt.tracking.records import KEY, MODEL, DataRecord, RunRecord, SearchRecord
from metaopt.tracking.store import Store, tracking_uri

_BATCH = 200
_POINTS_AT_ONCE = 1000  # the most that a server takes in one request
_RESULT_TAGS = ("best.", "budget.", "error", "members", "optimistic", "result", "warnings", "why_")
_MODEL_METRICS = ("score_", "expected")
_SCORE_METRICS = (*_MODEL_METRICS, "test/")
_PATIENCE_SECONDS = 10.0  # for each upload of the report


class Delivery:
    """Sends the parts of one search that the store does not have yet.

    It first reads what is stored, so after a failure a new instance can continue.
    """

    def __init__(self, store: Store, search: SearchRecord) -> None:
        self._store, self._search = store, search
        self._experiment = store.experiment(search.experiment)
        found = store.find(self._experiment, search.run.key)
        # The tag "result" marks the result as fully logged, so `end` sets it last.
        tags = {key: value for key, value in dict(search.run.tags).items() if key != "result"}
        self._run = found or store.create(self._experiment, replace(search.run, tags=tags))
        self.run_id: str = self._run.info.run_id
        self._children = store.children(self._experiment, self.run_id) if found else {}
        self._is_running = self._run.info.status == "RUNNING"
        self._sent_trials = self._sent_points = 0
        curves = [key for key in self._run.data.metrics if key.startswith(("trial_", "best_so_"))]
        history = store.client.get_metric_history
        # Values are compared too: a resumed search can change after it retries a failed trial.
        self._points = {(k, m.step, m.value) for k in curves for m in history(self.run_id, k)}
        logged = self._run.data.params
        store.log(
            self.run_id, params={k: v for k, v in search.run.params.items() if k not in logged}
        )
        self._data = _as_linked(search.data, self._run)
        self._log_data(self.run_id)  # before the trials, whose bulk writes copy it

    def send_trials(self) -> Iterator[None]:
        """Send what is missing so far. Yield after each step, so that the caller can stop.

        Trials that end meanwhile wait for the next call, because many small writes are slow.
        """
        trials = self._search.trials[self._sent_trials :]
        points = self._search.curves[self._sent_points :]
        new_points = [(k, v, time, n) for k, v, time, n in points if (k, n, v) not in self._points]
        if new_points:
            self._mark_running()
        for start in range(0, len(new_points), _POINTS_AT_ONCE):
            self._store.log_curves(self.run_id, new_points[start : start + _POINTS_AT_ONCE])
            yield
        self._sent_points += len(points)
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            missing = [trial for trial in batch if not self._is_logged(trial)]
            if missing:
                self._mark_running()
            new = [trial for trial in missing if trial.key not in self._children]
            if self._store.create_in_bulk(self.run_id, new):
                missing = [trial for trial in missing if trial.key in self._children]
            for trial in missing:
                self._send(trial)
                yield
            self._sent_trials += len(batch)
            yield

    def mark_stopped(self) -> None:
        """Mark the search and its unfinished trials as stopped, without sending more trials."""
        self._store.end(self.run_id, self._search.run)
        for child in self._store.unfinished(self._experiment, self.run_id):
            self._store.client.set_terminated(child.info.run_id, "KILLED")

    def end(self, artifacts: Path) -> None:
        run = self._search.run
        if self._run.data.tags.get("result", "") != run.tags.get("result"):
            for path in artifacts.glob("*"):
                if path.name != MODEL:
                    self._store.client.log_artifact(self.run_id, str(path))
            model = None
            if "result" in run.tags and (artifacts / MODEL / "MLmodel").is_file():
                model = self._store.log_model(self._run, run, artifacts / MODEL)
            self._log_metrics(model)
            for key in self._run.data.tags.keys() - run.tags.keys():
                if key.startswith(_RESULT_TAGS):
                    self._store.client.delete_tag(self.run_id, key)
            self._store.log(self.run_id, tags=run.tags)
        self._delete_duplicates()
        if run.status == "FINISHED":  # a stopped search may reach these trials when resumed
            self._delete_outdated_trials()
        self._store.end(self.run_id, run)

    def _log_metrics(self, model: str | None) -> None:
        run = self._search.run
        scores = {k: v for k, v in run.metrics.items() if k.startswith(_MODEL_METRICS)}
        # MLflow shows a metric's latest value and cannot delete one. Scores that only an earlier
        # winner had are therefore overwritten with NaN.
        earlier = {k: math.nan for k in self._run.data.metrics if k.startswith(_SCORE_METRICS)}
        points = [(k, value, run.ended or 0, 0) for k, value in (earlier | run.metrics).items()]
        self._store.log_scores(
            self.run_id, [p for p in points if p[0] in scores], model, self._data
        )
        self._store.log(self.run_id, points=[p for p in points if p[0] not in scores])

    def _log_data(self, run_id: str) -> None:
        if self._data:
            self._store.log_data(run_id, self._data)

    def _mark_running(self) -> None:
        if not self._is_running and self._search.run.ended is None:
            self._store.client.update_run(self.run_id, status="RUNNING")
            self._is_running = True

    def _is_logged(self, trial: RunRecord) -> bool:
        """Compare the status and the number too, because a resumed search can change both."""
        child = self._children.get(trial.key)
        logged = child and (child.info.status, child.data.metrics.get("trial"))
        return logged == (trial.status, trial.metrics["trial"])

    def _send(self, trial: RunRecord) -> None:
        child: Any = self._children.get(trial.key)
        if child and child.info.status in ("FINISHED", "FAILED"):  # complete but outdated
            self._store.client.delete_run(child.info.run_id)
            child = None
        child = child or self._store.create(self._experiment, trial, self.run_id)
        metrics = {k: v for k, v in trial.metrics.items() if k not in child.data.metrics}
        points = [(key, value, trial.started, 0) for key, value in metrics.items()]
        self._store.log(child.info.run_id, params=trial.params, points=points)
        self._log_data(child.info.run_id)
        self._store.end(child.info.run_id, trial)

    def _delete_outdated_trials(self) -> None:
        """Delete trials that only an earlier run of this search had, such as a longer run."""
        for key in self._children.keys() - {trial.key for trial in self._search.trials} - {None}:
            self._store.client.delete_run(self._children[key].info.run_id)

    def _delete_duplicates(self) -> None:
        """Remove the duplicate runs left by requests that were retried or arrived late."""
        self._store.find(self._experiment, self._search.run.key, keep=self.run_id)
        keys = {trial.key for trial in self._search.trials}
        for child in self._store.unfinished(self._experiment, self.run_id):
            if child.data.tags.get(KEY) in keys:
                self._store.client.delete_run(child.info.run_id)
            elif child.info.status == "RUNNING":
                self._store.client.set_terminated(child.info.run_id, "KILLED")


def _as_linked(data: DataRecord | None, run: Any) -> DataRecord | None:
    """Keep the earlier name if a search resumes under another: MLflow cannot unlink a data set."""
    for each in run.inputs.dataset_inputs if run.inputs else ():
        if data and each.dataset.digest == data.digest:
            return data._replace(name=each.dataset.name)
    return data


def log_report(page: str, run_ids: list[str | None]) -> None:
    """Upload the report to each run, replacing an earlier one. Warn and stop on any failure."""
    store, waiting, errors = Store(tracking_uri()), [each for each in run_ids if each], []

    def upload(run_id: str) -> None:
        try:
            store.client.log_artifact(run_id, page)
        except Exception as error:  # an unreachable server raises many kinds of error
            errors.append(str(error)[:200])

    while waiting and not errors:
        (sender := threading.Thread(target=upload, args=[waiting.pop(0)], daemon=True)).start()
        sender.join(_PATIENCE_SECONDS)
        if sender.is_alive():
            errors.append("it does not answer")
    if errors or None in run_ids:
        cause = f" ({errors[0]})" if errors else ""
        notify(f"MLflow has not received the report{cause}. Run the experiment again to send it.")
