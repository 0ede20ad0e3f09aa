"""A document's pairs a batch at a time, so that a novel needs little more memory than a page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference import Pairs, PairTable
from metaopt.coreference.mentions.described import Array
from metaopt.coreference.pairing import Pairing
from metaopt.progress import progress_bar
from metaopt.tasks.task import Mask

_BATCH_ROWS = 1 << 17


class _Block(NamedTuple):
    anaphor: Array
    antecedent: Array
    codes: NDArray[np.uint8]


def batches(table: PairTable, asked: Mask, kept: Mask, window: int | None) -> Iterator[PairTable]:
    """The rows from asked anaphors to kept antecedents, for an unpaired table of one document."""
    waiting: list[_Block] = []
    for block in _blocks(table, asked, kept, window):
        waiting.append(block)
        if sum(len(each.anaphor) for each in waiting) >= _BATCH_ROWS:
            yield _joined(table, waiting)
            waiting = []
    if waiting:
        yield _joined(table, waiting)


def with_pairs(
    table: PairTable, anaphors: Sequence[Array], antecedents: Sequence[Array]
) -> PairTable:
    """An unpaired table of one document with these rows, which have no codes and no labels."""
    anaphor = np.concatenate([table.anaphor, *anaphors], dtype=np.int32)
    return replace(
        table,
        anaphor=anaphor,
        antecedent=np.concatenate([table.antecedent, *antecedents], dtype=np.int32),
        labels=np.zeros(len(anaphor), np.bool_),
        row_starts=np.array([0, len(anaphor)], np.int64),
    )


def _blocks(table: PairTable, asked: Mask, kept: Mask, window: int | None) -> Iterator[_Block]:
    """Rejected antecedents are dropped last: as in training, features rank one among all."""
    (described,) = table.unpaired
    pairing = Pairing(described.columns, window)
    with progress_bar("Linking mentions", pairing.size, unit="pair", unit_scale=True) as bar:
        for later, earlier in pairing.blocks():
            bar.update(len(later))
            later, earlier = later[asked[later]], earlier[asked[later]]
            if (wanted := kept[earlier]).any():
                pairs = Pairs(described, later, earlier)
                codes = np.array([feature.codes(pairs) for feature in table.features]).T
                yield _Block(later[wanted], earlier[wanted], codes[wanted])


def _joined(table: PairTable, blocks: list[_Block]) -> PairTable:
    anaphors, antecedents, codes = zip(*blocks, strict=True)
    return replace(with_pairs(table, anaphors, antecedents), codes=np.concatenate(codes))
