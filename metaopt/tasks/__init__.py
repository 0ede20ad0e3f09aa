"""What is learned, and the way from a learner's scores to a response."""

from metaopt.tasks.coreference import Coreference
from metaopt.tasks.resolver import Resolver
from metaopt.tasks.task import Applied, Prepared, Reader, Rows, Task, Units

# The only classes that a model file can ask for, by these names.
READERS: dict[str, type[Reader]] = {"coreference": Resolver}

__all__ = ["READERS", "Applied", "Coreference", "Prepared", "Reader", "Rows", "Task", "Units"]
