"""Find documents whose texts are copies, or near copies, of others that a search uses."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, tril

from metaopt.corpus import Document
from metaopt.errors import UserError, warn_of_leak
from metaopt.tasks.linking import clusters

_NEAR_SHARE = 0.3  # of the shorter text's trigrams; changing one word in five leaves about 0.5
_MIN_SHARED = 10  # trigrams; fewer may be a set phrase
_MAX_DOCUMENTS = 50  # a trigram in more documents is ordinary language, and slow to compare


def copy_groups(documents: Sequence[Document]) -> NDArray[np.int32]:
    """Return for each document the first one that copies or near copies join it to, or itself."""
    copies = _near_copies(documents) + _exact_copies(documents)
    later, earlier = np.array(copies, np.int32).reshape(-1, 2).T.copy()
    return clusters(np.ones(len(copies), np.bool_), later, earlier, len(documents))


def without_copies(dev: Sequence[Document], training: Sequence[Document]) -> list[Document]:
    seen = {document.words for document in training}
    if not (kept := [document for document in dev if document.words not in seen]):
        raise UserError(
            f"{dev[0].place()}: the dev documents are training documents, so scores on them would "
            "be too high. Give others, or none to cross-validate."
        )
    return kept


def check_unseen(documents: Sequence[Document], used: Sequence[Document], role: str) -> None:
    """Refuse documents that mostly repeat the used ones, and warn if some do."""
    every = [*used, *documents]
    exact, near = (
        {later: earlier for later, earlier in found if later >= len(used) > earlier}
        for found in (_exact_copies(every), _near_copies(every))
    )
    near = {later: earlier for later, earlier in near.items() if later not in exact}
    for copies, kind, relation in (
        (exact, "repeat", "the same as"),
        (near, "are near copies of", "much of whose wording is in"),
    ):
        if copies:
            copy, original = (every[n] for n in min(copies.items()))
            message = (
                f"{len(copies)} of {len(documents)} {role} documents {kind} a text that the "
                f"search also uses, so scores on them are too high. The first is {copy.name} "
                f"({copy.place()}), {relation} {original.name} ({original.place()}). Remove one."
            )
            if copies is exact and 2 * len(copies) > len(documents):
                raise UserError(message)
            warn_of_leak(message)


def _exact_copies(documents: Sequence[Document]) -> list[tuple[int, int]]:
    """Compare the words, since a copy under another name also inflates scores."""
    firsts: dict[tuple[str, ...], int] = {}
    originals = [firsts.setdefault(document.words, n) for n, document in enumerate(documents)]
    return [(later, earlier) for later, earlier in enumerate(originals) if later != earlier]


def _near_copies(documents: Sequence[Document]) -> list[tuple[int, int]]:
    """Pair each document with every earlier one that it mostly repeats, or that it contains."""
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
    close = close[np.argsort(shared.data[close], kind="stable")]  # the closest comes last
    return list(zip(shared.row[close].tolist(), shared.col[close].tolist(), strict=True))


def _trigrams(document: Document) -> NDArray[np.int64]:
    """Hash each distinct run of three words. Case and punctuation do not count."""
    words = re.findall(r"\w+", " ".join(document.words).casefold())
    runs = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
    return np.fromiter(runs, np.int64, len(runs))
