"""One search of an experiment, in a form that any process can run."""

import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from metaopt._utils.files import write_bytes
from metaopt.errors import UserError
from metaopt.execution.pickling import Pickled, unpickle
from metaopt.execution.processes import Post
from metaopt.execution.threads import in_background
from metaopt.experiment.finished import forget, remember
from metaopt.experiment.names import Names
from metaopt.experiment.outputs import Finding, save_front_models, save_search
from metaopt.optimization import RUNNING, run_plan
from metaopt.report.model_file import ModelFile
from metaopt.report.progress import PostedProgress, Status
from metaopt.report.search_files import SearchFiles
from metaopt.search import Listener, Result, Trial
from metaopt.search.jobs import is_transient
from metaopt.search.plan import Plan
from metaopt.search.splits import Split
from metaopt.search.strategy import ChildRuns
from metaopt.tasks import Task
from metaopt.tracking import Destination, Tracker

Journals = Mapping[str, bytes]  # by file name

_JOURNALS = "journal-*.jsonl"
_FLUSH_SECONDS = 1.0


class TaskAndTest(NamedTuple):
    task: Task
    test: Any


@dataclass(frozen=True)
class PlannedSearch:
    """It lacks the task, which is large and is sent once for all searches that share it."""

    names: Names
    plan: Plan
    identity: dict[str, str]
    family: str
    key: str  # a digest of all that decides its outputs
    out: Path
    destination: Destination
    child_runs: ChildRuns | None
    is_specialist: bool
    fits_front: bool = False

    @property
    def folder(self) -> Path:
        return self.out / self.names.folder

    @property
    def is_timed(self) -> bool:
        return bool(self.plan.budget.max_seconds or self.plan.budget.max_trial_seconds)

    def run(
        self,
        data: TaskAndTest,
        progress: Callable[[Plan, str], Listener],
        cores: int,
        client: Any = None,
    ) -> Finding:
        forget(self.folder)
        plan = self._plan_on(data.task)
        result = self._optimize(plan, data, progress, cores, client, self.folder, self.destination)
        return self._save(plan, result)

    def run_in_child(self, cores: int, data: TaskAndTest, post: Post) -> Finding:
        return self.run(data, partial(PostedProgress, post), cores)

    def journals(self) -> Journals:
        return _journals(self.folder)

    def run_on_worker(
        self, journals: Journals, has_crashed: bool, data: TaskAndTest, post: Post
    ) -> "Report":
        """Search in a temporary folder, and post what its journals gain. Nothing is tracked."""
        with tempfile.TemporaryDirectory(prefix="metaopt-") as scratch:
            folder, plan = Path(scratch, self.names.folder), self._plan_on(data.task)
            for name, content in journals.items():
                write_bytes(folder / name, content)
            if has_crashed:
                write_bytes(folder / RUNNING, b"")
            relay = _Relay(folder, journals, post)
            progress = partial(PostedProgress, relay.post)
            result: Result | UserError
            try:
                result = self._optimize(plan, data, progress, 1, None, folder, False)
            except UserError as error:
                result = error
            finally:
                relay.close()
            return Report(_journals(folder), result)

    def adopt(self, pickled: Pickled, data: TaskAndTest, post: Post) -> Finding:
        """Write the files and the MLflow run of a search that a worker has run."""
        journals, result = unpickle(pickled)
        for name, content in journals.items():
            write_bytes(self.folder / name, content)
        for path in set(self.folder.glob(_JOURNALS)) - {self.folder / name for name in journals}:
            path.unlink()  # a search deletes a journal that holds only failures
        if isinstance(result, UserError):
            raise result
        ModelFile(self.folder, keeps_earlier=False).finished(result)
        plan, files = self._plan_on(data.task), SearchFiles(self.folder)
        tracker = Tracker(
            plan, self.destination, self.names.title, self.folder, files, self.child_runs
        )
        best: dict[tuple[Split, ...], Trial] = {}
        for number, trial in enumerate(result.trials):
            if trial.error is None and trial.score > best.setdefault(trial.on, trial).score:
                best[trial.on] = trial
            tracker.trial_ended(number, trial, best.get(trial.on))
        files.finished(result)
        tracker.finished(result)
        return self._save(plan, replace(result, run_id=tracker.run_id))

    def _plan_on(self, task: Task) -> Plan:
        plan = replace(self.plan, problem=self.plan.problem.with_task(task))
        # On a worker, the user's code is a copy without its file, and would get another digest.
        vars(plan).update(identity=self.identity, family=self.family)
        return plan

    def _optimize(
        self,
        plan: Plan,
        data: TaskAndTest,
        progress: Callable[[Plan, str], Listener],
        cores: int,
        client: Any,
        folder: Path,
        tracking: Destination | bool,
    ) -> Result:
        return run_plan(
            plan,
            jobs=cores,
            client=client,
            test=data.test,
            assess=True,
            out=folder,
            name=self.names.title,
            tracking=tracking,
            child_runs=self.child_runs,
            progress=progress,
            keeps_earlier_model=False,  # the experiment has set its earlier results aside
        )

    def _save(self, plan: Plan, result: Result) -> Finding:
        outcome = save_search(self.names, plan, result, self.out, self.is_specialist)
        save_front_models(outcome, plan, result, self.folder, self.fits_front)
        if not any(is_transient(trial.error) for trial in result.trials):  # those run again
            remember(self.folder, self.key, outcome)
        return outcome


class Report(NamedTuple):
    journals: Journals
    result: Result | UserError


@dataclass(frozen=True)
class JournalLines:
    """What a journal on a worker has gained, from an offset on."""

    name: str
    offset: int
    content: bytes

    def write(self, folder: Path) -> None:
        """A failure is left to the end of the search, which writes the whole journal."""
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            with (folder / self.name).open("ab") as file:
                if file.tell() >= self.offset:
                    file.truncate(self.offset)
                    file.write(self.content)


class _Relay:
    """Posts the latest status and the journals' new lines each second, to spare the scheduler."""

    def __init__(self, folder: Path, journals: Journals, post: Post) -> None:
        self._folder, self._post = folder, post
        self._sent = {name: content.rfind(b"\n") + 1 for name, content in journals.items()}
        self._statuses: list[Status] = []
        self._closed = threading.Event()
        self._sender = in_background(self._send)

    def post(self, message: object) -> None:
        if isinstance(message, Status):
            self._statuses.append(message)
        else:
            self._post(message)

    def close(self) -> None:
        self._closed.set()
        self._sender.result()

    def _send(self) -> None:
        while not self._closed.wait(_FLUSH_SECONDS):
            statuses, self._statuses = self._statuses, []
            if not statuses:
                continue
            for path in self._folder.glob(_JOURNALS):
                offset = self._sent.get(path.name, 0)
                with suppress(FileNotFoundError), path.open("rb") as file:
                    file.seek(offset)
                    content = file.read()
                    if lines := content[: content.rfind(b"\n") + 1]:
                        self._post(JournalLines(path.name, offset, lines))
                        self._sent[path.name] = offset + len(lines)
            self._post(statuses[-1])


def _journals(folder: Path) -> Journals:
    oldest_first = sorted(folder.glob(_JOURNALS), key=lambda path: path.stat().st_mtime)
    return {path.name: path.read_bytes() for path in oldest_first}
