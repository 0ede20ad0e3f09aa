"""Where the variance comes from. Only random trials can say: a search crowds where it gains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from metaopt._utils.formatting import counted
from metaopt.report.plotting import COLOURS, GREY, INK
from metaopt.report.study.blocks import Block, Cell, Gap, Number, Picture, Table
from metaopt.report.study.drawing import panels, picture
from metaopt.report.study.model import Dataset, StoredSearch, grouped
from metaopt.report.study.variance import (
    BETWEEN,
    FEWEST_TRIALS,
    MOST_TRIALS,
    REST,
    Sample,
    Share,
    variance_shares,
)
from metaopt.report.study.wording import PLACES, listed

_SOURCES = {
    BETWEEN: "Learner",
    "features": "Features",
    "learner": "Parameters",
    "sampling": "Sampling",
    "mentions": "Mentions",
    "decoding": "Decoding",
    REST: "Interactions and the rest",
}


def sources(dataset: Dataset) -> Iterator[Block]:
    random = [search for search in dataset.searches if search.method == "random"]
    if not random:
        yield Gap(
            "The shares of variance due to learner, features, parameters and sampling need "
            "random trials, since a search's are biased. Add the strategy random."
        )
        return
    # Two random strategies may vary different groups, and their trials would not mix.
    by_title = grouped(random, lambda search: search.strategy)
    title = max(by_title, key=lambda t: (len(by_title[t]), len(by_title[t][0].varied)))
    searches = by_title[title]
    failures = sum(trial.score is None for search in searches for trial in search.trials)
    if failures and searches[0].is_raced:
        yield Gap(
            "Racing dropped the worst random trials, so the shares of variance cannot be "
            "estimated. Set racing = false under [validation]."
        )
        return
    samples = {name: _sample(own) for name, own in grouped(searches, lambda s: s.learner).items()}
    sizes = {name: min(len(sample.scores), MOST_TRIALS) for name, sample in samples.items()}
    if few := [f"{name} has {size}" for name, size in sizes.items() if size < FEWEST_TRIALS]:
        yield Gap(
            f"The shares of variance need {FEWEST_TRIALS} distinct random trials of each learner, "
            f"and {listed(few)}. Give random more trials, budget or seeds."
        )
        return
    if np.ptp(np.concatenate([sample.scores for sample in samples.values()])) == 0:
        yield Gap("All random trials score the same, so there is no variance to share out.")
        return
    shares = variance_shares(list(samples.values()))
    shares = {source: shares[name] for name, source in _SOURCES.items() if name in shares}
    caption = (
        f"Estimated shares of the variance among random trials on {PLACES[dataset.validation]} "
        f"({listed(f'{size} of {name}' for name, size in sizes.items())}), with one standard "
        "error. They hold for the ranges searched: a wider range earns a larger share."
    )
    if failures:
        caption += f" Left out: {counted(failures, 'failed trial')}."
    yield _picture(shares, caption)
    yield Table("variance", caption, [_row(*each) for each in shares.items()])
    if len(samples) == 1:
        yield Gap("The learner's own share needs random trials of a second learner.")


def _sample(searches: Sequence[StoredSearch]) -> Sample:
    """Without the starting point, which is not random, and the differences between splits."""
    drawn = [
        [(t.values, t.score) for t in search.trials if t.score is not None and t.values]
        for search in searches
    ]
    drawn = [[t for t in own if t[0] != s.start] for own, s in zip(drawn, searches, strict=True)]
    level = fmean([score for own in drawn for _, score in own] or [0])
    scores, values = defaultdict(list), {}
    for own in filter(None, drawn):
        shift = level - fmean(score for _, score in own)
        for candidate, score in own:  # outer folds repeat a seed's candidates
            values[key := repr(candidate)] = candidate
            scores[key].append(score + shift)
    return Sample(list(values.values()), np.round([fmean(each) for each in scores.values()], 12))


def _picture(shares: dict[str, Share], caption: str) -> Picture:
    figure, (axes,) = panels(1, height=0.3 * len(shares) + 0.3)
    axes.barh(
        list(shares),
        [100 * each.share for each in shares.values()],
        0.6,
        xerr=[100 * each.error for each in shares.values()],
        color=[*[COLOURS[0]] * (len(shares) - 1), GREY],
        error_kw={"ecolor": INK, "elinewidth": 1, "capsize": 2},
    )
    axes.set(xlim=(0, 100), xlabel="Share of the variance (%)")
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.grid(axis="x")
    return picture("variance", caption, figure)


def _row(source: str, each: Share) -> dict[str, Cell]:
    share, error = (Number(round(100 * x, 1), f"{100 * x:.0f}") for x in (each.share, each.error))
    return {"Source": source, "Share (%)": share, "Standard error": error}
