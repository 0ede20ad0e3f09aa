"""The three NP types of Hoste and Daelemans (2005). A specialist is a model for one of them."""

from dataclasses import replace

import numpy as np

from metaopt.coreference.table import PairTable
from metaopt.errors import UserError
from metaopt.metrics import Metric
from metaopt.metrics.classes import Pairwise
from metaopt.tasks.task import Mask

NP_TYPES = ("pronouns", "proper-nouns", "common-nouns")  # indexed by PairTable.mention_types


def mentions_of(np_type: str | None, table: PairTable) -> Mask:
    """Return a mask of the mentions of this type, or of all mentions for None."""
    if np_type is None:
        return np.ones(len(table.mention_types), np.bool_)
    return np.asarray(table.mention_types == NP_TYPES.index(np_type))


def rows_of(np_type: str | None, table: PairTable) -> PairTable:
    """Keep the rows whose anaphor has this type. Antecedents can be of any type."""
    if np_type is None:
        return table
    rows = np.flatnonzero(mentions_of(np_type, table)[table.anaphor])
    return replace(
        table,
        codes=table.codes[rows],
        anaphor=table.anaphor[rows],
        antecedent=table.antecedent[rows],
        labels=table.labels[rows],
        row_starts=np.searchsorted(rows, table.row_starts).astype(np.int64),
    )


def require_pairwise(metric: Metric) -> None:
    """A cluster metric would count the links of the other types as a specialist's errors."""
    if not isinstance(metric, Pairwise):
        raise UserError(
            f"{metric.name!r} cannot judge the specialist for one NP type, which builds only "
            "part of each chain. Choose the metric 'pairwise'. Cluster metrics are then reported "
            "for the combined model."
        )
