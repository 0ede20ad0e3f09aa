"""The task of classifying the rows of a table."""

from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.task import Table

__all__ = ["Table", "TableReader"]
