"""The types and heads of mentions as evaluation sees them, and pronoun accuracy.

They follow from the key's document alone, so that trials, test data and files all agree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.coreference.categories import Type
from metaopt.coreference.languages import UNDETERMINED, choose_language, get_language
from metaopt.coreference.mentions.agreement import agreement
from metaopt.coreference.mentions.wording import proper_name, without_titles
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus import Document, Mention
from metaopt.errors import notify
from metaopt.metrics import Comparison, Counts, MentionTable, Metric
from metaopt.metrics.base import ratio
from metaopt.metrics.scale import SHARE

TYPES = Type.names()


class Description(NamedTuple):
    type: int
    heads: tuple[str, ...]  # the head's lemma or, for a name, its words without titles


# A search matches the same documents again for each mention threshold.
_DESCRIBED: WeakKeyDictionary[Document, dict[tuple[Any, ...], Description]] = WeakKeyDictionary()


def mention_types(mentions: MentionTable) -> NDArray[np.str_]:
    """Tell the type of each mention in a comparison, from the key's syntax or else its words.

    Parameters
    ----------
    mentions : MentionTable
        A comparison's `mentions`.

    Returns
    -------
    ndarray of shape (n_entries,)
        "pronoun", "proper" or "common".

    Examples
    --------
    >>> from metaopt.metrics import compare
    >>> chains = ((Mention(0, 1), Mention(2, 3)), (Mention(4, 6),))
    >>> key = Document("story", ("Ann", "said", "she", "lost", "the", "key"), (0,), chains)
    >>> mention_types(compare(key, key).mentions).tolist()
    ['proper', 'pronoun', 'common']
    """
    return np.array(TYPES)[mentions.column(_types).astype(np.intp)]


class PronounAccuracy(Metric):
    """The share of the key's anaphoric pronouns that are linked to a right antecedent."""

    name, scale = "pronouns", SHARE

    def counts(self, comparison: Comparison) -> Counts:
        mentions, key, response = comparison.mentions_for(self.name), *comparison.clusters()
        is_asked = (mentions.column(_types) == Type.PRONOUN) & (mentions.antecedents(key) >= 0)
        given = mentions.antecedents(np.where(key >= 0, response, -1))
        is_right = is_asked & (given >= 0) & (key[given] == key)
        groups, size = comparison.groups, comparison.n_groups
        counts = [np.bincount(groups[each], minlength=size) for each in (is_right, is_asked)]
        return np.column_stack(counts).astype(float)

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))


def describe(document: Document, mentions: Sequence[Mention]) -> list[Description]:
    known = _DESCRIBED.setdefault(document, {})
    keys = [(m.start, m.end, m.gaps, m.head, m.minimum) for m in mentions]
    if new := {key: m for key, m in zip(keys, mentions, strict=True) if key not in known}:
        tree = _tree(document)
        known.update({key: _description(tree, mention) for key, mention in new.items()})
    return [known[key] for key in keys]


def _types(document: Document, mentions: Sequence[Mention]) -> list[int]:
    return [each.type for each in describe(document, mentions)]


def _tree(document: Document) -> Tree:
    tree = Tree(document, choose_language(None, [document]))
    if tree.language.code != UNDETERMINED or document.syntax.upos or "PRON" in tree.tags:
        return tree
    notify(
        "the key has documents without part-of-speech tags whose language was not recognised, so "
        "their pronouns were guessed as if they were English. Use a key with tags."
    )
    return Tree(document, get_language("en"))


def _description(tree: Tree, mention: Mention) -> Description:
    start, end, head = mention.start, mention.end, mention.head
    if start == end:
        return Description(int(Type.PRONOUN), ())
    if not isinstance(head, int):
        head = tree.head_of(Mention(*mention.minimum) if mention.minimum else mention)
    name = proper_name(tree, start, end, head)
    heads = tuple(tree.lemmas[word] for word in without_titles(tree, name) or [head])
    return Description(int(agreement(tree, start, end, head, name).type), heads)
