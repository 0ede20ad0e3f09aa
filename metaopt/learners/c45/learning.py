"""From a coded training set to a finished tree."""

import math

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.base import Training
from metaopt.learners.c45.growth import empty_draft, grow
from metaopt.learners.c45.histograms import empty_tally, lay_out
from metaopt.learners.c45.pruning import Pruning
from metaopt.learners.c45.rows import ROW, TOLERANCE, Table, fill_rows
from metaopt.learners.c45.splits import Columns, Rules
from metaopt.learners.c45.tree import Tree, compact
from metaopt.learners.encoding import Encoding


def learn(
    training: Training, encoding: Encoding, classes: int, rules: Rules, pruning: Pruning
) -> Tree:
    codes, labels, weights = training
    unit = 2.0 ** (math.frexp(weights.sum())[1] - 61)
    rows = np.empty(len(labels), ROW)
    rows = rows[: fill_rows(rows, labels, weights, unit)]
    columns = Columns(
        encoding.nominal,
        _averaged(encoding, len(rows)),
        encoding.starts,
        encoding.values,
        np.zeros(len(encoding.values), np.bool_),
    )
    draft = grow(
        Table(codes, encoding.sizes, unit),
        columns,
        rules,
        pruning,
        lay_out(encoding.sizes),
        empty_tally(encoding.sizes, classes),
        rows,
        np.empty(len(rows), ROW),
        empty_draft(classes),
        encoding.from_bytes or bool((codes.max(axis=0) < encoding.sizes).all()),
    )
    return compact(draft.nodes, draft.counts, unit)


def _averaged(encoding: Encoding, rows: int) -> NDArray[np.bool_]:
    """A nominal column of many values has a high gain by chance, which would bar the others."""
    few_values = ~encoding.nominal | (encoding.sizes < 0.3 * rows - TOLERANCE)
    return few_values if few_values.any() else ~few_values
