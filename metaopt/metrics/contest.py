"""One round of one-to-one matching, among the mentions that are still free."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from metaopt.metrics.assignment import best_pairing
from metaopt.metrics.overlap import Integers


class Contest:
    """Possible twins. The pairing with the best total fit wins, then the one with earlier edges."""

    def __init__(self, edges: Sequence[tuple[int, int, Fraction | int, int]]) -> None:
        """Each edge is a key mention, a candidate, their fit and their document."""
        self._keys = np.array([edge[0] for edge in edges], np.intp)
        self._candidates = np.array([edge[1] for edge in edges], np.intp)
        self._fits = [edge[2] for edge in edges]
        self._documents = [edge[3] for edge in edges]
        self._best_first = np.argsort([-float(fit) for fit in self._fits], kind="stable")

    def winners(
        self, free_keys: NDArray[np.bool_], free_candidates: NDArray[np.bool_]
    ) -> tuple[Integers, Integers]:
        """The key mentions that get a twin, and their twins."""
        live = free_keys[self._keys] & free_candidates[self._candidates]
        edges = self._best_first[live[self._best_first]]
        won: list[Integers] = []
        for centres, tips in ((self._keys, self._candidates), (self._candidates, self._keys)):
            # Where a mention's suitors have no other choice, it simply takes the best of them.
            centre, tip = centres[edges], tips[edges]
            in_star = np.bincount(centre, np.bincount(tip)[tip] > 1)[centre] == 0
            best = np.full(centre.max(initial=0) + 1, len(edges))
            np.minimum.at(best, centre[in_star], np.flatnonzero(in_star))
            won.append(edges[best[best < len(edges)]])
            edges = edges[~in_star]
        for _, tangle in groupby(np.sort(edges).tolist(), self._documents.__getitem__):
            won.append(self._untangle(np.fromiter(tangle, np.intp)))
        chosen = np.concatenate(won)
        return self._keys[chosen], self._candidates[chosen]

    def _untangle(self, edges: Integers) -> Integers:
        """Whole numbers keep ties exact. Below the fit, each edge has a bit, the first the top."""
        fits = [self._fits[edge] for edge in edges]
        scale = math.lcm(*(fit.denominator for fit in fits)) << len(fits)
        weights = [int(fit * scale) + (1 << len(fits) - 1 - i) for i, fit in enumerate(fits)]
        ends = self._keys[edges].tolist(), self._candidates[edges].tolist()
        return edges[best_pairing(*ends, weights)]
