"""What is left of a search that does not reach its end."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from metaopt.corpus.storage import write_bytes
from metaopt.errors import UserError
from metaopt.report.search_files import BEST, best_file
from metaopt.search import Listener, Trial
from metaopt.tabular import percent


@dataclass(frozen=True)
class BestOnStop(Listener):
    title: str
    metric: str
    folder: Path | None

    def stopped(self, cause: BaseException, best: Trial | None) -> None:
        if best is None:
            return
        message = f"{self.title}: the best so far has {self.metric} {percent(best.score)}"
        message += f" on {best.scored_on}."
        if self.folder is not None:
            with suppress(UserError):  # a full disk may be why it stopped
                write_bytes(self.folder / BEST, best_file(best))
                message += f" Its values are in {self.folder / BEST}"
        print(message, file=sys.stderr)
