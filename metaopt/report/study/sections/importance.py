"""Sections on which features and which settings mattered, for every learner."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import pandas as pd
from scipy import stats

from metaopt.metrics.significance import holm
from metaopt.report.study.blocks import Block, Cell, Number, Table, averaging_note
from metaopt.report.study.questions import LEVEL
from metaopt.results.study import Dataset, StoredSearch

_MOST_FEATURES = 20
_FEWEST_TRIALS, _BINS = 10, 3


def features(dataset: Dataset) -> Iterator[Block]:
    """One table has what became of each column, and what it is worth to each learner."""
    first = {s.learner: s for s in reversed(dataset.systems) if not s.is_rules}
    systems = dict(reversed(first.items())) | dataset.defaults | dataset.optimised
    shares: dict[str, dict[str, float]] = {}
    for learner, system in systems.items():
        known = [search.importances for search in system.searches if search.importances]
        names = dict.fromkeys(name for each in known for name in each)
        heading = learner if len(systems) > 1 else "Importance (%)"
        shares[heading] = {name: fmean(each.get(name, 0) for each in known) for name in names}
    fates = dataset.searches[0].columns
    highest = {
        n: max(own.get(n, -1) for own in shares.values()) for s in shares.values() for n in s
    }
    ranked = sorted(fates or highest, key=lambda name: -highest.get(name, -1))
    if not fates:
        ranked = [name for name in ranked if highest[name] > 0][:_MOST_FEATURES]
    rows: list[dict[str, Cell]] = [
        {
            "Column" if fates else "Feature": name,
            **{heading: _share(own.get(name)) for heading, own in shares.items()},
            "Used as": fates.get(name),
        }
        for name in ranked
    ]
    caption = "What became of each column. " * bool(fates)
    if highest:
        is_old = "written_in" in dataset.results
        effect, data = ("change", "training") if is_old else ("added error", "validation")
        caption += f"Each feature was shuffled among {data} rows. Its importance is its share of "
        caption += f"the {effect}, in percent."
        caption += f" These are the first {len(ranked)} of {len(highest)}." * (
            len(ranked) < len(highest)
        )
        caption += averaging_note(dataset)
    if rows:
        yield Table("importances", caption.strip(), rows)


def _share(share: float | None) -> Number | None:
    if share is None:
        return None
    return Number(round(100 * share, 2), f"{100 * share:.0f}", shade=min(2 * share, 1))


def settings(dataset: Dataset) -> Iterator[Block]:
    rows = [
        {"Learner": learner, **row}
        for learner, searches in dataset.learners.items()
        if not dataset.is_plain_fit
        for row in _effects(_ranked_trials(searches, dataset.validation))
    ]
    if not rows:
        return
    caption = (
        "The settings that go with good validation scores. Explained is the share of the variance "
        "in the trials' ranks (Kruskal and Wallis's ε², less its chance value). Listed are those "
        "that are significant after Holm's correction. Only "
        "random trials vary settings independently, so with others this shows association."
    )
    yield Table("settings", caption, rows)


def _ranked_trials(searches: Sequence[StoredSearch], kind: str) -> list[tuple[Any, float]]:
    """Each distinct setting with its mean rank. Trials are ranked within their own repetition."""
    trials = [
        {
            "repetition": str((search.repetition, search.problem["validation"])),
            "key": repr(t.values),
            "score": t.score,
        }
        for search in searches
        for t in search.trials
        if t.values and t.scored_on == kind and t.score is not None
    ]
    if not trials:
        return []
    values = {repr(t.values): t.values for search in searches for t in search.trials}
    frame = pd.DataFrame(trials)
    ranks = frame.groupby("repetition")["score"].rank(pct=True).groupby(frame["key"]).mean()
    return [(values[str(key)], float(rank)) for key, rank in ranks.items()]


def _effects(trials: list[tuple[Any, float]]) -> Iterator[dict[str, Cell]]:
    names = dict.fromkeys(
        n for values, _ in trials for n in values if not n.startswith("features.")
    )
    found = []
    for name in names:
        levels = _levels([(values[name], rank) for values, rank in trials if name in values])
        ranks, count = [rank for own in levels.values() for rank in own], len(levels)
        if len(ranks) >= max(_FEWEST_TRIALS, 2 * count) and count > 1 and len(set(ranks)) > 1:
            test = stats.kruskal(*levels.values())
            share = max(float(test.statistic - count + 1) / (len(ranks) - count), 0.0)
            best = max(levels, key=lambda level: fmean(levels[level]))
            found.append((share, float(test.pvalue), name, best, len(ranks)))
    found.sort(key=lambda each: -each[0])
    for place, p in enumerate(holm([each[1] for each in found])):
        share, _, name, best, size = found[place]
        if p < LEVEL:
            yield {
                "Setting": name,
                "Best values": best,
                "Trials": size,
                "Explained (%)": _share(share),
            }


def _levels(trials: list[tuple[Any, float]]) -> dict[str, list[float]]:
    """Group the ranks by value. Many numbers are divided into ranges of equal size."""
    numbers = [value for value, _ in trials if type(value) in (int, float)]
    names: dict[Any, str] = {}
    if len(set(numbers)) > _BINS:
        series = pd.Series(numbers)
        for _, own in series.groupby(pd.qcut(series, _BINS, labels=False, duplicates="drop")):
            ends = dict.fromkeys(f"{end:.3g}" for end in (own.min(), own.max()))
            names |= dict.fromkeys(own.tolist(), " to ".join(ends))
    levels = defaultdict(list)
    for value, rank in trials:
        is_number = type(value) in (int, float)
        levels[names.get(value, f"{value:.3g}") if is_number else str(value)].append(rank)
    return levels
