"""What a feature is handed: many pairs as arrays, or one mention as a view."""

from collections.abc import Callable
from functools import cached_property, wraps

import numpy as np

from metaopt.coreference.categories import Form, Gender, Kind, Number, Role, Type
from metaopt.coreference.mentions.described import Array, Columns, Described


class Side:
    """One mention of each pair. Every column of the mentions is an attribute, one value a row."""

    def __init__(self, columns: Columns, index: Array) -> None:
        self._columns = columns
        self.index = index  # of the mention in its document

    def __getattr__(self, name: str) -> Array:
        if name not in self._columns:
            raise AttributeError(f"mentions have no {name!r}, only: {', '.join(self._columns)}")
        values: Array = self._columns[name].take(self.index, axis=0)
        setattr(self, name, values)
        return values


class Pairs:
    """A block of one document's pairs, with all the rows of each anaphor, the nearest last."""

    def __init__(self, described: Described, anaphor: Array, antecedent: Array) -> None:
        self.document = described.document
        self.mentions = described.mentions
        self.columns = described.columns
        self.anaphor = Side(described.columns, anaphor)
        self.antecedent = Side(described.columns, antecedent)
        self.results: dict[object, Array] = {}

    def __len__(self) -> int:
        return len(self.anaphor.index)

    def same(self, column: str) -> Array:
        """Whether both mentions have one value in that column, other than 0."""
        if column not in self.results:
            own = getattr(self.anaphor, column)
            self.results[column] = (own == getattr(self.antecedent, column)) & (own != 0)
        return self.results[column]

    def nearer(self, wanted: Array) -> Array:
        """How many of the wanted rows have the same anaphor and a nearer antecedent."""
        running = np.cumsum(wanted, dtype=np.int32)
        last_rows, lengths = self._runs
        return np.asarray(np.repeat(running[last_rows], lengths) - running)

    def best(self, values: Array) -> Array:
        """The greatest value among the rows of each row's anaphor."""
        last_rows, lengths = self._runs
        return np.repeat(np.maximum.reduceat(values, last_rows - lengths + 1), lengths)

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        last_rows = np.flatnonzero(np.diff(self.anaphor.index, append=-1))
        return last_rows, np.diff(last_rows, prepend=-1)


def shared(function: Callable[[Pairs], Array]) -> Callable[[Pairs], Array]:
    """Compute once for a block what several features need."""

    @wraps(function)
    def remembered(pairs: Pairs) -> Array:
        if function not in pairs.results:
            pairs.results[function] = function(pairs)
        return pairs.results[function]

    return remembered


class MentionView:
    """One mention, as a feature written for a single pair sees it."""

    def __init__(self, pairs: Pairs, index: int) -> None:
        def value(column: str) -> int:
            return int(pairs.columns[column][index])

        self.document = pairs.document  # without its chains
        self.index = index  # among the document's mentions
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
