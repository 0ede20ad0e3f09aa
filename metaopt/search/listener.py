"""Callbacks through which progress bars, files and MLflow follow a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from metaopt.search.result import Result
from metaopt.search.trial import Trial
from metaopt.space import Value


class Listener:
    """Called on the search's thread, so it must be quick. Replayed trials are reported too."""

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        """`best` is the best so far on the same splits, if any has succeeded."""

    def recorded(self, table: str, row: Mapping[str, Value]) -> None:
        """The strategy added a row to one of its tables."""

    def began(self, stage: str) -> None:
        """The trials have ended, and a later stage begins, such as "fitting the model"."""

    def finished(self, result: Result) -> None:
        """The search is over, and its model is fitted."""

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        """The search was interrupted, or failed."""


@dataclass(frozen=True)
class Listeners(Listener):
    members: Sequence[Listener]

    def trial_ended(self, number: int, trial: Trial, best: Trial | None) -> None:
        for member in self.members:
            member.trial_ended(number, trial, best)

    def recorded(self, table: str, row: Mapping[str, Value]) -> None:
        for member in self.members:
            member.recorded(table, row)

    def began(self, stage: str) -> None:
        for member in self.members:
            member.began(stage)

    def finished(self, result: Result) -> None:
        for member in self.members:
            member.finished(result)

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        for member in self.members:
            member.stopped(cause, best)
