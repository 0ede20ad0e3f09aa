"""Summarise a model's predictions on unseen data. No figure here describes a single row."""

from collections import Counter
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.base import ratios
from metaopt.metrics.confusions import at_thresholds, totals_of
from metaopt.metrics.decisions import weights_of

_FEWEST_IN_BIN, _BINS = 10, 10
_MOST_CLASSES, _MOST_CONFUSIONS, _MOST_WORDS = 12, 15, 3
_THRESHOLDS = np.linspace(0.02, 0.98, 49)
RESIDUAL_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def diagnose(comparison: Comparison, metric: Metric) -> dict[str, Any]:
    """Return the tables that apply to this kind of prediction, by name."""
    if comparison.mentions is not None:
        return {"errors": _link_errors(comparison)}
    rows = comparison.rows("the report")
    if rows.are_numbers:
        return {"residuals": _residuals(rows)}
    weights = weights_of(rows)
    found = {**_confusion(rows, weights), "calibration": _calibration(rows, weights)}
    if rows.has_positive and rows.width == 2:
        own = metric.equivalent if comparison.key is None else None
        found["thresholds"] = _thresholds(rows, own)
    return found


def _confusion(rows: Decisions, weights: Floats) -> dict[str, Any]:
    """The whole matrix or, of many classes, its largest errors."""
    names, labels = rows.classes or ("no match", "match"), rows.labels.astype(np.intp)
    cells, places = np.unique(labels * rows.width + rows.predicted, return_inverse=True)
    amounts, sizes = np.bincount(places, weights), np.bincount(labels, weights, rows.width)
    found = [(*divmod(int(cells[i]), rows.width), amounts[i]) for i in np.argsort(-amounts)]
    is_whole = rows.width <= _MOST_CLASSES
    found = found if is_whole else [each for each in found if each[0] != each[1]][:_MOST_CONFUSIONS]
    order = names if rows.ranks is None else [names[k] for k in np.argsort(rows.ranks)]
    return {
        "classes": list(order) if is_whole else None,
        "confusion": [
            {"true": names[true], "predicted": names[said], "rows": amount, "of": sizes[true]}
            for true, said, amount in found
        ],
    }


def _calibration(rows: Decisions, weights: Floats) -> list[dict[str, float]]:
    """Of the positive class, or else of each row's likeliest class."""
    table = rows.probabilities
    classes = np.ones(len(table), np.intp) if rows.has_positive else table.argmax(axis=1)
    chances = table[np.arange(len(table)), classes]
    bins = (chances * _BINS).astype(np.intp).clip(0, _BINS - 1)
    terms = weights, weights * chances, weights * (rows.labels == classes), None
    sums = zip(*(np.bincount(bins, each).tolist() for each in terms), strict=True)
    return [
        {"predicted": predicted / weight, "observed": observed / weight, "rows": size}
        for weight, predicted, observed, size in sums
        if size >= _FEWEST_IN_BIN and weight
    ]


def _thresholds(rows: Decisions, metric: Metric | None) -> dict[str, list[float]]:
    """Recall, precision and, if a threshold decides it, the metric's value."""
    low = _THRESHOLDS[0] * 0.8 ** np.arange(20, 0, -1)  # rare or costly classes need these
    thresholds = np.concatenate([low, _THRESHOLDS])
    matrices = at_thresholds(rows, thresholds)
    correct, predicted = matrices[:, 1, 1], matrices[:, :, 1].sum(axis=1)
    found = {
        "threshold": thresholds,
        "recall": ratios(correct, matrices[:, 1].sum(axis=1)),
        "precision": ratios(correct, predicted),
    }
    if metric is not None and metric.reads == "confusion":
        totals = totals_of(metric, rows, matrices)
        found["value"] = np.array([metric.value(each) for each in totals])
    return {name: each[predicted > 0].tolist() for name, each in found.items()}


def _residuals(rows: Decisions) -> list[dict[str, Any]]:
    """The true number minus the prediction, in bins of rising predictions."""
    order = np.argsort(rows.predicted, kind="stable")
    errors, count = rows.labels - rows.predicted, min(len(order) // _FEWEST_IN_BIN, _BINS)
    return [
        {
            "predicted": float(rows.predicted[some].mean()),
            "quantiles": np.quantile(errors[some], RESIDUAL_QUANTILES).tolist(),
            "rows": len(some),
        }
        for some in (np.array_split(order, count) if count else ())
    ]


def _link_errors(comparison: Comparison) -> list[dict[str, Any]]:
    """A link joins a mention to the closest earlier one in its chain that the key has."""
    from metaopt.coreference.evaluation import mention_types

    mentions, (key, response) = comparison.mentions_for("the report"), comparison.clusters()
    given, types = mentions.antecedents(np.where(key >= 0, response, -1)), mention_types(mentions)
    is_anaphor, is_linked = mentions.antecedents(key) >= 0, given >= 0
    kinds = {
        "Not linked to its entity": is_anaphor & ~is_linked,
        "Linked to another entity": is_anaphor & is_linked & (key[given] != key),
        "Linked, but starts an entity": ~is_anaphor & is_linked,
        "Starts an entity, but is left out": (key >= 0) & ~is_anaphor & (response < 0),
        "In a chain, but not in the key": (key < 0) & (response >= 0),
    }

    def words(are_wrong: Any) -> list[str]:
        counts = Counter(" ".join(each).lower() for each in mentions.words[are_wrong])
        return [word for word, count in counts.most_common(_MOST_WORDS) if word and count > 1]

    found = [
        {
            "error": kind,
            "type": name,
            "mentions": int(own.sum()),
            "words": words(own) if name == "pronoun" else [],  # others could quote the documents
        }
        for kind, are_wrong in kinds.items()
        for name in np.unique(types[are_wrong]).tolist()
        for own in [are_wrong & (types == name)]
    ]
    return sorted(found, key=lambda each: -each["mentions"])
