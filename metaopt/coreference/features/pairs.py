"""The arguments of feature functions: `Pairs` for many pairs, `MentionView` for one mention."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from metaopt.coreference.categories import Form, Gender, Kind, Number, Role, Type
from metaopt.coreference.mentions.columns import Array, Columns, DocumentMentions


class Side:
    """The anaphors or the antecedents of some pairs. Each mention column is an array attribute."""

    def __init__(self, columns: Columns, index: Array) -> None:
        self._columns = columns
        self.index = index  # of the mention in its document

    def __getattr__(self, name: str) -> Array:
        if name not in self._columns:
            raise AttributeError(f"mentions have no {name!r}, only: {', '.join(self._columns)}")
        values: Array = self._select(self._columns[name])
        setattr(self, name, values)
        return values

    def _select(self, column: Array) -> Array:
        return np.asarray(column.take(self.index, axis=0))


class _Anaphors(Side):
    """An anaphor's pairs are consecutive, and repeating a value is faster than looking it up."""

    def __init__(self, columns: Columns, index: Array) -> None:
        super().__init__(columns, index)
        self.last_rows = np.flatnonzero(np.diff(index, append=-1))
        self.run_lengths = np.diff(self.last_rows, prepend=-1)

    def _select(self, column: Array) -> Array:
        return np.asarray(column[self.index[self.last_rows]].repeat(self.run_lengths, axis=0))


class Pairs:
    """The argument of an `array_feature`: a block of pairs from one document.

    A block contains all pairs of each of its anaphors, with the nearest antecedent last.

    Parameters
    ----------
    described : DocumentMentions
        The document's mentions and their attributes.
    anaphor, antecedent : ndarray of int
        The indices of each pair's mentions in the document.

    Attributes
    ----------
    anaphor, antecedent
        Each has an array attribute for every name in `columns`, with one value per pair.
    columns : dict of str to ndarray
        The attributes of all mentions, such as "start", "head", "sentence" and "gender".
    mentions : tuple of Mention
    document : Document
        The document, without its chains.
    """

    def __init__(self, described: DocumentMentions, anaphor: Array, antecedent: Array) -> None:
        self.document = described.document
        self.mentions = described.mentions
        self.columns = described.columns
        self.anaphor = _Anaphors(described.columns, anaphor)
        self.antecedent = Side(described.columns, antecedent)
        self.results: dict[object, Array] = {}

    def __len__(self) -> int:
        return len(self.anaphor.index)

    def same(self, column: str) -> Array:
        """Test whether the two mentions have the same value in a column.

        Parameters
        ----------
        column : str

        Returns
        -------
        ndarray of bool
            False where the value is 0, which stands for a missing value.
        """
        if column not in self.results:
            own = getattr(self.anaphor, column)
            self.results[column] = (own == getattr(self.antecedent, column)) & (own != 0)
        return self.results[column]

    def nearer(self, wanted: Array) -> Array:
        """Count, for each pair, the pairs with the same anaphor and a nearer antecedent.

        Parameters
        ----------
        wanted : ndarray of bool
            The pairs to count.

        Returns
        -------
        ndarray of int
        """
        running = np.cumsum(wanted, dtype=np.int32)
        last_rows, lengths = self.anaphor.last_rows, self.anaphor.run_lengths
        return np.asarray(np.repeat(running[last_rows], lengths) - running)

    def best(self, values: Array) -> Array:
        """Find, for each pair, the maximum over all pairs with the same anaphor.

        Parameters
        ----------
        values : ndarray
            One value per pair.

        Returns
        -------
        ndarray
        """
        last_rows, lengths = self.anaphor.last_rows, self.anaphor.run_lengths
        return np.repeat(np.maximum.reduceat(values, last_rows - lengths + 1), lengths)


def shared(function: Callable[[Pairs], Array]) -> Callable[[Pairs], Array]:
    """Cache a function's result for each block, so that several features can use it."""

    @wraps(function)
    def cached(pairs: Pairs) -> Array:
        if function not in pairs.results:
            pairs.results[function] = function(pairs)
        return pairs.results[function]

    return cached


class MentionView:
    """One mention, as a `pair_feature` receives it.

    Parameters
    ----------
    pairs : Pairs
    index : int
        The index of the mention in its document.

    Attributes
    ----------
    words : tuple of str
    text, head_word : str
    start, end, head : int
        Word indices in the document. `end` is exclusive.
    sentence : int
    type, form, role, kind, gender, number : str
        For example "pronoun", "she", "subject", "person", "feminine" and "singular".
    document : Document
        The document, without its chains.
    """

    def __init__(self, pairs: Pairs, index: int) -> None:
        def value(column: str) -> int:
            return int(pairs.columns[column][index])

        self.document = pairs.document
        self.index = index
        self.start, self.end, self.head = value("start"), value("end"), value("head")
        self.sentence = value("sentence")
        self.words = self.document.words[self.start : self.end]
        self.text = " ".join(self.words)
        self.head_word = self.document.words[self.head]
        self.type = Type(value("type")).name.lower()
        self.form = Form(value("form")).name.lower()
        self.role = Role(value("role")).name.lower()
        self.kind = Kind(value("kind")).name.lower()
        self.gender = Gender(value("gender")).name.lower()
        self.number = Number(value("number")).name.lower()

    def __repr__(self) -> str:
        return f"<MentionView {self.text!r}>"
