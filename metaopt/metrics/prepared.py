"""A key made ready for scoring many responses that draw on the same candidate mentions."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from metaopt.corpus.document import Document, Mention
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.matching import Contest, Matching, possible_twins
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
