"""One candidate, trained, decoded and scored."""

from dataclasses import dataclass, field

from metaopt.digests import digest
from metaopt.metrics import Counts
from metaopt.search.splits import Split
from metaopt.space import Candidate


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    on: tuple[Split, ...]
    score: float  # pooled over the splits; -inf where it failed
    counts: Counts = field(compare=False, repr=False)  # the metric's, split after split
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)  # of work, summed over the splits
    elapsed: float = field(default=0.0, compare=False)  # from the search's start to its own end

    @property
    def scored_on(self) -> str:
        """One of "train", "folds" and "dev", or "holdout" for any other splits."""
        first = self.on[0]
        is_whole = len(set(self.on)) == len(self.on) == first.scheme_size
        is_one_scheme = all(split.scheme == first.scheme for split in self.on)
        return first.scheme if is_whole and is_one_scheme else "holdout"

    @property
    def digest(self) -> str:
        return trial_digest(self.candidate, self.on)


def trial_digest(candidate: Candidate, on: tuple[Split, ...]) -> str:
    return digest(candidate.digest, *(split.digest for split in on))
