"""Compute cues, the input of the mention model: hashed features of a mention and its context."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.categories import text_id
from metaopt.coreference.mentions.columns import Array, Columns
from metaopt.coreference.mentions.wording import STEM_LENGTH
from metaopt.coreference.syntax.tree import Tree

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_ANCESTORS = 8
_NOMINAL_COLUMNS = (
    "form", "role", "kind", "number", "gender", "link", "modification", "lemma", "preposition",
    "entity_kind", "entity_gender",
)  # fmt: skip
_COUNT_COLUMNS = (
    "text_back", "text_ahead", "lemma_back", "lemma_ahead", "entity_size", "entity_rank",
)  # fmt: skip


def cues(tree: Tree, columns: Columns) -> NDArray[np.uint16]:
    """Return an array of mentions × cue templates, holding indices of the network's embeddings."""
    word, tag, relation = _ids(tree.lower), _ids(tree.fine_tags), _ids(tree.relations)
    start, end, head, governor = (columns[name] for name in ("start", "end", "head", "governor"))
    form, role, primary = columns["form"], columns["role"], columns["primary"]
    above, first, last = (np.array([*each, -1]) for each in (tree.heads, tree.first, tree.last))
    dependents = _dependents(above[:-1], relation[:-1])
    next_outside = _branch(end, head, above)
    rivals = np.bincount(primary)[primary]
    longest = np.zeros(len(primary), np.int64)
    np.maximum.at(longest, primary, end - start)
    in_others = _occurrences(tree, head)
    templates: list[tuple[Array, ...]] = [
        *((columns[name],) for name in _NOMINAL_COLUMNS),
        *((columns["type"], _magnitude(columns[name])) for name in _COUNT_COLUMNS),
        *((word[place],) for place in (start, end - 1, start - 1, end)),
        *((tag[place],) for place in (start, end - 1, head, governor)),
        (tag[start - 1], tag[np.maximum(start - 2, -1)]),
        (tag[end], tag[np.minimum(end + 1, len(word) - 1)]),
        (form, role),
        (form, word[end]),
        (form, word[start - 1]),
        (form, columns["modification"]),
        (form, columns["lemma_back"] > 0, columns["text_back"] > 0),
        (form, columns["lemma_ahead"] > 0, columns["text_ahead"] > 0),
        (columns["type"], *in_others),
        (relation[head], tag[head]),
        (relation[head], tag[governor], columns["type"]),
        (relation[governor], role),
        (role, columns["governor_lemma"]),
        (role, columns["governor_lemma"], form),
        (columns["preposition"], columns["governor_lemma"], columns["lemma"]),
        (columns["preposition"], word[start], columns["lemma"]),
        (dependents[head],),
        (dependents[governor], columns["type"]),
        (_ids([text[-3:] for text in tree.lower])[head],),
        (_ids(tree.names)[head], _ids(tree.names)[start - 1], _ids(tree.names)[end]),
        (_ids([str(text[:1].isupper()) for text in tree.words])[head], columns["place"] == 0),
        (_magnitude(end - start),),
        (_magnitude(columns["sentence"]),),
        (np.minimum(columns["depth"], 6),),
        (columns["quoted"] > 0, form),
        (start == first[head], end - 1 == last[head], rivals, end - start == longest[primary]),
        (relation[next_outside], rivals > 1),
        (relation[next_outside], word[end]),
        (relation[_branch(start - 1, head, above)], relation[_branch(start, head, above)]),
        (relation[_branch(end - 1, head, above)], rivals > 1, columns["type"]),
    ]
    return _buckets(templates)


def word_cues(tree: Tree) -> NDArray[np.uint16]:
    """Return an array of words × cue templates, for the span detector."""
    words = np.arange(len(tree.words))
    tag, relation, names = (_ids(each)[:-1] for each in (tree.tags, tree.relations, tree.names))
    offset = np.array(tree.heads, np.int64) - words
    templates: list[tuple[Array, ...]] = [
        (_ids(tree.fine_tags)[:-1],),
        (relation,),
        (names,),
        (np.sign(offset), _magnitude(offset)),
        (tag, *_occurrences(tree, words)),
        (np.diff(tree.sentence, prepend=-1), np.diff(tree.sentence, append=-1) != 0),
    ]
    return _buckets(templates)


def detector_cues(logits: Array, forms: Array) -> NDArray[np.uint16]:
    """Return further cues of mentions, from the span detector's log odds of its targets."""
    bins = [np.round(scale * each).astype(np.int64) for each in logits.T for scale in (0.7, 2)]
    templates = [*((each,) for each in bins), (bins[0], forms)]
    return _buckets(templates, first=1000)


def _buckets(templates: Sequence[tuple[Array, ...]], first: int = 0) -> NDArray[np.uint16]:
    return np.column_stack([_bucket(*each) for each in enumerate(templates, first)])


def _bucket(number: int, parts: tuple[Array, ...]) -> NDArray[np.uint16]:
    state = np.full(len(parts[0]), number + 1, np.uint64) * _HASH_MULTIPLIER
    for part in parts:
        state = ((state >> np.uint64(29)) ^ state ^ part.astype(np.uint64)) * _HASH_MULTIPLIER
    return (state >> np.uint64(48)).astype(np.uint16)


def _ids(texts: Sequence[str]) -> Array:
    """Hash the texts, and append a 0 for the positions just before and after the document."""
    return np.array([*map(text_id, texts), 0], np.int64)


def _magnitude(values: Array) -> Array:
    return np.asarray(np.frexp(values)[1])


def _dependents(heads: Array, relations: Array) -> Array:
    """Hash the set of relations of each word's dependents."""
    sets = np.zeros(len(heads) + 1, np.int64)
    np.bitwise_or.at(sets, heads, 1 << (relations % 61))
    sets[-1] = 0
    return sets


def _branch(words: Array, heads: Array, above: Array) -> Array:
    """Return the dependent of each head whose subtree contains the word, or -1."""
    for _ in range(_MAX_ANCESTORS):
        words = np.where(above[words] == heads, words, above[words])
    return words


def _occurrences(tree: Tree, heads: Array) -> tuple[Array, Array]:
    """Count how often each head's stem occurs before and after it, on a log scale."""
    stems = _ids([lemma[:STEM_LENGTH] for lemma in tree.lemmas]) * (len(tree.words) + 1)
    ordered = np.sort(stems + np.arange(len(stems)))
    own = np.searchsorted(ordered, stems[heads] + heads)
    before = own - np.searchsorted(ordered, stems[heads])
    after = np.searchsorted(ordered, stems[heads] + len(stems)) - own - 1
    return np.minimum(_magnitude(before), 4), np.minimum(_magnitude(after), 4)
