"""Bringing MLflow up to date with the record of one search."""

from collections.abc import Iterator
from pathlib import Path

from metaopt.tracking.records import RunRecord, SearchRecord
from metaopt.tracking.store import Store


class Delivery:
    """Begins by asking what is there, so after any failure a new one can carry on."""

    def __init__(self, store: Store, search: SearchRecord) -> None:
        self._store, self._search = store, search
        self._experiment = store.experiment(search.experiment)
        found = store.find(self._experiment, search.run.key)
        self._run = found or store.create(self._experiment, search.run)
        self.run_id: str = self._run.info.run_id
        self._children = store.children(self._experiment, self.run_id) if found else {}
        self._is_running = self._run.info.status == "RUNNING"
        self._sent = 0
        self._on_curves = int(self._run.data.tags.get("metaopt.trials_on_curves", 0))
        store.log(self.run_id, params=search.run.params)

    def trials(self) -> Iterator[None]:
        """Send the trials that are missing, pausing after each."""
        waiting = self._search.trials[self._sent :]
        points = [
            (key, value, trial.started, number)
            for number, trial in enumerate(waiting, self._sent)
            for key, value in trial.curves.items()
            if number >= self._on_curves
        ]
        if points:
            self._on_curves = self._sent + len(waiting)
            mark = {"metaopt.trials_on_curves": str(self._on_curves)}
            self._store.log(self.run_id, points=points, tags=mark)
        for trial in waiting:
            self._send(trial)
            self._sent += 1
            yield

    def end(self, artifacts: Path) -> None:
        run = self._search.run
        if self._run.data.tags.get("result", "") != run.tags.get("result"):
            if artifacts.is_dir():
                self._store.client.log_artifacts(self.run_id, str(artifacts))
            # MLflow shows the value at the highest step, which an extended search must win.
            step = len(self._search.trials)
            points = [(key, value, run.ended or 0, step) for key, value in run.metrics.items()]
            self._store.log(self.run_id, points=points)
            for key in self._run.data.tags.keys() - run.tags.keys():
                if key.startswith(("best.", "budget.", "error")):
                    self._store.client.delete_tag(self.run_id, key)
            self._store.log(self.run_id, tags=run.tags)
        self._store.end(self.run_id, run)

    def _send(self, trial: RunRecord) -> None:
        child = self._children.get(trial.key)
        if child is not None and child.info.status != "RUNNING":
            return
        if not self._is_running:
            self._store.client.update_run(self.run_id, status="RUNNING")
            self._is_running = True
        child = child or self._store.create(self._experiment, trial, self.run_id)
        points = [(key, value, trial.started, 0) for key, value in trial.metrics.items()]
        self._store.log(child.info.run_id, params=trial.params, points=points)
        self._store.end(child.info.run_id, trial)
