"""A key made ready for scoring many responses that draw on the same candidate mentions."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from metaopt.corpus.document import Document, Mention
from metaopt.metrics.assignment import best_pairing
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.matching import Matching, possible_twins
from metaopt.metrics.overlap import Integers


class PreparedKey:
    """All matching that does not depend on the response. It never changes, so threads can share it.

    `candidates[d]` lists the mentions that a response to `documents[d]` may use.
    """

    def __init__(
        self,
        documents: Sequence[Document],
        candidates: Sequence[Sequence[Mention]],
        matching: Matching,
    ) -> None:
        self.matching = matching
        self.n_groups = len(documents)
        sizes: list[int] = []
        key_counts = []
        rounds: list[list[tuple[int, int, Fraction | int, int]]] = [[], [], []]
        n_keys = n_candidates = 0
        for d, (document, offered) in enumerate(zip(documents, candidates, strict=True)):
            least = 2 if matching.singletons == "drop" else 1
            chains = [chain for chain in distinct_chains(document) if len(chain) >= least]
            keys = [mention for chain in chains for mention in chain]
            twins = possible_twins(document, keys, offered, matching)
            for edges, found in zip(rounds, twins, strict=True):
                edges += [(n_keys + k, n_candidates + c, fit, d) for k, c, fit in found]
            sizes += map(len, chains)
            key_counts.append(len(keys))
            n_keys += len(keys)
            n_candidates += len(offered)
        self._rounds = [Contest(edges) for edges in rounds if edges]
        self._key = _runs(sizes)
        self._key_groups = _runs(key_counts)
        self._candidate_groups = _runs([len(offered) for offered in candidates])

    def compare(self, chains: Integers) -> Comparison:
        """`chains` has an entry for each candidate, document after document: its chain, or -1.

        Chain ids lie below the array's length, and no two documents share one.
        """
        if len(chains) != len(self._candidate_groups):
            raise ValueError(f"{len(chains)} chain ids for {len(self._candidate_groups)} mentions")
        chains = np.asarray(chains, np.intp)
        free_candidates = chains >= 0
        if self.matching.singletons == "drop":
            free_candidates &= np.bincount(chains + 1)[chains + 1] > 1
        response = np.full(len(self._key), -1)
        for contest in self._rounds:
            keys, twins = contest.winners(response < 0, free_candidates)
            response[keys] = chains[twins]
            free_candidates[twins] = False
        twinless = np.flatnonzero(free_candidates)
        return Comparison(
            np.concatenate([self._key, np.full(len(twinless), -1)]),
            np.concatenate([response, chains[twinless]]),
            np.concatenate([self._key_groups, self._candidate_groups[twinless]]),
            self.n_groups,
        )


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


def distinct_chains(document: Document) -> list[list[Mention]]:
    """The chains, with a mention that is listed twice left where it is first."""
    homes: dict[Mention, int] = {}
    for number, chain in enumerate(document.chains):
        for mention in chain:
            homes.setdefault(mention, number)
    chains: list[list[Mention]] = [[] for _ in document.chains]
    for mention, number in homes.items():
        chains[number].append(mention)
    return [chain for chain in chains if chain]


def _runs(lengths: Sequence[int]) -> Integers:
    return np.repeat(np.arange(len(lengths)), np.array(lengths, np.intp))
