"""The time by which budgets are kept.

It stands still while numba compiles. Otherwise the first search after installing would spend its
budget on that, and end with a much worse model than the second.
"""

from time import monotonic


class WorkingTime:
    """numba compiles on one thread at a time, so pauses nest and never overlap."""

    def __init__(self) -> None:
        self._paused, self._since, self._depth = 0.0, 0.0, 0

    def now(self) -> float:
        return (self._since if self._depth else monotonic()) - self._paused

    def pause(self) -> None:
        self._since = self._since if self._depth else monotonic()
        self._depth += 1

    def resume(self) -> None:
        if self._depth == 1:
            self._paused += monotonic() - self._since
        self._depth -= 1


WORKING_TIME = WorkingTime()
now = WORKING_TIME.now
