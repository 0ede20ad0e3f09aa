"""The task of predicting a class or a number for each row of a table."""

from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.task import Table

__all__ = ["Table", "TableReader"]
