"""Bringing MLflow up to date with the record of one search."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt.tracking.records import KEY, RunRecord, SearchRecord
from metaopt.tracking.store import Store

_BATCH = 200
_OF_ONE_ENDING = ("best.", "budget.", "error", "optimistic", "result")


class Delivery:
    """Begins by asking what is there, so after any failure a new one can carry on."""

    def __init__(self, store: Store, search: SearchRecord) -> None:
        self._store, self._search = store, search
        self._experiment = store.experiment(search.experiment)
        found = store.find(self._experiment, search.run.key)
        # The tag "result" says that the result has arrived, so it must not come first.
        tags = {key: value for key, value in dict(search.run.tags).items() if key != "result"}
        self._run = found or store.create(self._experiment, replace(search.run, tags=tags))
        self.run_id: str = self._run.info.run_id
        self._children = store.children(self._experiment, self.run_id) if found else {}
        self._is_running = self._run.info.status == "RUNNING"
        self._sent = 0
        curves = [key for key in self._run.data.metrics if key.startswith(("trial_", "best_so_"))]
        history = store.client.get_metric_history
        # With the value: after a failed trial has run again, a search may take another course.
        self._plotted = {(k, m.step, m.value) for k in curves for m in history(self.run_id, k)}
        logged = self._run.data.params
        store.log(
            self.run_id, params={k: v for k, v in search.run.params.items() if k not in logged}
        )

    def trials(self) -> Iterator[None]:
        """Send the trials that are missing, pausing after each step."""
        while batch := self._search.trials[self._sent : self._sent + _BATCH]:
            points = [
                (key, value, trial.started, number)
                for number, trial in enumerate(batch, self._sent)
                for key, value in trial.curves.items()
                if (key, number, value) not in self._plotted
            ]
            self._store.log(self.run_id, points=points)
            missing = [trial for trial in batch if self._status(trial) != trial.status]
            if missing and not self._is_running and self._search.run.ended is None:
                self._store.client.update_run(self.run_id, status="RUNNING")
                self._is_running = True
            new = [trial for trial in missing if trial.key not in self._children]
            if self._store.create_at_once(self.run_id, new):
                missing = [trial for trial in missing if trial.key in self._children]
            for trial in missing:
                self._send(trial)
                yield
            self._sent += len(batch)
            yield

    def mark_stopped(self) -> None:
        """What cannot wait for the missing trials: nothing of this search still runs."""
        self._store.end(self.run_id, self._search.run)
        for child in self._store.unfinished(self._experiment, self.run_id):
            self._store.client.set_terminated(child.info.run_id, "KILLED")

    def end(self, artifacts: Path) -> None:
        run = self._search.run
        if self._run.data.tags.get("result", "") != run.tags.get("result"):
            if artifacts.is_dir():
                self._store.client.log_artifacts(self.run_id, str(artifacts))
            # Of the values at one step, MLflow shows the latest: that of the last ending.
            points = [(key, value, run.ended or 0, 0) for key, value in run.metrics.items()]
            self._store.log(self.run_id, points=points)
            for key in self._run.data.tags.keys() - run.tags.keys():
                if key.startswith(_OF_ONE_ENDING):
                    self._store.client.delete_tag(self.run_id, key)
            self._store.log(self.run_id, tags=run.tags)
        self._sweep()
        self._store.end(self.run_id, run)

    def _status(self, trial: RunRecord) -> str | None:
        child = self._children.get(trial.key)
        return None if child is None else str(child.info.status)

    def _send(self, trial: RunRecord) -> None:
        child: Any = self._children.get(trial.key)
        if self._status(trial) in ("FINISHED", "FAILED"):  # it ran again, and ended otherwise
            self._store.client.delete_run(child.info.run_id)
            child = None
        child = child or self._store.create(self._experiment, trial, self.run_id)
        metrics = {k: v for k, v in trial.metrics.items() if k not in child.data.metrics}
        points = [(key, value, trial.started, 0) for key, value in metrics.items()]
        self._store.log(child.info.run_id, params=trial.params, points=points)
        self._store.end(child.info.run_id, trial)

    def _sweep(self) -> None:
        """A request whose answer was lost may have been repeated, or have landed late."""
        self._store.find(self._experiment, self._search.run.key, keep=self.run_id)
        keys = {trial.key for trial in self._search.trials}
        for child in self._store.unfinished(self._experiment, self.run_id):
            if child.data.tags.get(KEY) in keys:
                self._store.client.delete_run(child.info.run_id)
            elif child.info.status == "RUNNING":
                self._store.client.set_terminated(child.info.run_id, "KILLED")
