"""Short hashes of content, equal in every process and on every machine."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np


def digest(*parts: object) -> str:
    """Hash arrays by their bytes, and anything else by its repr."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(repr(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def package_digest(part: str) -> str:
    """Hash the source and the word lists in one folder or file of `metaopt`."""
    root = Path(__file__).parents[1] / part
    if not root.exists():  # as empty, it would hide every later change to that code
        raise FileNotFoundError(root)
    files = [root] if root.is_file() else sorted([*root.rglob("*.py"), *root.rglob("*.toml")])
    return digest(*(file.read_bytes() for file in files))
