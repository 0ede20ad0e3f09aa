"""Measure what each feature is worth on unseen rows, by shuffling that feature among them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners.column import origin_of
from metaopt.model.model import Model
from metaopt.tasks import Rows
from metaopt.tasks.folds import strata_of
from metaopt.tasks.task import Mask, Scores

Members = Sequence[tuple[Model, float]]

_FEWEST_ROWS, _MOST_ROWS, _PREDICTIONS = 200, 1000, 15_000
_MAX_FEATURES = 500  # the work grows with their square
_FEATURES_AT_ONCE = 25
_CLEARLY = 2.0  # standard errors


def importances(folds: Sequence[tuple[Members, Rows]]) -> dict[str, float]:
    """Return each feature's share of the squared error that shuffling adds.

    Each fold has the models of a blend, and rows that they were not trained on. It is empty if the
    models predict no better than chance, or have too many features.
    """
    widths = [len(model.columns) for members, _ in folds for model, _ in members]
    if not 0 < max(widths, default=0) <= _MAX_FEATURES:
        return {}
    size = min(max(_PREDICTIONS // max(widths), _FEWEST_ROWS), _MOST_ROWS) // len(folds)
    rng, added, skills = np.random.default_rng(0), defaultdict[str, float](float), []
    for members, rows in (fold for fold in folds if len(fold[1].labels)):
        sample = _balanced_sample(rows.labels, size, rng)
        order, labels = rng.permutation(int(sample.sum())), rows.labels[sample]
        scores: Any = 0.0
        changes: dict[str, Any] = defaultdict(float)
        for model, weight in members:
            own, own_changes = _predictions(model, rows, sample, order)
            scores = scores + weight * own
            for name, change in own_changes:
                changes[name] = changes[name] + weight * change
        errors = _errors(scores, labels)
        skills += list(_errors(scores[order], labels) - errors)
        for name, change in changes.items():
            added[name] += float((_errors(scores + change, labels) - errors).sum())
    total = sum(max(each, 0) for each in added.values())
    if not total or np.mean(skills) <= _CLEARLY * np.std(skills) / len(skills) ** 0.5:
        return {}
    return {name: round(max(each, 0) / total, 12) for name, each in added.items()}


def _balanced_sample(labels: NDArray[Any], size: int, rng: np.random.Generator) -> Mask:
    """The classes count equally, or a rare class would hardly show."""
    labels = strata_of(labels)
    classes, sample = np.unique(labels), np.zeros(len(labels), bool)
    for each in classes:
        sample[rng.permutation(np.flatnonzero(labels == each))[: 1 + size // len(classes)]] = True
    return sample


def _errors(scores: Scores, labels: NDArray[Any]) -> Floats:
    if scores.ndim == 1:
        return np.asarray(np.square(scores - labels))
    return np.asarray(np.square(scores - (labels[:, None] == np.arange(scores.shape[1]))).sum(1))


def _predictions(
    model: Model, rows: Rows, sample: Mask, order: NDArray[np.intp]
) -> tuple[Scores, Iterator[tuple[str, Scores]]]:
    """The model's scores, and how shuffling each feature changes them."""
    fitted, groups = model.fitted, rows.groups[sample]
    table = rows.input_for(fitted, model.columns, sample)
    predict = fitted.scores if fitted.predicts_numbers else fitted.probabilities
    before, places = predict(table, groups), defaultdict(list)
    for place, column in enumerate(fitted.columns):
        places[origin_of(column)].append(place)

    def changes(names: list[str]) -> Iterator[tuple[str, Scores]]:
        for start in range(0, len(names), _FEATURES_AT_ONCE):
            some = names[start : start + _FEATURES_AT_ONCE]
            copies = [_shuffled(table, name, places[name], order) for name in some]
            joined: Any = (
                pd.concat(copies, ignore_index=True) if fitted.takes_frame else np.vstack(copies)
            )
            after = predict(joined, np.tile(groups, len(some)))
            yield from zip(some, after.reshape(len(some), *before.shape) - before, strict=True)

    return before, changes(list(places))


def _shuffled(table: Any, name: str, places: list[int], order: NDArray[np.intp]) -> Any:
    """Shuffle one of the user's columns, or all features that are made from it."""
    copy = table.copy()
    if isinstance(table, pd.DataFrame):
        copy[name] = table[name].array[order]
    else:
        copy[:, places] = table[:, places][order]
    return copy
