"""What the mention model learns of each mention, and the answers that the chains give."""

from enum import auto
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.categories import Category, Form, Type

if TYPE_CHECKING:
    from metaopt.coreference.table import PairTable

Mask = NDArray[np.bool_]


class Question(Category):
    MENTION = auto()  # does the corpus mark it?
    ANAPHORIC = auto()  # has it an earlier mention?
    CONTINUED = auto()  # has it a later one?
    PRONOUN_NEXT = auto()  # is the next one a pronoun, close by?
    REWORDED = auto()  # has the one before it another head?
    REPEATS = auto()  # does it corefer with the last mention that has its head?
    REPEATED = auto()  # and with the next?
    LOCAL = auto()  # if anaphoric, is the antecedent close by?
    ANIMATE = auto()


_CLOSE = 6  # mentions


def answers(table: "PairTable", mentions: NDArray[np.intp]) -> NDArray[np.int8]:
    """Mentions × questions: 1 or 0, or -1 where the chains do not tell.

    `mentions` holds the ids of whole documents, whose labels alone are read.
    """
    forms, heads = table.forms[mentions], table.head_lemmas[mentions]
    marked, position = table.key_chains[mentions] >= 0, np.arange(len(mentions))
    chain = np.unique(
        np.where(marked, table.key_chains[mentions], -1 - position), return_inverse=True
    )[1]
    before, after = _neighbours(chain)
    rank = np.cumsum(table.rivals[mentions] == mentions)
    namesakes = (table.mention_documents[mentions] << 32) + heads
    namesake_before, namesake_after = _neighbours(np.where(marked, namesakes, -1 - position))
    pronoun = table.mention_types[mentions] == Type.PRONOUN

    def others(*wanted: Form) -> Mask:
        """Whether another mention of the chain has one of these forms."""
        has = np.isin(forms, wanted)
        return np.asarray(np.bincount(chain, has)[chain] > has)

    def given(known: Mask, answer: Mask) -> NDArray[np.int64]:
        return np.where(known, answer, -1)

    animate = others(Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE)
    inanimate = others(Form.IT, Form.THIS, Form.THAT, Form.LOCATIVE, Form.CLAUSE)
    found = {
        Question.MENTION: marked,
        Question.ANAPHORIC: before >= 0,
        Question.CONTINUED: after >= 0,
        Question.PRONOUN_NEXT: (after >= 0) & pronoun[after] & (rank[after] - rank <= 2 * _CLOSE),
        Question.REWORDED: (before >= 0) & (heads[before] != heads),
        Question.REPEATS: given(namesake_before >= 0, chain[namesake_before] == chain),
        Question.REPEATED: given(namesake_after >= 0, chain[namesake_after] == chain),
        Question.LOCAL: given(before >= 0, rank - rank[before] <= _CLOSE),
        Question.ANIMATE: given(animate != inanimate, animate),
    }
    return np.column_stack([found[question] for question in Question]).astype(np.int8)


def _neighbours(keys: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The place of the previous and of the next equal key, or -1."""
    order = np.argsort(keys, kind="stable")
    equal = np.diff(keys[order]) == 0
    before, after = np.full((2, len(keys)), -1)
    before[order[1:][equal]], after[order[:-1][equal]] = order[:-1][equal], order[1:][equal]
    return before, after
