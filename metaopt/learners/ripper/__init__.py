"""RIPPER (Cohen, 1995): an ordered list of rules, learned class by class."""

from metaopt.learners.ripper.estimator import Ripper

__all__ = ["Ripper"]
