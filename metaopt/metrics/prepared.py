"""Match many responses to one key quickly, when they all use the same candidate mentions."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from metaopt.corpus.document import Document, Mention
from metaopt.metrics.assignment import best_pairing
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.matching import Matching, possible_matches
from metaopt.metrics.mentions import MentionPool, MentionTable
from metaopt.metrics.overlap import Integers


class PreparedKey:
    """A key with the possible matches of all candidate mentions computed in advance.

    It is never modified, so threads can share it.

    Parameters
    ----------
    documents : sequence of Document
        The key.
    candidates : sequence of sequence of Mention
        For each document, the mentions that a response may use.
    matching : Matching
        How mentions are matched.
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
        key_counts, spans = [], []
        rounds: list[list[tuple[int, int, Fraction | int, int]]] = [[], [], []]
        n_keys = n_candidates = 0
        for d, (document, offered) in enumerate(zip(documents, candidates, strict=True)):
            min_size = 2 if matching.singletons == "drop" else 1
            chains = [chain for chain in distinct_chains(document) if len(chain) >= min_size]
            keys = [mention for chain in chains for mention in chain]
            matches = possible_matches(document, keys, offered, matching)
            for edges, found in zip(rounds, matches, strict=True):
                edges += [
                    (n_keys + k, n_candidates + c, similarity, d) for k, c, similarity in found
                ]
            sizes += map(len, chains)
            key_counts.append(len(keys))
            spans.append([*keys, *offered])
            n_keys += len(keys)
            n_candidates += len(offered)
        self._rounds = [_MatchingRound(edges) for edges in rounds if edges]
        self._key = _runs(sizes)
        self._key_groups = _runs(key_counts)
        self._candidate_groups = _runs([len(offered) for offered in candidates])
        self._pool = MentionPool(documents, spans)
        counts = [n for own in zip(key_counts, map(len, candidates), strict=True) for n in own]
        is_key = _runs(counts) % 2 == 0
        self._key_spans, self._candidate_spans = np.flatnonzero(is_key), np.flatnonzero(~is_key)

    def compare(self, chains: Integers) -> Comparison:
        """Match one response to the key.

        Parameters
        ----------
        chains : ndarray of int
            The chain of each candidate, in document order, or -1 to leave it out. Ids must be less
            than the array's length, and two documents cannot share one.

        Returns
        -------
        Comparison
        """
        chains = np.asarray(chains, np.intp)
        matches, unmatched = self.match(chains)
        entries = np.concatenate([self._key_spans, self._candidate_spans[unmatched]])
        return Comparison(
            np.concatenate([self._key, np.full(len(unmatched), -1)]),
            np.concatenate([np.append(chains, -1)[matches], chains[unmatched]]),
            np.concatenate([self._key_groups, self._candidate_groups[unmatched]]),
            self.n_groups,
            mentions=MentionTable(self._pool, entries),
        )

    def match(self, chains: Integers) -> tuple[Integers, Integers]:
        """Pair the key's mentions with those of one response.

        Parameters
        ----------
        chains : ndarray of int
            As for `compare`.

        Returns
        -------
        matches : ndarray of int
            The candidate of each scored key mention, chain by chain, or -1 if it has none.
        unmatched : ndarray of int
            The response's scored candidates that match no key mention.
        """
        if len(chains) != len(self._candidate_groups):
            raise ValueError(f"{len(chains)} chain ids for {len(self._candidate_groups)} mentions")
        free_candidates = chains >= 0
        if self.matching.singletons == "drop":
            free_candidates &= np.bincount(chains + 1)[chains + 1] > 1
        matches = np.full(len(self._key), -1)
        for matching_round in self._rounds:
            keys, candidates = matching_round.match(matches < 0, free_candidates)
            matches[keys] = candidates
            free_candidates[candidates] = False
        return matches, np.flatnonzero(free_candidates)


class _MatchingRound:
    """One round of one-to-one matching. It maximises total similarity; earlier edges win ties."""

    def __init__(self, edges: Sequence[tuple[int, int, Fraction | int, int]]) -> None:
        """Each edge is (key mention, candidate, similarity, document)."""
        self._keys = np.array([edge[0] for edge in edges], np.intp)
        self._candidates = np.array([edge[1] for edge in edges], np.intp)
        self._similarities = [edge[2] for edge in edges]
        self._documents = [edge[3] for edge in edges]
        self._best_first = np.argsort(
            [-float(similarity) for similarity in self._similarities], kind="stable"
        )

    def match(
        self, free_keys: NDArray[np.bool_], free_candidates: NDArray[np.bool_]
    ) -> tuple[Integers, Integers]:
        """Match the mentions that are still free. Return the key mentions and their candidates."""
        available = free_keys[self._keys] & free_candidates[self._candidates]
        edges = self._best_first[available[self._best_first]]
        selected: list[Integers] = []
        for centres, leaves in ((self._keys, self._candidates), (self._candidates, self._keys)):
            # If none of a mention's possible matches has an alternative, take the best of them.
            centre, leaf = centres[edges], leaves[edges]
            in_star = np.bincount(centre, np.bincount(leaf)[leaf] > 1)[centre] == 0
            best = np.full(centre.max(initial=0) + 1, len(edges))
            np.minimum.at(best, centre[in_star], np.flatnonzero(in_star))
            selected.append(edges[best[best < len(edges)]])
            edges = edges[~in_star]
        for _, of_document in groupby(np.sort(edges).tolist(), self._documents.__getitem__):
            selected.append(self._solve_exactly(np.fromiter(of_document, np.intp)))
        chosen = np.concatenate(selected)
        return self._keys[chosen], self._candidates[chosen]

    def _solve_exactly(self, edges: Integers) -> Integers:
        """Use integer weights, whose low bits break ties in favour of earlier edges."""
        similarities = [self._similarities[edge] for edge in edges]
        scale = math.lcm(*(similarity.denominator for similarity in similarities)) << len(
            similarities
        )
        weights = [
            int(similarity * scale) + (1 << len(similarities) - 1 - i)
            for i, similarity in enumerate(similarities)
        ]
        ends = self._keys[edges].tolist(), self._candidates[edges].tolist()
        return edges[best_pairing(*ends, weights)]


def distinct_chains(document: Document) -> list[list[Mention]]:
    """Return the chains, keeping only the first occurrence of a repeated mention."""
    chain_of: dict[Mention, int] = {}
    for number, chain in enumerate(document.chains):
        for mention in chain:
            chain_of.setdefault(mention, number)
    chains: list[list[Mention]] = [[] for _ in document.chains]
    for mention, number in chain_of.items():
        chains[number].append(mention)
    return [chain for chain in chains if chain]


def _runs(lengths: Sequence[int]) -> Integers:
    return np.repeat(np.arange(len(lengths)), np.array(lengths, np.intp))
