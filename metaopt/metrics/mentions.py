"""The mentions behind the entries of a comparison: their words, and their order in the text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.corpus.document import Document, Mention
from metaopt.metrics.decisions import concatenate_ids
from metaopt.metrics.overlap import Integers

Attribute = Callable[[Document, Sequence[Mention]], Sequence[Any]]

_MAX_COLUMNS = 16  # a metric that passes a new lambda on each call must not fill the memory


class MentionPool:
    """Each document's mentions that may become entries. Comparisons with one key share it."""

    def __init__(self, documents: Sequence[Document], spans: Sequence[Sequence[Mention]]) -> None:
        self.documents, self.spans = tuple(documents), tuple(spans)
        self.starts = [0, *accumulate(map(len, spans))]
        self._columns: dict[Attribute, NDArray[Any]] = {}

    def column(self, attribute: Attribute) -> NDArray[Any]:
        if (known := self._columns.get(attribute)) is not None:
            return known
        values = [v for each in map(attribute, self.documents, self.spans) for v in each]
        if len(values) != self.starts[-1]:
            raise ValueError(f"{len(values)} values for {self.starts[-1]} mentions")
        is_plain = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
        column = np.array(values) if is_plain and values else np.fromiter(values, object)
        if len(self._columns) < _MAX_COLUMNS:
            self._columns[attribute] = column
        return column

    def __reduce__(self) -> tuple[Any, ...]:
        return MentionPool, (self.documents, self.spans)


@dataclass(frozen=True, eq=False, repr=False)
class MentionTable:
    """The mention of each entry in a `Comparison`: the key's, or else the response's.

    `metaopt.coreference.mention_types` gives their types.

    Examples
    --------
    >>> from metaopt.metrics import compare
    >>> chain = (Mention(0, 2), Mention(3, 4))
    >>> key = Document("story", ("The", "cat", "licked", "itself"), (0,), (chain,))
    >>> compare(key, key).mentions.words.tolist()
    [('The', 'cat'), ('itself',)]
    """

    _pool: MentionPool
    _entries: Integers

    @property
    def documents(self) -> tuple[Document, ...]:
        """The key's documents, which `Comparison.groups` numbers."""
        return self._pool.documents

    @property
    def spans(self) -> NDArray[Any]:
        """Each entry's `Mention`."""
        return self.column(_spans)

    @property
    def words(self) -> NDArray[Any]:
        """Each entry's words, as a tuple of strings."""
        return self.column(_words)

    def column(self, attribute: Attribute) -> NDArray[Any]:
        """Compute an attribute of the mentions. Trials that score the same mentions reuse it.

        Parameters
        ----------
        attribute : callable
            A function of a document and a list of its mentions, which returns a value for each.

        Returns
        -------
        ndarray of shape (n_entries,)
        """
        return self._pool.column(attribute)[self._entries]

    def antecedents(self, chains: Integers) -> Integers:
        """Find each entry's closest earlier entry in the same chain.

        Parameters
        ----------
        chains : ndarray of int
            Each entry's chain, or -1 to leave it out, such as `Comparison.key`.

        Returns
        -------
        ndarray of int
            An entry's number, or -1 if there is none.
        """
        present = np.flatnonzero(chains >= 0)
        order = present[np.lexsort((self.column(_ranks)[present], chains[present]))]
        is_linked = chains[order[1:]] == chains[order[:-1]]
        antecedents = np.full(len(chains), -1)
        antecedents[order[1:][is_linked]] = order[:-1][is_linked]
        return antecedents


def joined_tables(parts: Sequence[MentionTable]) -> MentionTable:
    pools = [part._pool for part in parts]
    documents = [document for pool in pools for document in pool.documents]
    whole = MentionPool(documents, [spans for pool in pools for spans in pool.spans])
    sizes = [pool.starts[-1] for pool in pools]
    return MentionTable(whole, concatenate_ids([part._entries for part in parts], sizes))


def _spans(document: Document, mentions: Sequence[Mention]) -> Sequence[Mention]:
    return mentions


def _words(document: Document, mentions: Sequence[Mention]) -> list[tuple[str, ...]]:
    return [tuple(document.words[word] for word in mention.words) for mention in mentions]


def _ranks(document: Document, mentions: Sequence[Mention]) -> list[int]:
    places = [(m.start, m.end, m.gaps, m.empty) for m in mentions]  # sort faster than mentions
    order = sorted(range(len(places)), key=places.__getitem__)
    return sorted(range(len(order)), key=order.__getitem__)
