"""Measure how much a model of any kind relies on each feature, by shuffling that feature."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.model.model import Model
from metaopt.tasks import Rows
from metaopt.tasks.folds import strata_of
from metaopt.tasks.task import Mask, Scores

_ROWS = 200
_MAX_FEATURES = 500  # the work grows with their square
_FEATURES_AT_ONCE = 25


def importances(model: Model, rows: Rows) -> dict[str, float]:
    """Return each feature's share of the change in predictions that shuffling causes.

    `rows` are training rows. It is empty if no feature has an effect, or there are too many.
    """
    members = model.members or ((model, 1.0),)
    if not len(rows.labels) or max(len(each.columns) for each, _ in members) > _MAX_FEATURES:
        return {}
    rng = np.random.default_rng(0)
    sample = _balanced_sample(rows.labels, rng)
    order = rng.permutation(int(sample.sum()))
    changes: dict[str, Any] = defaultdict(float)
    for member, weight in members:
        for name, change in _changes(member, rows, sample, order):
            changes[name] = changes[name] + weight * change
    sizes = {name: float(np.abs(change).mean()) for name, change in changes.items()}
    total = sum(sizes.values())
    return {name: round(size / total, 12) for name, size in sizes.items()} if total > 1e-15 else {}


def _balanced_sample(labels: NDArray[Any], rng: np.random.Generator) -> Mask:
    """The classes count equally, or a rare class would hardly show."""
    labels = strata_of(labels)
    classes, sample = np.unique(labels), np.zeros(len(labels), bool)
    for each in classes:
        sample[rng.permutation(np.flatnonzero(labels == each))[: 1 + _ROWS // len(classes)]] = True
    return sample


def _changes(
    model: Model, rows: Rows, sample: Mask, order: NDArray[np.intp]
) -> Iterator[tuple[str, Scores]]:
    fitted, groups = model.fitted, rows.groups[sample]
    table = rows.input_for(fitted, model.columns, sample)
    predict = fitted.scores if fitted.predicts_numbers else fitted.probabilities
    before, places = predict(table, groups), defaultdict(list)
    for place, column in enumerate(fitted.columns):
        places[column.source or column.name].append(place)
    names = list(places)
    for start in range(0, len(names), _FEATURES_AT_ONCE):
        some = names[start : start + _FEATURES_AT_ONCE]
        copies = [_shuffled(table, name, places[name], order) for name in some]
        joined: Any = (
            pd.concat(copies, ignore_index=True) if fitted.takes_frame else np.vstack(copies)
        )
        after = predict(joined, np.tile(groups, len(some)))
        yield from zip(some, after.reshape(len(some), *before.shape) - before, strict=True)


def _shuffled(table: Any, name: str, places: list[int], order: NDArray[np.intp]) -> Any:
    """Shuffle one of the user's columns, or all features that are made from it."""
    copy = table.copy()
    if isinstance(table, pd.DataFrame):
        copy[name] = table[name].array[order]
    else:
        copy[:, places] = table[:, places][order]
    return copy
