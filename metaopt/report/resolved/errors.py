"""Judge each mention of a response against the key."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from metaopt.corpus import Document, Mention
from metaopt.metrics import Matching, PreparedKey
from metaopt.metrics.matching import possible_matches
from metaopt.metrics.prepared import distinct_chains
from metaopt.metrics.scoring import mentions_and_chains


class ErrorKind(StrEnum):
    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_LINK = "wrong-link"
    MISSING_LINK = "missing-link"


@dataclass(frozen=True)
class MarkedMention:
    mention: Mention
    chain: int | None  # in the response, from 1; None for a missed mention
    key_chain: int | None = None
    error: ErrorKind | None = None
    partner: Mention | None = None  # the other end of its link, or of the link that is missing
    key_mention: Mention | None = None  # the scored mention of the key that it stands for


def mark_errors(response: Document, key: Document, matching: Matching) -> list[MarkedMention]:
    """Return the response's mentions and the missed ones, each with its error, if any.

    Mentions are matched as in scoring. A link joins a mention to the closest earlier mention in its
    chain that is not spurious. Dropped singletons change only the names of errors: a mention that
    both sides have, and only one links, has a missing or a wrong link.
    """
    mentions, ids = mentions_and_chains(response, matching)
    numbers = {first: number for number, first in enumerate(dict.fromkeys(ids), 1)}
    marks = [MarkedMention(m, numbers[first]) for m, first in zip(mentions, ids, strict=True)]
    min_size = 2 if matching.singletons == "drop" else 1
    sizes, key_chains = Counter(ids), distinct_chains(key)
    scored = [chain for chain in key_chains if len(chain) >= min_size]
    keys = [mention for chain in scored for mention in chain]
    matches, unmatched = PreparedKey([key], [mentions], matching).match(np.array(ids, np.intp))
    found = {m: marks[c] for m, c in zip(keys, matches.tolist(), strict=True) if c >= 0}

    dropped = {m.mention: m for m, i in zip(marks, ids, strict=True) if sizes[i] < min_size}
    unlinked = pair_up(key, [m for m in keys if m not in found], list(dropped), matching)
    alone = {mention: dropped.pop(match) for mention, match in unlinked.items()}
    singletons = [chain[0] for chain in key_chains if len(chain) < min_size]
    extra = [marks[c] for c in unmatched.tolist()]
    return [
        *_mark_key_mentions(scored, found, alone),
        *_mark_extra_mentions(key, extra, marks, singletons, matching),
        *dropped.values(),
    ]


def is_scored(mark: MarkedMention) -> bool:
    """False for a singleton of the response that the matching drops."""
    return mark.key_mention is not None or mark.error is not None


def pair_up(
    key: Document, first: Sequence[Mention], second: Sequence[Mention], matching: Matching
) -> dict[Mention, Mention]:
    """Pair mentions that scoring leaves unmatched, one to one and the most similar first."""
    if matching.match != "exact" and not all(map(key.knows_head, [*first, *second])):
        matching = replace(matching, match="exact")
    pairs: dict[Mention, Mention] = {}
    taken = set()
    for edges in possible_matches(key, first, second, matching):
        for one, other, _ in sorted(edges, key=lambda edge: -edge[2]):
            if first[one] not in pairs and other not in taken:
                pairs[first[one]] = second[other]
                taken.add(other)
    return pairs


def _mark_key_mentions(
    chains: list[list[Mention]],
    found: dict[Mention, MarkedMention],
    alone: dict[Mention, MarkedMention],
) -> list[MarkedMention]:
    """`alone` has the key's mentions that the response holds only as dropped singletons."""
    ordered = [sorted(chain) for chain in chains]
    places = [(m, n, i) for n, chain in enumerate(ordered, 1) for i, m in enumerate(chain)]
    last: dict[int | None, MarkedMention] = {}  # by response chain
    marks = []
    for mention, number, index in sorted(places):
        mark = found.get(mention) or alone.get(mention) or MarkedMention(mention, None)
        error, partner = None, None
        if mark.chain is None:
            error = ErrorKind.MISSED
        elif before := last.get(mark.chain):
            error = ErrorKind.WRONG_LINK if before.key_chain != number else None
            partner = before.key_mention
        elif index or mention in alone:
            error, partner = ErrorKind.MISSING_LINK, ordered[number - 1][index - 1 if index else 1]
        marks.append(MarkedMention(mark.mention, mark.chain, number, error, partner, mention))
        last[mark.chain] = marks[-1]
    return marks


def _mark_extra_mentions(
    key: Document,
    extra: list[MarkedMention],
    marks: list[MarkedMention],
    singletons: list[Mention],
    matching: Matching,
) -> list[MarkedMention]:
    """`singletons` are those that the matching drops from the key."""
    in_key = set(pair_up(key, singletons, [mark.mention for mark in extra], matching).values())
    partners: dict[Mention, Mention] = {}
    last: dict[int | None, Mention] = {}
    for mark in sorted(marks, key=lambda mark: mark.mention):
        if before := last.get(mark.chain):
            partners[mark.mention] = before
            partners.setdefault(before, mark.mention)
        last[mark.chain] = mark.mention
    return [
        replace(
            mark,
            error=ErrorKind.WRONG_LINK if mark.mention in in_key else ErrorKind.SPURIOUS,
            partner=partners.get(mark.mention),
        )
        for mark in extra
    ]
