"""The folders of the cache and of downloaded corpora."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

_ABANDONED_AFTER_SECONDS = 24 * 3600


def cache_folder() -> Path:
    return _named_by("METAOPT_CACHE") or _users_cache()


def corpora_folder() -> Path:
    return _named_by("METAOPT_CORPORA") or _users_cache() / "corpora"


def evict(folder: Path, room: int) -> None:
    """Delete the least recently used files or subfolders, until the rest fit in `room` bytes."""
    with suppress(OSError):
        for entry in sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime):
            if entry.suffix in (".draft", ".lock"):
                should_delete = time.time() - entry.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            else:
                files = entry.glob("*") if entry.is_dir() else [entry]
                room -= sum(file.stat().st_size for file in files)
                should_delete = room < 0
            if should_delete:
                shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink()


def _named_by(variable: str) -> Path | None:
    return Path(folder).expanduser() if (folder := os.environ.get(variable)) else None


def _users_cache() -> Path:
    from platformdirs import user_cache_path  # imported late, so that scoring starts quickly

    return user_cache_path("metaopt")
