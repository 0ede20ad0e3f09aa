"""Which job goes to which worker. A wrong choice costs only time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from metaopt.search.jobs import Job
from metaopt.tasks import Units


class Placement:
    """A job goes where its fit or its parent's is cached, unless that would leave a worker idle."""

    def __init__(self) -> None:
        self._holders: dict[tuple[str, Units], set[str]] = defaultdict(set)

    def note(self, job: Job, worker: str) -> None:
        """To fit a candidate, a worker fits all of its ancestors."""
        for fit in _fits(job):
            self._holders[fit].add(worker)

    def has_home(self, job: Job) -> bool:
        return any(self._holders.get(fit) for fit in _fits(job))

    def choose(self, jobs: Sequence[Job], workers: Sequence[str]) -> tuple[Job, str]:
        """The pair that repeats the fewest fits; of equals, the first."""
        known = {job: [h for fit in _fits(job) if (h := self._holders.get(fit))] for job in jobs}
        return min(
            product(jobs, workers),
            key=lambda pair: sum(pair[1] not in holders for holders in known[pair[0]]),
        )


def _fits(job: Job) -> list[tuple[str, Units]]:
    candidate = job.candidates[0]
    family = [candidate, *(ancestor for ancestor, _ in candidate.lineage)]
    return [(each.fit_digest, job.split.train) for each in family]
