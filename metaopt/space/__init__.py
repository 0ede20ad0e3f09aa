"""Search spaces, their dimensions, and the candidates that a search evaluates."""

from metaopt.space.candidate import Candidate, Outcome, Step, Values
from metaopt.space.conversion import as_dimension
from metaopt.space.dimensions import Choice, Dimension, Integer, Real, Value
from metaopt.space.space import GROUPS, Space

__all__ = [
    "GROUPS",
    "Candidate",
    "Choice",
    "Dimension",
    "Integer",
    "Outcome",
    "Real",
    "Space",
    "Step",
    "Value",
    "Values",
    "as_dimension",
]
