"""The interface between a search and its data, and the tasks `Table` and `OwnPairs`."""

from metaopt.tasks.pairs import OwnPairs, PairsReader
from metaopt.tasks.table import Table, TableReader
from metaopt.tasks.task import Applied, Prepared, Reader, Rows, Task, TrainingData, Units

__all__ = [
    "Applied",
    "OwnPairs",
    "PairsReader",
    "Prepared",
    "Reader",
    "Rows",
    "Table",
    "TableReader",
    "Task",
    "TrainingData",
    "Units",
]
