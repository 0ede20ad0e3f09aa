"""Read the columns of a user's table, and turn them into features."""

from metaopt.tasks.columns.choice import ColumnOptions, Survey
from metaopt.tasks.columns.encoder import Cells, Encoder, Matrix

__all__ = ["Cells", "ColumnOptions", "Encoder", "Matrix", "Survey"]
