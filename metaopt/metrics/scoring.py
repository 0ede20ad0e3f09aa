"""Scoring whole documents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt import __version__
from metaopt.corpus.document import Document
from metaopt.errors import UserError, notify
from metaopt.metrics.base import Counts, Metric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.lookup import MetricSpec, get_metric
from metaopt.metrics.matching import Matching
from metaopt.metrics.overlap import Overlap
from metaopt.metrics.pairing import responses_in_order
from metaopt.metrics.prepared import PreparedKey, distinct_chains
from metaopt.metrics.twins import known_head

STANDARD = ("muc", "b3", "ceafe", "ceafm", "blanc", "lea", "conll")
_EXACT = Matching()


def compare(
    key_documents: Sequence[Document],
    response_documents: Sequence[Document],
    matching: Matching = _EXACT,
) -> Comparison:
    """Match the mentions of key and response. Groups are numbered in the key's order."""
    candidates = []
    chain_ids: list[int] = []
    for response in responses_in_order(key_documents, response_documents):
        mentions = []
        for chain in distinct_chains(response):
            chain_ids += [len(chain_ids)] * len(chain)
            mentions += chain
        if matching.match == "head":  # what the response leaves open, the key's tree decides
            mentions = [replace(m, head=known_head(response, m)) for m in mentions]
        candidates.append(mentions)
    prepared = PreparedKey(key_documents, candidates, matching)
    comparison = prepared.compare(np.array(chain_ids, np.intp))
    _explain_zeros(comparison.overlap, matching)
    return comparison


def _explain_zeros(table: Overlap, matching: Matching) -> None:
    sides = {"the key": table.key.sizes, "the response": table.response.sizes}
    if empty := [name for name, sizes in sides.items() if len(sizes) == 0]:
        dropped = " once singletons are dropped" if matching.singletons == "drop" else ""
        notify(f"there are no mentions in {' or '.join(empty)}{dropped}, so the scores are 0.")
    elif len(table.shared) == 0:
        notify(f"no response mention matches a key mention ({matching}), so the scores are 0.")
    elif unlinked := [name for name, sizes in sides.items() if sizes.max() == 1]:
        notify(
            f"every chain in {' and '.join(unlinked)} is a singleton. MUC counts links, so it "
            "is 0, and the CoNLL mean cannot exceed 66.67."
        )


def score(
    key_documents: Sequence[Document],
    response_documents: Sequence[Document],
    metrics: Iterable[MetricSpec] | None = None,
    matching: Matching = _EXACT,
) -> dict[str, Any]:
    """Each metric's figures under its name, as fractions, and the `signature` of the settings."""
    chosen = choose_metrics(metrics)
    comparison = compare(key_documents, response_documents, matching)
    scores = figures(chosen, [metric.counts(comparison) for metric in chosen])
    return {**scores, "signature": signature(matching)}


def figures(metrics: Sequence[Metric], counts: Sequence[Counts]) -> dict[str, dict[str, float]]:
    """What each metric reports for its counts, with its score among it."""
    scores = {}
    for metric, rows in zip(metrics, counts, strict=True):
        totals = np.sum(rows, axis=0)
        details = {name: float(value) for name, value in metric.details(totals).items()}
        if (value := float(metric.score(totals))) != details.get("f1"):
            details["score"] = value
        scores[metric.name] = details
    return scores


def choose_metrics(specs: Iterable[MetricSpec] | None, beta: float = 1.0) -> list[Metric]:
    """The metrics asked for, each once, or the standard ones."""
    chosen: dict[str, Metric] = {}
    for spec in STANDARD if specs is None else specs:
        metric = get_metric(spec, beta)
        if repr(chosen.setdefault(metric.name, metric)) != repr(metric):
            raise UserError(f"two metrics are called {metric.name!r}. Score them one at a time.")
    return list(chosen.values())


def signature(matching: Matching, beta: float = 1.0) -> str:
    weighting = "" if beta == 1 else f"|beta:{beta:g}"
    return f"{matching.signature}{weighting}|metaopt:{__version__}"
