"""Send a search's records to MLflow."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt.tracking.models import uploading
from metaopt.tracking.records import KEY, MODEL, PARENT, DataRecord, RunRecord, SearchRecord
from metaopt.tracking.store import Store

_POINTS_AT_ONCE = 1000  # the most that a server takes in one request
_RESULT_TAGS = ("best.", "budget.", "error", "members", "optimistic", "result", "warnings", "why_")
_MODEL_METRICS = ("score_", "expected")
_SCORE_METRICS = (*_MODEL_METRICS, "test/")


class Delivery:
    """Sends the parts of one search that the store does not have yet.

    It first reads what is stored, so after a failure a new instance can continue.
    """

    def __init__(self, store: Store, search: SearchRecord) -> None:
        self._store, self._search = store, search
        self._experiment = store.experiment(search.destination)
        parent = store.parent_in(self._experiment, search.destination)
        found = store.find(self._experiment, search.run.key)
        if (
            found
            and "result" in found.data.tags
            and uploading.is_registered(store, found.info.run_id)
        ):
            store.client.delete_tag(found.info.run_id, KEY)  # so that this run stays as it is
            found = None
        self._is_resumed, new = bool(found), replace(search.run, tags=self._tags)
        self._run = found or store.create(self._experiment, new, parent)
        self.run_id: str = self._run.info.run_id
        self._children = store.children(self._experiment, self.run_id) if found else {}
        self._is_running = self._run.info.status == "RUNNING"
        self._sent_trials = self._sent_points = 0
        curves = [key for key in self._run.data.metrics if key.startswith(("trial_", "best_so_"))]
        history = store.client.get_metric_history
        # Values are compared too: a resumed search can change after it retries a failed trial.
        self._points = {(k, m.step, m.value) for k in curves for m in history(self.run_id, k)}
        params = {k: v for k, v in search.run.params.items() if k not in self._run.data.params}
        store.log(self.run_id, params=params, tags={PARENT: parent} if parent else {})
        self._data = _as_linked(search.data, self._run)
        store.log_data(self.run_id, self._data)

    def send_trials(self) -> Iterator[None]:
        """Send what is missing so far. Yield after each write, so that the caller can stop.

        Trials that end meanwhile wait for the next call, because many small writes are slow.
        """
        trials, curves = self._search.trials[self._sent_trials :], self._search.curves[:]
        while points := curves[self._sent_points : self._sent_points + _POINTS_AT_ONCE]:
            new = [(k, v, time, n) for k, v, time, n in points if (k, n, v) not in self._points]
            if new:
                self._mark_running()
                self._store.log(self.run_id, points=new)
            self._sent_points += len(points)
            if new:
                yield
        for trial in trials:
            self._sent_trials += 1
            if not self._is_logged(trial):
                self._mark_running()
                self._send(trial)
                yield

    def send_result(self, artifacts: Path | None) -> None:
        """The status and the scores go first, since the files take longer and may be refused."""
        run, store = self._search.run, self._store
        store.end(self.run_id, run)
        if self._run.data.tags.get("result", "") == run.tags.get("result"):
            return
        for key in self._run.data.tags.keys() - self._tags.keys():
            if key.startswith(_RESULT_TAGS):
                store.client.delete_tag(self.run_id, key)
        files = {path.name: path for path in artifacts.glob("*")} if artifacts else {}
        folder = files.pop(MODEL, None)
        has_model = folder is not None and (folder / "MLmodel").is_file()
        model = uploading.model_entry(store, self._run, run, is_wanted=has_model)
        self._log_scores(model and model.model_id)
        for path in files.values():
            store.client.log_artifact(self.run_id, str(path))
        if self._is_resumed and "result" in run.tags:
            uploading.delete_model(store, self._run)
        if folder and has_model:
            uploading.log_model(store, self._run, model, folder)

    def conclude(self) -> None:
        """Tidy up, and set the tag "result", which marks the search as fully logged."""
        run = self._search.run
        self._delete_duplicates()
        if run.status == "FINISHED":  # a stopped search may reach these trials when resumed
            self._delete_outdated_trials()
            self._store.log(self.run_id, tags={"result": run.tags["result"]})

    @property
    def _tags(self) -> dict[str, str]:
        return {key: value for key, value in dict(self._search.run.tags).items() if key != "result"}

    def _log_scores(self, model: str | None) -> None:
        run = self._search.run
        # MLflow shows a metric's latest value and cannot delete one. Scores that only an earlier
        # winner had are therefore overwritten with NaN.
        earlier = {k: math.nan for k in self._run.data.metrics if k.startswith(_SCORE_METRICS)}
        points = replace(run, metrics=earlier | run.metrics).points
        of_model = [p for p in points if p[0] in run.metrics and p[0].startswith(_MODEL_METRICS)]
        self._store.log_scores(self.run_id, of_model, model, self._data)
        others = [point for point in points if point not in of_model]
        self._store.log(self.run_id, tags=self._tags, points=others)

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
        points = [point for point in trial.points if point[0] not in child.data.metrics]
        self._store.log(child.info.run_id, params=trial.params, points=points)
        self._store.log_data(child.info.run_id, self._data)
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
