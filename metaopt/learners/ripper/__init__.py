"""RIPPER (Cohen, 1995): an ordered list of rules, learned class by class.

`estimator` defines the estimator and orders the classes. `induction` learns the rules of one class,
`growth` grows one rule, and `table` indexes the training rows. `rulelist` holds the fitted rules
and predicts with them.
"""

from metaopt.learners.ripper.estimator import Ripper

__all__ = ["Ripper"]
