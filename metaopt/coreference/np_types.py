"""The three NP types of Hoste and Daelemans (2005), and a table's rows by the anaphor's type."""

from dataclasses import replace

import numpy as np

from metaopt.coreference.table import PairTable
from metaopt.errors import UserError
from metaopt.metrics import Metric
from metaopt.metrics.classes import Pairwise
from metaopt.tasks.task import Mask

NP_TYPES = ("pronouns", "proper-nouns", "common-nouns")  # in the order of a table's codes


def mentions_of(np_type: str | None, table: PairTable) -> Mask:
    """None stands for every type."""
    if np_type is None:
        return np.ones(len(table.mention_types), np.bool_)
    return np.asarray(table.mention_types == NP_TYPES.index(np_type))


def rows_of(np_type: str | None, table: PairTable) -> PairTable:
    """The table with the rows whose anaphor has this type. Every mention stays an antecedent."""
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
    """Whole chains would count the other types' links as a specialist's errors."""
    if not isinstance(metric, Pairwise):
        raise UserError(
            f"{metric.name!r} cannot judge the specialist for one NP type, which makes only a "
            "part of each chain. Choose the metric 'pairwise': the combined resolver then gets "
            "the scores of clusters."
        )
