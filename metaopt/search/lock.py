"""One search at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from metaopt.errors import UserError


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder against other searches. The system frees it when the process dies."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"{folder} is in use by another search. Wait for it, or choose another output folder."
        ) from None
    except OSError as error:
        raise UserError(
            f"{folder}: cannot write there: {error.strerror}. Choose another output folder."
        ) from error
    try:
        yield
    finally:
        lock.release()
