"""The errors and warnings that users see."""

import difflib
import warnings
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the input or the settings. The message gives its location and the fix."""


class Notice(UserWarning):
    """A warning about the data or the settings, which does not stop the work."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for an unknown name, which suggests the most similar known one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 25 else ""
    return UserError(f"unknown {kind} {name!r}.{advice}{listing}")
