"""Searches that a tracking server has not received, kept for the next search to send."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from metaopt.corpus.storage import write_text
from metaopt.digests import digest
from metaopt.tracking.records import RunRecord, SearchRecord

FORMAT = 1


def state_folder() -> Path:
    from platformdirs import user_state_path

    try:
        return user_state_path("metaopt", ensure_exists=True)
    except OSError:  # no home to write in
        return Path(tempfile.gettempdir())


def keep(uri: str, search: SearchRecord, artifacts: Path) -> Path:
    folder = _outbox(uri) / search.run.key
    if artifacts.is_dir():
        shutil.copytree(artifacts, folder / "artifacts", dirs_exist_ok=True)
    write_text(folder / "search.json", json.dumps({"format": FORMAT, **asdict(search)}))
    return folder


def waiting(uri: str) -> Iterator[tuple[SearchRecord, Path]]:
    """Each search with its artifacts. It is removed when the caller comes back for the next."""
    for path in sorted(_outbox(uri).glob("*/search.json")):
        try:
            with FileLock(_outbox(uri) / ".lock", timeout=0):
                if path.exists() and (stored := json.loads(path.read_text()))["format"] == FORMAT:
                    trials = [RunRecord(**trial) for trial in stored["trials"]]
                    search = SearchRecord(stored["experiment"], RunRecord(**stored["run"]), trials)
                    yield search, path.with_name("artifacts")
                    shutil.rmtree(path.parent)
        except Timeout:  # another search is at it
            return


def _outbox(uri: str) -> Path:
    return state_folder() / "outbox" / digest(uri)
