"""Warn about documents whose texts are copies, or near copies, of others that a search uses."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, tril

from metaopt.corpus import Document
from metaopt.errors import warn_of_leak

_NEAR_SHARE = 0.3  # of the shorter text's trigrams; changing one word in five leaves about 0.5
_MIN_SHARED = 10  # trigrams; fewer may be a set phrase
_MAX_DOCUMENTS = 50  # a trigram in more documents is ordinary language, and slow to compare


def warn_of_copies(documents: Sequence[Document], earlier: Sequence[Document], role: str) -> None:
    """Compare the words, since a copy under another name also inflates scores."""
    every = [*earlier, *documents]
    firsts: dict[tuple[str, ...], int] = {}
    originals = [firsts.setdefault(document.words, n) for n, document in enumerate(every)]
    exact = {n: originals[n] for n in range(len(earlier), len(every)) if originals[n] != n}
    near = {n: m for n, m in _near_copies(every).items() if n >= len(earlier) and n not in exact}
    for copies, kind, relation in (
        (exact, "repeat", "the same as"),
        (near, "are near copies of", "much of whose wording is in"),
    ):
        if copies:
            copy, original = (every[n] for n in min(copies.items()))
            warn_of_leak(
                f"{len(copies)} of {len(documents)} {role} documents {kind} a text that the "
                f"search also uses, so scores on them will be too high. The first is {copy.name} "
                f"({copy.place()}), {relation} {original.name} ({original.place()}). Remove one."
            )


def _near_copies(documents: Sequence[Document]) -> dict[int, int]:
    """Map each document to an earlier one that it mostly repeats, or that it contains."""
    trigrams = list(map(_trigrams, documents))
    rows = np.repeat(np.arange(len(documents)), list(map(len, trigrams)))
    _, columns, spread = np.unique(
        np.concatenate(trigrams), return_inverse=True, return_counts=True
    )
    is_rare = spread[columns] <= _MAX_DOCUMENTS
    rows, columns = rows[is_rare], columns[is_rare]
    holds = csr_array((np.ones(len(rows)), (rows, columns)), (len(documents), len(spread)))
    shared, sizes = tril(holds @ holds.T, -1), np.bincount(rows, minlength=len(documents))
    shorter = np.minimum(sizes[shared.row], sizes[shared.col])
    close = np.flatnonzero(shared.data >= np.maximum(_NEAR_SHARE * shorter, _MIN_SHARED))
    close = close[np.argsort(shared.data[close], kind="stable")]  # the closest is entered last
    return dict(zip(shared.row[close].tolist(), shared.col[close].tolist(), strict=True))


def _trigrams(document: Document) -> NDArray[np.int64]:
    """Hash each distinct run of three words. Case and punctuation do not count."""
    words = re.findall(r"\w+", " ".join(document.words).casefold())
    runs = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
    return np.fromiter(runs, np.int64, len(runs))
