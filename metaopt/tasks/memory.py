"""Estimate the memory that a search needs."""

from collections.abc import Callable
from dataclasses import dataclass

from metaopt._utils.memory import VARIABLE, available, format_size
from metaopt.errors import UserError

_CACHES_BYTES = 1 << 30  # the upper bound of the trainer's caches
_CACHES_PER_ROW = 500
_SHARED_PER_ROW = 22  # the row numbers, labels and groups of a split
_FIT_PER_ROW = 64  # weights, scores and a tree learner's arrays; the features come on top
_WINDOWS = (1000, 500, 200, 100, 50, 20, 10)


@dataclass(frozen=True)
class MemoryEstimate:
    """Bytes needed by the built-in tree and rule learners. Other learners may need more."""

    table: int = 0
    shared: int = 0
    each_job: int = 0

    @classmethod
    def of(cls, rows: int, table: int, columns: int) -> "MemoryEstimate":
        shared = rows * _SHARED_PER_ROW + min(rows * _CACHES_PER_ROW, _CACHES_BYTES)
        return cls(table, shared, rows * (columns + _FIT_PER_ROW))

    @property
    def least(self) -> int:
        """The bytes needed to run a single job."""
        return self.table + self.shared + self.each_job

    def jobs_that_fit(self, wanted: int) -> int:
        """Return how many of the wanted jobs fit in memory. Call it after the table is built."""
        if not self.each_job:
            return wanted
        return max(1, min(wanted, (available() - self.shared) // self.each_job))


def require_room(estimate_at: Callable[[int | None], MemoryEstimate], window: int | None) -> None:
    """Raise a `UserError` if even a single job would not fit in memory with this window."""
    need, free = estimate_at(window), available()
    if need.least <= free:
        return
    fitting = next((w for w in _WINDOWS if estimate_at(w).least <= free), None)
    fix = "Use fewer documents"
    if fitting is not None:
        fix = f"Set window = {fitting}, which needs {format_size(estimate_at(fitting).least)}"
    raise UserError(
        f"with window = {window or 'all'}, a search needs about {format_size(need.least)} of "
        f"memory, {format_size(need.table)} of it for the pair table, and {format_size(free)} is "
        f'free. {fix}. A sampling.scheme such as "soon" makes each fit smaller but not the table; '
        f"with one, you can overrule this estimate by setting {VARIABLE}."
    )
