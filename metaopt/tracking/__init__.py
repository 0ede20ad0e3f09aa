"""MLflow, as a listener: one run for a search, and a child run for each trial."""

from metaopt.tracking.tracker import Tracker

__all__ = ["Tracker"]
