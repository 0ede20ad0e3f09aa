"""The folders of the cache and of downloaded corpora."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return _named_by("METAOPT_CACHE") or _users_cache()


def corpora_folder() -> Path:
    return _named_by("METAOPT_CORPORA") or _users_cache() / "corpora"


def _named_by(variable: str) -> Path | None:
    return Path(folder).expanduser() if (folder := os.environ.get(variable)) else None


def _users_cache() -> Path:
    from platformdirs import user_cache_path  # imported late, so that scoring starts quickly

    return user_cache_path("metaopt")
