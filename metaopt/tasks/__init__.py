"""What is learned, and the way from a learner's scores to a response."""

from metaopt.tasks.coreference import Coreference
from metaopt.tasks.resolver import Resolver
from metaopt.tasks.task import Applied, Prepared, Reader, Rows, Task, Units

__all__ = ["Applied", "Coreference", "Prepared", "Reader", "Resolver", "Rows", "Task", "Units"]
