"""From a coded training set to a finished tree."""

import math

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.base import Training
from metaopt.learners.c45.draft import empty_draft
from metaopt.learners.c45.growth import grow
from metaopt.learners.c45.histograms import Tally, lay_out
from metaopt.learners.c45.pruning import Pruning
from metaopt.learners.c45.rows import ROW, SPARE, TOLERANCE, Extras, Table, fill_rows
from metaopt.learners.c45.splits import Columns, Rules
from metaopt.learners.c45.tree import Tree, compact
from metaopt.learners.encoding import Encoding


def learn(
    training: Training, encoding: Encoding, classes: int, rules: Rules, pruning: Pruning
) -> Tree:
    codes, labels, weights = training
    unit = max(math.ulp(weights.sum()) / 256, math.ulp(0))  # the sum stays below 2⁶¹ units
    rows = np.empty(len(labels), ROW)
    rows = rows[: fill_rows(rows, labels, weights, unit)]
    columns = Columns(
        encoding.nominal,
        _averaged(encoding, len(rows)),
        encoding.starts,
        encoding.values,
        np.zeros(len(encoding.values), np.bool_),
    )
    sizes, extras = encoding.sizes, None
    tally = Tally(np.empty(sizes.max() + 1, np.int64), np.empty((sizes.max() + 1, classes)))
    missing = not encoding.from_bytes and bool((codes == sizes).any())
    if missing or codes.dtype != np.uint8:
        codes = codes.astype(np.uint32)  # one type, to compile once for all such tables
        extras = Extras(missing, np.zeros(tally.weights.shape, np.int64))
    table = Table(codes, sizes, lay_out(sizes), unit)
    spare = np.empty(len(rows), SPARE)
    draft = empty_draft(len(rows) + 16 * int(sizes.max()), classes)
    while not grow(table, extras, columns, rules, pruning, tally, rows, spare, draft):
        draft = empty_draft(4 * len(draft.nodes), classes)
    return compact(draft.nodes, draft.counts, unit)


def _averaged(encoding: Encoding, rows: int) -> NDArray[np.bool_]:
    """A nominal column of many values has a high gain by chance, which would bar the others."""
    few_values = ~encoding.nominal | (encoding.sizes < 0.3 * rows - TOLERANCE)
    return few_values if few_values.any() else ~few_values
