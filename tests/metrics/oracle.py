"""The metrics and the matching as their definitions read: sets, loops and brute force."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment


def scores(keys, responses, matching):
    """Recall, precision and F1 of each metric."""
    key, response, key_pairs, response_pairs = [], [], set(), set()
    for one, other in zip(keys, responses, strict=True):
        ks, rs = matched(one, other, matching)
        key += ks
        response += rs
        key_pairs |= links([set().union(*ks)])
        response_pairs |= links([set().union(*rs)])
    on_both_sides = set().union(*key) & set().union(*response)
    pruned = [chain & on_both_sides for chain in response if chain & on_both_sides]
    found = {
        name: prf(recall(key, response), recall(response, key)) for name, recall in RECALLS.items()
    }
    found["b3-0"] = prf(b3(key, pruned), b3(pruned, key))
    kinds = [
        (links(key), links(response)),
        (key_pairs - links(key), response_pairs - links(response)),
    ]
    kinds = [prf(div(len(k & r), len(k)), div(len(k & r), len(r))) for k, r in kinds if k]
    found["blanc"] = {m: div(sum(kind[m] for kind in kinds), len(kinds)) for m in found["b3"]}
    found["conll"] = {"f1": sum(found[name]["f1"] for name in ("muc", "b3", "ceafe")) / 3}
    return found


def div(a, b):
    return a / b if b else 0.0


def prf(r, p):
    return {"recall": r, "precision": p, "f1": div(2 * r * p, r + p)}


def links(chains):
    return {frozenset(pair) for chain in chains for pair in combinations(chain, 2)}


def chain_of(mention, chains):
    return next((chain for chain in chains if mention in chain), None)


def muc(key, response):
    parts = [{chain_of(m, response) or m for m in chain} for chain in key]
    return div(sum(map(len, key)) - sum(map(len, parts)), sum(map(len, key)) - len(key))


def b3(key, response, unmatched=lambda mention: set()):
    each = [len(c & (chain_of(m, response) or unmatched(m))) / len(c) for c in key for m in c]
    return div(sum(each), len(each))


def ceaf(key, response, similarity):
    matrix = np.array([[similarity(k, r) for r in response] for k in key], ndmin=2)
    return div(matrix[linear_sum_assignment(-matrix)].sum(), sum(similarity(k, k) for k in key))


def lea(key, response):
    resolved = [
        len(links([c]) & links(response)) / len(links([c])) if len(c) > 1 else c in response
        for c in key
    ]
    return div(sum(len(c) * r for c, r in zip(key, resolved, strict=True)), sum(map(len, key)))


RECALLS = {
    "muc": muc,
    "b3": b3,
    "b3-all": lambda key, response: b3(key, response, lambda mention: {mention}),
    "ceafm": lambda key, response: ceaf(key, response, lambda k, r: len(k & r)),
    "ceafe": lambda key, response: ceaf(
        key, response, lambda k, r: 2 * len(k & r) / (len(k) + len(r))
    ),
    "lea": lea,
    "mentions": lambda key, response: div(
        len(set().union(*key) & set().union(*response)), sum(map(len, key))
    ),
}


def matched(key, response, matching):
    """Both sides' chains, with each matched response mention replaced by its key mention."""
    least = 2 if matching.singletons == "drop" else 1
    ks, rs = ([c for c in side.chains if len(c) >= least] for side in (key, response))
    rounds = {
        "exact": [lambda k, r: k == r],
        "head": [lambda k, r: k == r and k.head == r.head, head_fit],
        "partial": [lambda k, r: k == r, partial_fit],
    }[matching.match]
    matches = {}
    for fit in [zero_fit] * (matching.zeros == "dependent") + rounds:
        free_keys = sorted(m for c in ks for m in c if m not in matches.values())
        free = sorted(m for c in rs for m in c if m not in matches)
        edges = [(k, r, fit(k, r)) for k in free_keys for r in free if fit(k, r)]
        best = max(pairings(edges), key=lambda chosen: sum(edge[2] for edge in chosen))
        matches |= {r: k for k, r, _ in best}
    return (
        [frozenset((key.id, "key", m) for m in c) for c in ks],
        [
            frozenset(
                (key.id, "key", matches[m]) if m in matches else (key.id, "own", m) for m in c
            )
            for c in rs
        ],
    )


def pairings(edges):
    """Every one-to-one choice of edges, those with earlier edges first."""
    if not edges:
        yield []
        return
    first, *rest = edges
    for others in pairings([e for e in rest if e[0] != first[0] and e[1] != first[1]]):
        yield [first, *others]
    yield from pairings(rest)


def nodes(mention):
    return set(range(mention.start, mention.end)) - set(mention.gaps) | set(mention.empty)


def head_fit(k, r):
    return k.head == r.head and Fraction(len(nodes(k) & nodes(r)), len(nodes(k)))


def partial_fit(k, r):
    return k.head in nodes(r) and nodes(r) <= nodes(k) and Fraction(len(nodes(r)), len(nodes(k)))


def zero_fit(k, r):
    if not (k.empty and r.empty):
        return 0
    labelled = set(k.head.parents), set(r.head.parents)
    bare = [{parent for parent, _ in side} for side in labelled]
    return sum(
        weight * Fraction(2 * len(a & b), len(a) + len(b))
        for weight, (a, b) in ((10, labelled), (1, bare))
    )
