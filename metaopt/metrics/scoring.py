"""Scoring whole documents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt import __version__
from metaopt.corpus.document import Document
from metaopt.errors import UserError
from metaopt.metrics.base import Metric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.lookup import MetricSpec, get_metric
from metaopt.metrics.matching import Matching
from metaopt.metrics.pairing import responses_in_order
from metaopt.metrics.prepared import PreparedKey, distinct_chains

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
            mentions = [replace(mention, head=response.head_of(mention)) for mention in mentions]
        candidates.append(mentions)
    return PreparedKey(key_documents, candidates, matching).compare(np.array(chain_ids, np.intp))


def score(
    key_documents: Sequence[Document],
    response_documents: Sequence[Document],
    metrics: Iterable[MetricSpec] | None = None,
    matching: Matching = _EXACT,
) -> dict[str, Any]:
    """Each metric's figures under its name, as fractions, and the `signature` of the settings."""
    chosen = choose_metrics(metrics)
    comparison = compare(key_documents, response_documents, matching)
    scores = {m.name: m.details(np.sum(m.counts(comparison), axis=0)) for m in chosen}
    return {**scores, "signature": signature(matching)}


def choose_metrics(specs: Iterable[MetricSpec] | None, beta: float = 1.0) -> list[Metric]:
    """The metrics asked for, each once, or the standard ones."""
    chosen: dict[str, Metric] = {}
    for spec in STANDARD if specs is None else specs:
        metric = get_metric(spec, beta)
        if repr(chosen.setdefault(metric.name, metric)) != repr(metric):
            raise UserError(f"two metrics are called {metric.name!r}. Score them one at a time.")
    return list(chosen.values())


def signature(matching: Matching) -> str:
    return f"{matching.signature}|metaopt:{__version__}"
