"""Which pairs of a document's mentions become rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from metaopt.coreference.mentions.described import Array, Columns

_MATCHES_PER_KEY = 2
_KEYS = ("text", "lemma", "entity", "last_name")
_BLOCK_ROWS = 1 << 15  # few enough for a block's columns to stay in the processor's cache


def pairs_in_window(mentions: int, window: int | None) -> int:
    reach = mentions if window is None else min(window, mentions)
    return reach * (reach - 1) // 2 + (mentions - reach) * reach


class Pairing:
    """Each anaphor with the `window` mentions before it, and the nearest matches beyond them."""

    def __init__(self, columns: Columns, window: int | None) -> None:
        anaphors = np.arange(len(columns["start"]))
        self._near = anaphors if window is None else np.minimum(anaphors, window)
        far = [_far_matches(columns[key], anaphors - self._near) for key in _KEYS]
        self._far = np.sort(np.hstack(far), axis=1)
        self._far[:, 1:][self._far[:, 1:] == self._far[:, :-1]] = -1
        self._counts = self._near + (self._far >= 0).sum(axis=1)
        self.size = int(self._counts.sum())

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Anaphors and antecedents in order, never parting the rows of one anaphor."""
        block = np.cumsum(self._counts) // _BLOCK_ROWS
        cuts = np.flatnonzero(np.diff(block, prepend=-1, append=-1))
        for start, stop in pairwise(cuts.tolist()):
            counts, far = self._counts[start:stop], self._far[start:stop]
            anaphor = np.repeat(np.arange(start, stop), counts)
            back = np.repeat(np.cumsum(counts), counts) - np.arange(len(anaphor))
            antecedent = anaphor - back
            antecedent[back > self._near[anaphor]] = far[far >= 0]
            if len(anaphor):
                yield anaphor, antecedent


def _far_matches(keys: Array, limits: Array) -> Array:
    """For each mention, the last few before its limit that share its key; -1 for none."""
    size = len(keys)
    groups = keys.astype(np.int64) * size
    ordered = np.sort(groups + np.arange(size))
    places = np.searchsorted(ordered, groups + limits)[:, None] - np.arange(1, _MATCHES_PER_KEY + 1)
    found = ordered[np.maximum(places, 0)] - groups[:, None]
    return np.where((places >= 0) & (found >= 0) & (keys != 0)[:, None], found, -1)
