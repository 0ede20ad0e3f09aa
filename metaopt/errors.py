"""How the product tells a user what went wrong."""

import difflib
import warnings
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake that the user can mend. The message names the file, the place and the mend."""


class Notice(UserWarning):
    """Something that the user should know, which does not stop the work."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a wrong name, with the nearest right one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 25 else ""
    return UserError(f"unknown {kind} {name!r}.{advice}{listing}")
