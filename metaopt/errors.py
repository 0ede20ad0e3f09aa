"""The errors and warnings that users see."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LEAKS: ContextVar[list[str]] = ContextVar("leaks")


class UserError(ValueError):
    """A mistake in the input or the settings. The message gives its location and the fix."""


class Notice(UserWarning):
    """A warning about the data or the settings, which does not stop the work."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def warn_of_leak(message: str) -> None:
    """Warn that scores may be too high. The warning is also kept with the results."""
    _LEAKS.get([]).append(message)
    notify(message)


@contextmanager
def recorded_leaks() -> Iterator[list[str]]:
    """Collect this thread's `warn_of_leak` messages, whatever the warning filters are."""
    token = _LEAKS.set([])
    try:
        yield _LEAKS.get()
    finally:
        _LEAKS.reset(token)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for an unknown name, which suggests the most similar known one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 25 else ""
    return UserError(f"unknown {kind} {name!r}.{advice}{listing}")
