"""Tell the callbacks of scikit-learn's `set_callbacks` of each fit."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from typing import Any

from metaopt.searchcv.fitting import Sample


class Callbacks:
    """They are called in this process, so a copy that is sent to another is silent."""

    def __init__(self, search: Any = None, context: Any = None) -> None:
        self._search, self._context, self._numbers = search, context, count()

    def __reduce__(self) -> tuple[Any, ...]:
        return Callbacks, ()

    @contextmanager
    def fitting(self, name: str, sample: Sample, estimator: Any = None) -> Iterator[None]:
        """Report a task. An `estimator` that is fitted here gets the callbacks that propagate."""
        if not getattr(self._search, "_skl_callbacks", None):
            yield
            return
        task = self._context.subcontext(task_name=name, task_id=next(self._numbers))
        facts = {"estimator": self._search, "X": sample.X, "y": sample.y}
        with nullcontext() if estimator is None else task.propagate_callback_context(estimator):
            task.call_on_fit_task_begin(**facts)
            try:
                yield
            finally:
                task.call_on_fit_task_end(**facts)
