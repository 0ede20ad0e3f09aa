"""A trial: one candidate, fitted and scored on some splits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from metaopt._utils import notebook
from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.metrics import Counts, Metric, Scale
from metaopt.metrics.significance import lead
from metaopt.search.splits import Split, disjoint_runs
from metaopt.space import Candidate, Value

KINDS = ("train", "holdout", "folds", "dev")  # what a trial may be `scored_on`
FEATURES = "features"  # the objective that counts a candidate's features, and is minimised


@dataclass(frozen=True, repr=False)
class Trial:
    """The outcome of one candidate on some splits, as `Search.evaluate` returns it.

    Attributes
    ----------
    candidate : Candidate
        The values and weight steps that were tried.
    on : tuple of Split
        The splits on which it was scored. Scores on different splits are not comparable.
    score : float
        The metric over the pooled counts of all splits, or -inf if the trial failed. Higher is
        better, so a loss is negated here; `value` has it as it is.
    counts : ndarray
        The metric's counts, a row for each document, in the order of the splits.
    error : str or None
        Why it failed.
    seconds : float
        Its working time, summed over the splits.
    elapsed : float
        The seconds from the start of the search to the end of this trial.
    is_tuned : bool
        Whether the trial chose the decoding in `candidate` itself, on these splits.
    split_sizes : tuple of int
        The number of rows of `counts` that each split gave.
    scores : mapping of str to float
        The value of the metric and of each further objective, by name. Empty if the trial failed.
    scales : tuple of Scale
        The direction and unit of each of them.
    is_cut_short : bool
        Whether `max_seconds` stopped the learner early, with fewer trees or epochs.
    """

    candidate: Candidate
    on: tuple[Split, ...]
    score: float
    counts: Counts = field(compare=False)
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)
    elapsed: float = field(default=0.0, compare=False)
    is_tuned: bool = False
    split_sizes: tuple[int, ...] = field(default=(), compare=False)
    scores: Mapping[str, float] = field(default_factory=dict, compare=False)
    scales: tuple[Scale, ...] = field(default=(Scale(),), compare=False)
    is_cut_short: bool = field(default=False, compare=False)

    @property
    def value(self) -> float:
        """The score as people read it: a loss or a cost is positive."""
        return self.scales[0].value(self.score)

    @property
    def shown(self) -> str:
        """The value as text."""
        return self.scales[0].format(self.value)

    @property
    def fitness(self) -> tuple[float, ...]:
        """The score and the further objectives, with signs such that higher is always better."""
        further = list(zip(self.scales, self.scores.values(), strict=False))[1:]
        return self.score, *(scale.value(value) for scale, value in further)

    @property
    def split_counts(self) -> list[Counts]:
        """The counts of each split. A trial that racing dropped has those of its first splits."""
        return np.split(self.counts, np.cumsum(self.split_sizes[:-1], dtype=int))

    @property
    def scored_on(self) -> str:
        """One of "train", "folds" and "dev", or "holdout" for any other splits."""
        first = self.on[0]
        is_whole = len(set(self.on)) == len(self.on) == first.scheme_size
        is_one_scheme = all(split.scheme == first.scheme for split in self.on)
        return first.scheme if is_whole and is_one_scheme else "holdout"

    @property
    def digest(self) -> str:
        """A hash of the candidate and the splits, which identifies the trial in a journal."""
        return trial_digest(self.candidate, self.on, self.is_tuned)

    def __repr__(self) -> str:
        if self.error:
            return f"<Trial: failed on {self.scored_on}: {self.error:.100}>"
        features = sum(map(bool, self.candidate.values.group("features").values()))
        steps = f" and {counted(len(s), 'step')} of weights" if (s := self.candidate.steps) else ""
        uses = counted(features, "feature") + steps
        return f"<Trial: {self.value:.4f} on {self.scored_on}, with {uses}>"

    def _repr_html_(self) -> str:
        candidate = self.candidate
        outcome = f"failed on {self.scored_on}: {self.error}"
        if not self.error:
            outcome = f"{self.shown}{self.scales[0].unit} on {self.scored_on}"
        return notebook.card(
            f"Trial: {outcome}", notebook.settings(candidate.values, candidate.steps)
        )


def trial_digest(candidate: Candidate, on: tuple[Split, ...], is_tuned: bool = False) -> str:
    asked = (candidate.fit_digest, "tuned") if is_tuned else (candidate.digest,)
    return digest(*asked, *(split.digest for split in on))


def split_numbers(trials: Sequence[Trial]) -> list[int]:
    """Number the distinct sets of splits. Two holdouts have one kind but are not comparable."""
    numbers: dict[tuple[str, ...], int] = {}
    keys = (tuple(split.digest for split in trial.on) for trial in trials)
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def trial_rows(trials: Sequence[Trial]) -> list[dict[str, Value]]:
    """A row for each trial. Each kind of score has its own column, as they are not comparable."""
    kinds = [kind for kind in KINDS if any(trial.scored_on == kind for trial in trials)]
    further = next((list(trial.scores)[1:] for trial in trials if trial.scores), [])
    has_cut = any(trial.is_cut_short for trial in trials)
    return [
        {
            "trial": number,
            **{f"score_{kind}": None for kind in kinds},
            f"score_{trial.scored_on}": None if trial.error else trial.value,
            **{f"objective_{name}": trial.scores.get(name) for name in further},
            "scored_on": trial.scored_on,
            "splits": splits,
            "error": trial.error,
            "seconds": trial.seconds,
            "elapsed": trial.elapsed,
            **({"is_cut_short": trial.is_cut_short} if has_cut else {}),
            "steps": " > ".join(map(repr, trial.candidate.steps)),
            **trial.candidate.values,
        }
        for number, (trial, splits) in enumerate(zip(trials, split_numbers(trials), strict=True))
    ]


def lead_of(first: Trial, second: Trial, metric: Metric) -> float:
    """In standard errors. Repeats of the folds score the same data, and add no evidence."""
    return lead(metric, first.counts, second.counts) / math.sqrt(len(disjoint_runs(first.on)))
