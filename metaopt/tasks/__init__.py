"""What is learned, and the way from a learner's scores to a response."""

from metaopt.tasks.coreference import Coreference
from metaopt.tasks.pairs import OwnPairs, PairsReader
from metaopt.tasks.resolver import Resolver
from metaopt.tasks.table import Table, TableReader
from metaopt.tasks.task import Applied, Prepared, Reader, Rows, Task, Units

# The only classes that a model file can ask for, by these names.
READERS: dict[str, type[Reader]] = {
    "coreference": Resolver,
    "table": TableReader,
    "pairs": PairsReader,
}

__all__ = [
    "READERS",
    "Applied",
    "Coreference",
    "OwnPairs",
    "Prepared",
    "Reader",
    "Resolver",
    "Rows",
    "Table",
    "Task",
    "Units",
]
