"""Log searches to MLflow: one run for each search, with child runs for its trials.

`tracker` listens to a search and builds `records`. `sender` has `delivery` send them through
`store`, and saves what cannot be sent in the `outbox`. `models` writes the logged model, and
`pyfunc` loads it. `study` adds an experiment's systems and report, and `views` configures MLflow's
user interface.
"""

from metaopt.tracking.conventions import destination_of, without_autologging
from metaopt.tracking.records import Destination
from metaopt.tracking.store import check_store
from metaopt.tracking.tracker import Tracker

__all__ = ["Destination", "Tracker", "check_store", "destination_of", "without_autologging"]
