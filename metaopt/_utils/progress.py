"""Progress bars on standard error, shown only for work that takes over a second."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from tqdm.auto import tqdm

T = TypeVar("T")


def progress_bar(description: str, total: int | None = None, **options: Any) -> "tqdm[Any]":
    """A bar that appears after a second, and redraws rarely when it is written to a log."""
    interval = 0.2 if sys.stderr.isatty() else 15.0
    defaults: dict[str, Any] = {
        "delay": 1,
        "mininterval": interval,
        "maxinterval": 60,
        "leave": False,
    }
    return tqdm(desc=description, total=total, dynamic_ncols=True, **(defaults | options))


def track(items: Iterable[T], description: str, unit: str = "doc") -> Iterable[T]:
    return cast("Iterable[T]", progress_bar(description, iterable=items, unit=unit))
