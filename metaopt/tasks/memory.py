"""Estimate the memory that a search needs, and find out how much is available."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from metaopt.errors import UserError

_VARIABLE = "METAOPT_MEMORY_GB"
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
        fix = f"Set window = {fitting}, which needs {_size(estimate_at(fitting).least)}"
    raise UserError(
        f"with window = {window or 'all'}, a search needs about {_size(need.least)} of memory, "
        f"{_size(need.table)} of it for the pair table, and {_size(free)} is free. {fix}. A "
        'sampling.scheme such as "soon" makes each fit smaller but not the table; with one, you '
        f"can overrule this estimate by setting {_VARIABLE}."
    )


def available() -> int:
    """Return the bytes this process may still allocate, within container or batch job limits."""
    if given := os.environ.get(_VARIABLE):
        try:
            return int(float(given) * 1e9)
        except (ValueError, OverflowError):
            raise UserError(f"{_VARIABLE} is {given!r}. Give a number of gigabytes.") from None
    limits = [psutil.virtual_memory().available, *control_group_rooms(Path("/"))]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(limit - process.memory_info().vms)
    return max(int(min(limits)), 0)


def control_group_rooms(root: Path) -> Iterator[int]:
    """Yield the free bytes of each Linux control group (v1 or v2) that contains this process."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:
            mount, limit, held = "sys/fs/cgroup", "memory.max", "anon"
        elif "memory" in controllers.split(","):
            mount, limit, held = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / mount / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # "max" means that there is no limit
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(usage[held])


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
