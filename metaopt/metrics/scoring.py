"""Score the chains of a response against those of a key."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt._version import __version__
from metaopt.corpus.document import Document, Mention
from metaopt.corpus.files import checked_documents, read_corpus
from metaopt.errors import UserError, notify
from metaopt.metrics.base import Counts, Metric, counts_of, finite
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.documents import responses_in_order
from metaopt.metrics.lookup import MetricSpec, get_metric
from metaopt.metrics.matching import Matching
from metaopt.metrics.overlap import Overlap
from metaopt.metrics.prepared import PreparedKey, distinct_chains

STANDARD = ("muc", "b3", "ceafe", "ceafm", "blanc", "lea", "conll")
_EXACT = Matching()

Corpus = Iterable[Document] | Document | str | os.PathLike[str]


def compare(key: Corpus, response: Corpus, matching: Matching = _EXACT) -> Comparison:
    """Match the mentions of a response to those of a key.

    Parameters
    ----------
    key, response : path, Document or iterable of Document
        The gold and the predicted chains. Documents are paired by id and part.
    matching : Matching, optional
        How mentions are matched. By default, exactly, and singletons are kept.

    Returns
    -------
    Comparison
        The input for `Metric.counts`, with documents numbered in the key's order.
    """
    check_matching(matching)
    keys = documents_of(key)
    candidates = []
    chain_ids: list[int] = []
    for document in responses_in_order(keys, documents_of(response)):
        mentions, ids = mentions_and_chains(document, matching)
        chain_ids += [len(chain_ids) + first for first in ids]
        candidates.append(mentions)
    prepared = PreparedKey(keys, candidates, matching)
    comparison = prepared.compare(np.array(chain_ids, np.intp))
    _warn_about_zero_scores(comparison.overlap, matching)
    return comparison


def mentions_and_chains(response: Document, matching: Matching) -> tuple[list[Mention], list[int]]:
    """Return the mentions, and for each the index of the first mention of its chain."""
    mentions: list[Mention] = []
    ids: list[int] = []
    for chain in distinct_chains(response):
        ids += [len(ids)] * len(chain)
        mentions += chain
    if matching.match == "head":  # heads unknown to the response come from the key's tree
        mentions = [
            replace(m, head=response.head_of(m)) if response.knows_head(m) else m for m in mentions
        ]
    return mentions, ids


def check_matching(matching: Matching) -> None:
    if not isinstance(matching, Matching):
        raise UserError(f"matching is {matching!r}. Write it as metaopt.Matching(match='head').")


def documents_of(corpus: Corpus) -> list[Document]:
    if isinstance(corpus, str | os.PathLike):
        return read_corpus(corpus)
    return checked_documents(corpus)


def _warn_about_zero_scores(table: Overlap, matching: Matching) -> None:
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
    key: Corpus,
    response: Corpus,
    metrics: MetricSpec | Iterable[MetricSpec] | None = None,
    matching: Matching = _EXACT,
) -> dict[str, Any]:
    """Score a response against a key.

    Parameters
    ----------
    key, response : path, Document or iterable of Document
        The gold and the predicted chains. Documents are paired by id and part.
    metrics : metric or iterable of metrics, optional
        Anything that `get_metric` accepts. By default, MUC, B³, CEAF-e, CEAF-m, BLANC, LEA and the
        CoNLL mean.
    matching : Matching, optional
        How mentions are matched. By default, exactly, and singletons are kept.

    Returns
    -------
    dict
        Each metric's figures, as fractions, under its name; and the settings under `signature`.

    Examples
    --------
    >>> from metaopt import Mention
    >>> words = ("Ann", "said", "she", "lost", "her", "key")
    >>> ann, she, her = Mention(0, 1), Mention(2, 3), Mention(4, 5)
    >>> key = Document("story", words, (0,), ((ann, she, her),))
    >>> score(key, key.with_chains(((ann, she),)), "muc")["muc"]["recall"]
    0.5
    """
    chosen = choose_metrics(metrics)
    comparison = compare(key, response, matching)
    scores = figures(chosen, [counts_of(metric, comparison) for metric in chosen])
    return {**scores, "signature": signature(matching)}


def figures(metrics: Sequence[Metric], counts: Sequence[Counts]) -> dict[str, dict[str, float]]:
    """Compute each metric's figures from its counts. They always include the score."""
    scores = {}
    for metric, rows in zip(metrics, counts, strict=True):
        totals = np.sum(rows, axis=0)
        details = {name: float(value) for name, value in metric.details(totals).items()}
        if (value := finite(metric, metric.value(totals))) != details.get("f1"):
            details["score"] = value
        scores[metric.name] = details
    return scores


def choose_metrics(
    specs: MetricSpec | Iterable[MetricSpec] | None, beta: float = 1.0
) -> list[Metric]:
    """Build the requested metrics without duplicates, or the standard ones if `specs` is None."""
    if isinstance(specs, str | Mapping | Metric | type) or callable(specs):
        return [get_metric(specs, beta)]
    chosen: dict[str, Metric] = {}
    for spec in STANDARD if specs is None else specs:
        metric = get_metric(spec, beta)
        if repr(chosen.setdefault(metric.name, metric)) != repr(metric):
            raise UserError(f"two metrics are called {metric.name!r}. Score them one at a time.")
    return list(chosen.values())


def reported_metrics(usual: Sequence[str], further: Sequence[Metric]) -> list[Metric]:
    """Of two metrics with one name, such as Fβ for two betas, the later is reported."""
    return list({each.name: each for each in (*choose_metrics(usual), *further)}.values())


def signature(matching: Matching, beta: float = 1.0) -> str:
    weighting = "" if beta == 1 else f"|beta:{beta:g}"
    return f"{matching.signature}{weighting}|metaopt:{__version__}"
