"""Jobs on the cores of this machine. The kernels release the GIL, so threads share one table."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice

from metaopt.search.jobs import Job, Part
from metaopt.search.timeouts import POLL_SECONDS, Errand
from metaopt.search.trainer import Trainer


@dataclass(frozen=True)
class Threads:
    trainer: Trainer
    cores: int
    max_seconds: float = math.inf

    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        waiting = iter(jobs)
        running: dict[Errand[list[Part]], Job] = {}
        threads = max(1, self.cores // max(count, 1))  # a learner gets the cores that jobs leave

        def fill() -> None:
            for job in islice(waiting, self.cores - len(running)):
                running[Errand(partial(job.run, self.trainer, threads, self.max_seconds))] = job

        try:
            fill()
            while running:
                wait(running, POLL_SECONDS, FIRST_COMPLETED)
                done = [errand for errand in running if errand.done()]
                ended = [(running.pop(errand), errand.result()) for errand in done]
                fill()  # first, so that no core waits for the journal
                yield from ended
        finally:
            for errand in running:
                errand.abandon()
