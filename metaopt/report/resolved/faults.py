"""Where a response departs from its key, mention by mention."""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from metaopt.corpus import Document, Mention
from metaopt.metrics import Matching, PreparedKey
from metaopt.metrics.prepared import distinct_chains


class Fault(StrEnum):
    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_LINK = "wrong-link"
    MISSING_LINK = "missing-link"


@dataclass(frozen=True)
class Marked:
    mention: Mention
    chain: int | None  # in the response, from 1; None for a missed mention
    key_chain: int | None = None
    fault: Fault | None = None
    partner: Mention | None = None  # the other end of a wrong or a missing link


def unjudged(response: Document) -> list[Marked]:
    chains = enumerate(distinct_chains(response), 1)
    return [Marked(mention, number) for number, chain in chains for mention in chain]


def judged(response: Document, key: Document, matching: Matching) -> list[Marked]:
    """The response's mentions and the missed ones. Mentions match as they do for the scores.

    A link runs from a mention to the last one before it in its chain that is not spurious.
    """
    least = 2 if matching.singletons == "drop" else 1
    sizes = [0, *map(len, distinct_chains(response))]
    marks = sorted(unjudged(response), key=lambda mark: mark.mention)
    scored = [mark for mark in marks if sizes[mark.chain or 0] >= least]
    result = [mark for mark in marks if sizes[mark.chain or 0] < least]

    key_chain_of: dict[Mention, int] = {}
    for mention, number, twin in _twins(key, [mark.mention for mark in scored], matching, least):
        if twin is None:
            result.append(Marked(mention, None, number, Fault.MISSED))
        else:
            key_chain_of[twin] = number

    earlier: dict[int | None, list[Marked]] = defaultdict(list)  # by response chain
    last_in_key: dict[int, Mention] = {}
    for mark in scored:
        if (key_chain := key_chain_of.get(mark.mention)) is None:
            result.append(replace(mark, fault=Fault.SPURIOUS))
            continue
        mark, before = replace(mark, key_chain=key_chain), earlier[mark.chain]
        if before and before[-1].key_chain != key_chain:
            mark = replace(mark, fault=Fault.WRONG_LINK, partner=before[-1].mention)
        elif not before and key_chain in last_in_key:
            mark = replace(mark, fault=Fault.MISSING_LINK, partner=last_in_key[key_chain])
        before.append(mark)
        last_in_key[key_chain] = mark.mention
        result.append(mark)
    return result


def _twins(
    key: Document, candidates: list[Mention], matching: Matching, least: int
) -> list[tuple[Mention, int, Mention | None]]:
    """Each scored mention of the key, its chain's number, and the candidate that it matches."""
    chains = tuple(tuple(chain) for chain in distinct_chains(key) if len(chain) >= least)
    keeping = replace(matching, singletons="keep")
    prepared = PreparedKey([key.with_chains(chains)], [candidates], keeping)
    # With a chain for each candidate, the comparison names the candidates themselves.
    twins = prepared.compare(np.arange(len(candidates))).response
    assert twins is not None
    mentions = [(mention, number) for number, chain in enumerate(chains, 1) for mention in chain]
    return [
        (mention, number, candidates[twin] if twin >= 0 else None)
        for (mention, number), twin in zip(mentions, twins.tolist(), strict=False)
    ]
