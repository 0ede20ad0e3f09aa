"""Save searches that the tracking server has not received, so that a later search sends them."""

import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock, Timeout

from metaopt._utils.digests import digest
from metaopt._utils.files import write_text
from metaopt.errors import notify
from metaopt.tracking.records import Destination, RunRecord, SearchRecord

FORMAT = 3


def state_folder() -> Path:
    from platformdirs import user_state_path

    try:
        return user_state_path("metaopt", ensure_exists=True)
    except OSError:  # the home folder is missing or read-only
        return Path(tempfile.gettempdir())


def save(uri: str, search: SearchRecord, artifacts: Path | None) -> Path:
    folder = _outbox(uri) / search.run.key
    if artifacts:
        shutil.copytree(artifacts, folder / "artifacts", dirs_exist_ok=True)
    write_text(folder / "search.json", json.dumps({"format": FORMAT, **asdict(search)}))
    return folder


def discard(uri: str, key: str) -> None:
    """Delete a saved search that is being resumed, which will log all its trials again."""
    if (folder := _outbox(uri) / key).exists():
        with suppress(Timeout), FileLock(folder.with_name(".lock"), timeout=5):
            pass  # wait for any other search that is sending it
        shutil.rmtree(folder, ignore_errors=True)


def send_all(uri: str, send: Callable[[SearchRecord, Path], bool]) -> None:
    """Call `send` with each saved search and its artifacts, and delete it if `send` succeeds."""
    if not (paths := sorted(_outbox(uri).glob("*/search.json"))):
        return
    # If the lock is taken, another search is already sending these.
    with suppress(Timeout), FileLock(_outbox(uri) / ".lock", timeout=0):
        for path in paths:
            if (search := _read(path)) and send(search, path.with_name("artifacts")):
                shutil.rmtree(path.parent, ignore_errors=True)


def _read(path: Path) -> SearchRecord | None:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] not in range(1, FORMAT + 1):  # leave it for the version that wrote it
            return None
        if stored["format"] == 1:  # each run held its own points of the curves
            del stored["run"]["curves"]
            stored["curves"] = [
                (key, value, trial["started"], number)
                for number, trial in enumerate(stored["trials"])
                for key, value in trial.pop("curves").items()
            ]
        if stored["format"] <= 2:
            stored["destination"] = [stored["experiment"]]
        run, trials = RunRecord(**stored["run"]), [RunRecord(**each) for each in stored["trials"]]
        curves = list(map(tuple, stored["curves"]))
        return SearchRecord(Destination(*stored["destination"]), run, trials, curves)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        notify(f"{path} is damaged, and is not sent to MLflow. Delete it, and resume its search.")
        return None


def _outbox(uri: str) -> Path:
    # Whether a SQLite path is percent-encoded depends on the version of SQLAlchemy.
    return state_folder() / "outbox" / digest(unquote(uri) if uri.startswith("sqlite") else uri)
