"""Ordinary classification: rows with a class each."""

from metaopt.tasks.table.reader import TableReader
from metaopt.tasks.table.task import Table

__all__ = ["Table", "TableReader"]
