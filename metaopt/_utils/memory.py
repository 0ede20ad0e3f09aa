"""Find out how much memory is available, and refuse work that needs more."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from metaopt.errors import UserError

VARIABLE = "METAOPT_MEMORY_GB"
_NEGLIGIBLE_BYTES = 1 << 26


def fits_in_memory(size: int) -> bool:
    return size < _NEGLIGIBLE_BYTES or size <= available()


def require_memory(size: int, what: str, fix: str) -> None:
    """Raise a `UserError` if `size` bytes are not available for `what`."""
    if not fits_in_memory(size):
        raise UserError(
            f"{what} needs about {format_size(size)} of memory, and the limit is the "
            f"{format_size(available())} that is free. {fix}"
        )


def available() -> int:
    """Return the bytes this process may still allocate, within container or batch job limits."""
    if given := os.environ.get(VARIABLE):
        try:
            return int(float(given) * 1e9)
        except (ValueError, OverflowError):
            raise UserError(f"{VARIABLE} is {given!r}. Give a number of gigabytes.") from None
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


def format_size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
