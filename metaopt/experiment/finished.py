"""Remember a finished search, so that a rerun need not fit and test its winner again.

The record is a pickle, which could run any code. It is therefore signed with a secret of the user,
and a record from anyone else is ignored.
"""

import hmac
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import cloudpickle

from metaopt._utils.digests import digest, file_digest, package_digest
from metaopt._utils.files import write_bytes
from metaopt.execution.threads import in_background
from metaopt.experiment.outputs import Finding
from metaopt.results.files import SEARCH
from metaopt.tracking.outbox import state_folder
from metaopt.tracking.store import Store, tracking_uri

_RECORD = ".finished"
_SECRET_BYTES = 32
_PATIENCE_SECONDS = 15


def environment_digest() -> str:
    """A digest of all of metaopt's source, and of the version of every installed package."""
    installed = sorted({each.name for path in sys.path for each in Path(path).glob("*.dist-info")})
    return digest(package_digest("."), package_digest("../strategies"), sys.version, installed)


def remember(folder: Path, key: str, outcome: Finding) -> None:
    with suppress(TypeError, pickle.PicklingError, OSError):  # it is then fitted again
        content = cloudpickle.dumps((_files(folder), outcome))
        write_bytes(folder / _RECORD, _signature(key, content) + content)


def forget(folder: Path) -> None:
    (folder / _RECORD).unlink(missing_ok=True)


class Finished:
    """Finds the searches whose files are as they were left, and which MLflow has."""

    def __init__(self) -> None:
        self._is_silent = False

    @cached_property
    def _store(self) -> Store:
        return Store(tracking_uri())  # imports MLflow, which a first run should not wait for

    def recall(self, folder: Path, key: str) -> Finding | None:
        try:
            record = (folder / _RECORD).read_bytes()
            signature, content = record[:_SECRET_BYTES], record[_SECRET_BYTES:]
            if not hmac.compare_digest(signature, _signature(key, content)):
                return None
            files, outcome = pickle.loads(content)
            is_intact = files.items() <= _files(folder).items()
        except (OSError, ImportError, AttributeError):
            return None
        return outcome if is_intact and self._is_logged(outcome.entry["run_id"]) else None

    def _is_logged(self, run_id: str | None) -> bool:
        if run_id is None or self._is_silent:
            return False
        store = self._store
        try:
            run = in_background(lambda: store.client.get_run(run_id)).result(_PATIENCE_SECONDS)
        except TimeoutError:
            self._is_silent = True  # do not wait again for each search
            return False
        except Exception:  # each kind of store raises its own exceptions
            return False
        return "result" in run.data.tags and run.info.lifecycle_stage == "active"


def _files(folder: Path) -> dict[str, str]:
    """The digest of each file. Pooling the outer folds rewrites `search.json`, so it has none."""
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): "" if path.name == SEARCH else file_digest(path)
        for path in paths
    }


def _signature(key: str, content: bytes) -> bytes:
    return hmac.digest(_secret(state_folder()), key.encode() + content, "sha256")


@cache
def _secret(folder: Path) -> bytes:
    path = folder / "signing-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=folder) as file, suppress(FileExistsError):
            file.write(os.urandom(_SECRET_BYTES))
            file.flush()
            os.link(file.name, path)  # atomic, and readable by the user alone
    if hasattr(os, "getuid") and path.stat().st_uid != os.getuid():  # as in a shared /tmp
        raise PermissionError(path)
    return path.read_bytes()
