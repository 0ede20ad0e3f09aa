"""How a table's rows are shared out, so that every fold keeps the distribution of classes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError
from metaopt.tasks.sheets import Sheet

_BLOCKS_OF_A_CLASS = 60  # which 2, 3, 4, 5, 6 and 10 folds share out evenly


def outer_fold(
    sheet: Sheet, label: str, groups: str | None, fold: int, count: int
) -> tuple[Sheet, Sheet]:
    """The training and test rows of one stratified fold, which no seed changes."""
    truth = sheet.names(label)[0]
    units = sheet.ids(groups)[0] if groups else np.arange(len(sheet))
    strata = commonest_classes(units, truth)
    if len(strata) < count:
        kind = "groups" if groups else "rows"
        raise UserError(f"{count} outer folds need as many {kind}, not {len(strata)}.")
    order = np.lexsort((dealt(len(strata), len(strata)), strata))
    held_out = np.isin(units, order[fold::count])
    return sheet.only(~held_out), sheet.only(held_out)


def stratified_blocks(truth: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each class in blocks of its own."""
    units = truth * _BLOCKS_OF_A_CLASS
    for rows in pd.Series(truth).groupby(truth).indices.values():
        units[rows] += dealt(len(rows), _BLOCKS_OF_A_CLASS)
    return np.unique(units, return_inverse=True)[1]


def commonest_classes(units: NDArray[np.intp], truth: NDArray[np.intp]) -> NDArray[np.intp]:
    counts = np.zeros((units.max() + 1, truth.max() + 1), np.int32)
    np.add.at(counts, (units, truth), 1)
    return np.asarray(counts.argmax(axis=1))


COUNTED = 200  # rows of a metric's counts, where the user names no groups


def dealt(things: int, blocks: int) -> NDArray[np.int32]:
    """Each thing's block. Blocks are equal in size, random, and the same on every call."""
    return (np.random.default_rng(0).permutation(things) % blocks).astype(np.int32)
