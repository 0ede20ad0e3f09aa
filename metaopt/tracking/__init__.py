"""Log searches to MLflow: one run for each search, with child runs for its trials.

`tracker` listens to a search and builds `records`, which `delivery` sends through `store`. What
cannot be sent is saved in the `outbox`. `sqlite` works directly on a local store, `pyfunc` is the
logged model, and `views` configures MLflow's user interface.
"""

from metaopt.tracking.tracker import Tracker

__all__ = ["Tracker"]
