"""Sections on which features and which settings mattered, for every learner."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import pandas as pd
from scipy import stats

from metaopt.report.study.blocks import Block, Cell, Note, Number, Table, averaging_note
from metaopt.report.study.paired import LEVEL, holm
from metaopt.results.study import Dataset, StoredSearch

_MOST_FEATURES = 20
_FEWEST_TRIALS, _BINS = 10, 3


def features(dataset: Dataset) -> Iterator[Block]:
    first = {system.learner: system for system in reversed(dataset.systems)}
    systems = dict(reversed(first.items())) | dataset.defaults | dataset.optimised
    shares = {
        learner: pd.DataFrame([each.importances for each in system.searches]).fillna(0).mean()
        for learner, system in systems.items()
        if any(each.importances for each in system.searches)
    }
    if not shares:
        return
    frame = pd.DataFrame(shares)
    ranked = frame.max(axis=1).sort_values(ascending=False, kind="stable").index
    rows: list[dict[str, Cell]] = [
        {"Feature": name} | {learner: _share(own.get(name)) for learner, own in shares.items()}
        for name in ranked[:_MOST_FEATURES]
    ]
    caption = (
        "How much each learner's final model relies on a feature: its share, in percent, of the "
        "change in predicted probabilities when one feature is shuffled among training rows. An "
        "empty cell is a feature that the search dropped. Related features share their importance."
    )
    if len(ranked) > _MOST_FEATURES:
        caption += f" These are the {_MOST_FEATURES} most important of {len(ranked)}."
    yield Table("importances", caption + averaging_note(dataset), rows)


def _share(share: float | None) -> Number | None:
    if share is None:
        return None
    return Number(round(100 * share, 2), f"{100 * share:.0f}", shade=min(2 * share, 1))


def settings(dataset: Dataset) -> Iterator[Block]:
    rows = [
        {"Learner": learner, **row}
        for learner, searches in dataset.learners.items()
        for row in _effects(_ranked_trials(searches, dataset.validation))
    ]
    if not rows:
        yield Note(
            f"Which settings mattered takes {_FEWEST_TRIALS} distinct trials of a learner on "
            "validation. Add a strategy such as random."
        )
        return
    caption = (
        "The settings that go with high validation scores. Explained is the share of the variance "
        "in the trials' ranks (Kruskal and Wallis's ε², less its chance value). Listed are each "
        "learner's strongest setting and all that are significant after Holm's correction. Only "
        "random trials vary settings independently, so with others this shows association."
    )
    yield Table("settings", caption, rows)


def _ranked_trials(searches: Sequence[StoredSearch], kind: str) -> list[tuple[Any, float]]:
    """Each distinct setting with its mean rank. Trials are ranked within their own repetition."""
    trials = [
        {"repetition": str(search.repetition), "key": repr(t.values), "score": t.score}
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
        if p < LEVEL or not place:
            yield {
                "Setting": name,
                "Best values": best,
                "Trials": size,
                "Explained (%)": _share(share),
                "Significant": "yes" if p < LEVEL else "no",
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
