"""What the mention model learns of each mention, and the answers that the chains give."""

from enum import auto

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.categories import Category, Form


class Question(Category):
    MENTION = auto()  # does the corpus mark it?
    ANAPHORIC = auto()  # has it an earlier mention?
    CONTINUED = auto()  # has it a later one?
    ANIMATE = auto()


def answers(key_chains: NDArray[np.int32], forms: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Mentions × questions: 1 or 0, or -1 where the chains do not tell."""
    marked, position = key_chains >= 0, np.arange(len(key_chains))
    own_chains = np.where(marked, key_chains, -1 - position)
    _, first, chain = np.unique(own_chains, return_index=True, return_inverse=True)
    last = np.zeros_like(first)
    np.maximum.at(last, chain, position)

    def others(*wanted: Form) -> NDArray[np.bool_]:
        """Whether another mention of the chain has one of these forms."""
        has = np.isin(forms, wanted)
        return np.asarray(np.bincount(chain, has)[chain] > has)

    animate = others(Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE)
    inanimate = others(Form.IT, Form.THIS, Form.THAT, Form.LOCATIVE, Form.CLAUSE)
    found = {
        Question.MENTION: marked,
        Question.ANAPHORIC: position > first[chain],
        Question.CONTINUED: position < last[chain],
        Question.ANIMATE: np.where(animate == inanimate, -1, animate),
    }
    return np.column_stack([found[question] for question in Question]).astype(np.int8)
