"""Coreference metrics, which compare the chains of a key and a response."""

from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics.assignment import best_totals
from metaopt.metrics.base import Counts, FScore, Symmetric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Integers, Overlap, Side


class MUC(Symmetric):
    """The share found of the minimum links needed to join each chain (Vilain et al. 1995)."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        return table.sum_cells(table.shared - 1), table.sum_chains(side, side.sizes - 1)


class LEA(Symmetric):
    """The share of each chain's links that is found, weighted by size (Moosavi and Strube 2016)."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        sizes = side.cell_sizes
        self_links = (sizes == 1) & (other.cell_sizes == 1)
        resolved = (_pairs(table.shared) + self_links) / np.maximum(_pairs(sizes), 1)
        return table.sum_cells(sizes * resolved), table.sum_chains(side, side.sizes)


class BLANC(FScore):
    """The mean of the F-scores of coreference and non-coreference links (Luo et al. 2014).

    The counts have four columns per kind of link. A kind that the key lacks is left out.
    """

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        sides = table.key, table.response
        links = [table.sum_chains(side, _pairs(side.sizes)) for side in sides]
        all_pairs = _pairs_across if comparison.is_one_document else _pairs
        pairs = [all_pairs(table.sum_chains(side, side.sizes)) for side in sides]
        linked = table.sum_cells(_pairs(table.shared))
        # Of all pairs of matched mentions, those that neither side links.
        apart = all_pairs(table.sum_cells(table.shared)) + linked
        for side in sides:
            apart -= table.sum_chains(side, _pairs(table.matched(side)))
        coreference = [linked, links[0], linked, links[1]]
        non_coreference = [apart, pairs[0] - links[0], apart, pairs[1] - links[1]]
        return np.column_stack(coreference + non_coreference)

    def _blocks_that_count(self, in_key: Floats, in_response: Floats) -> Any:
        return (in_key > 0).sum(axis=1)

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures((kind for kind in totals.reshape(2, 4) if kind[1]), beta)


class Mentions(Symmetric):
    """Mention detection: the share of mentions that match a mention on the other side."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        return table.sum_cells(table.shared), table.sum_chains(side, side.sizes)


class B3(Symmetric):
    """The share found of each mention's chain, 0 if it is unmatched (Bagga and Baldwin 1998)."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        found = table.sum_cells(table.shared**2 / side.cell_sizes)
        return found, table.sum_chains(side, side.sizes)


class B3All(B3):
    """B³ in which an unmatched mention gets 1 over its chain's size (Stoyanov et al. 2009)."""

    name = "b3-all"

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        found, mentions = super()._recall(table, side, other)
        return found + table.sum_chains(side, 1 - table.matched(side) / side.sizes), mentions


class B3Zero(FScore):
    """B³ after removing the response's unmatched mentions (Stoyanov et al. 2009)."""

    name = "b3-0"

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        recall = B3().counts(comparison)[:, :2]
        sizes = table.matched(table.response)[table.response.cell_chains]
        right = table.sum_cells(table.shared**2 / sizes)
        return np.column_stack([recall, right, table.sum_cells(table.shared)])


class CEAFe(FScore):
    """Entity-based CEAF: chains are aligned one to one by their Dice coefficient (Luo 2005)."""

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        key, response = table.key, table.response
        best = _best(table, 2.0 * table.shared / (key.cell_sizes + response.cell_sizes))
        return np.column_stack([best, table.sum_chains(key), best, table.sum_chains(response)])


class CEAFm(FScore):
    """Mention-based CEAF: chains are aligned one to one by their shared mentions (Luo 2005)."""

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        best = _best(table, table.shared.astype(float))
        wanted, given = (table.sum_chains(side, side.sizes) for side in (table.key, table.response))
        return np.column_stack([best, wanted, best, given])


class CoNLL(FScore):
    """The mean of the F-scores of MUC, B³ and CEAF-e."""

    def counts(self, comparison: Comparison) -> Counts:
        return np.hstack([metric.counts(comparison) for metric in (MUC(), B3(), CEAFe())])

    def details(self, totals: Floats) -> dict[str, float]:
        details = super().details(totals)
        return {name: details[name] for name in ("f1", "score") if name in details}

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures(totals.reshape(3, 4), beta)


def _best(table: Overlap, similarity: Floats) -> Floats:
    ends = table.key.cell_chains, table.response.cell_chains
    return best_totals(*ends, similarity, table.groups, table.n_groups)


def _pairs(n: Integers | Floats) -> Floats:
    return np.asarray(n * (n - 1.0) / 2, float)


def _pairs_across(n: Integers | Floats) -> Floats:
    """Count the pairs within each part of a document, plus half of those with other parts."""
    return np.asarray(n * (n.sum() - 1.0) / 2, float)
