"""Follow what a program has told MLflow: its experiment, its active run, and autologging.

Each of these needs MLflow to be imported already, so a search without them imports nothing.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from metaopt.tracking.records import USUAL_EXPERIMENT, Destination

_SUSPENDING = threading.Lock()


def destination_of(given: bool | str | Destination, usual: str = USUAL_EXPERIMENT) -> Destination:
    """The experiment of the `given` name, or else MLflow's current one, or else the `usual` one."""
    if isinstance(given, Destination):
        return given
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    parent = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")
    if isinstance(given, str):
        return Destination(given, None, parent)
    # `mlflow.set_experiment` sets the first variable.
    number = active.info.experiment_id if active else os.environ.get("MLFLOW_EXPERIMENT_ID")
    return Destination(os.environ.get("MLFLOW_EXPERIMENT_NAME") or usual, number or None, parent)


@contextmanager
def without_autologging() -> Iterator[None]:
    """Autologging would make a run of every fit. Its switch is global, and does not nest."""
    autologging = sys.modules.get("mlflow.utils.autologging_utils")
    if autologging is None or not _SUSPENDING.acquire(blocking=False):
        yield
        return
    try:
        with autologging.disable_autologging():
            yield
    finally:
        _SUSPENDING.release()
