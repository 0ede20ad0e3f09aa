"""Collect the attributes of a document's mentions as columns, with one value per mention.

Features read these columns by name (`pairs.anaphor.gender`), so users' code depends on the names.
Candidate spans with the same head are called rivals: at most one of them is a mention.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from metaopt.coreference.categories import Form, Type
from metaopt.coreference.mentions.agreement import ZERO, Agreement, agreement
from metaopt.coreference.mentions.entities import entity_columns, guess_entities
from metaopt.coreference.mentions.grammar import Grammar, grammar
from metaopt.coreference.mentions.speakers import (
    SpeakerResolver,
    find_quotations,
    mark_vocatives,
    turn_columns,
)
from metaopt.coreference.mentions.wording import SET_SIZE, Strings, mention_strings, proper_name
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document, Mention

Array = NDArray[Any]
Columns = dict[str, Array]

_FIELDS = (
    "start",
    "end",
    "head",
    "sentence",
    *Agreement._fields,
    *Grammar._fields,
    *Strings._fields,
)
_PRONOUN_WINDOW = 201  # the share of pronouns is computed over this many mentions
_BYTE_COLUMNS = ("type", "form", "number", "gender", "kind", "role", "link", "modification")


@dataclass(frozen=True, eq=False)
class DocumentMentions:
    document: Document  # without chains and source, so that no feature can read the labels
    mentions: tuple[Mention, ...]
    columns: Columns


def analyse_mentions(
    document: Document, tree: Tree, spans: list[Mention], predicted: bool
) -> DocumentMentions:
    heads = [span.head if isinstance(span.head, int) else tree.head_of(span) for span in spans]
    rows = [_row(tree, span, head) for span, head in zip(spans, heads, strict=True)]
    table = np.array(rows, np.int32).reshape(len(rows), len(_FIELDS) + 2 * SET_SIZE)
    columns = dict(zip(_FIELDS, table[:, : len(_FIELDS)].T.copy(), strict=True))
    columns["words"] = table[:, -2 * SET_SIZE : -SET_SIZE].copy()
    columns["modifiers"] = table[:, -SET_SIZE:].copy()
    columns["heads"] = columns["lemma"][:, None].copy()
    columns["primary"] = _primaries(columns) if predicted else np.arange(len(rows), dtype=np.int32)
    columns |= _discourse(document, tree, columns)
    columns |= _context(document, tree, columns)
    for name in (*_BYTE_COLUMNS, "entity_gender", "entity_kind"):
        columns[name] = columns[name].astype(np.uint8)
    mentions = tuple(
        Mention(m.start, m.end, m.gaps, m.empty, head if m.end > m.start else m.empty[0])
        for m, head in zip(spans, heads, strict=True)
    )
    return DocumentMentions(replace(document, chains=(), source=None), mentions, columns)


def _row(tree: Tree, span: Mention, head: int) -> tuple[int, ...]:
    start, end = span.start, span.end
    name = proper_name(tree, start, end, head) if end > start else []
    strings, words, modifiers = mention_strings(tree, start, end, head, name)
    return (
        *(start, end, head, tree.sentence[head]),
        *(agreement(tree, start, end, head, name) if end > start else ZERO),
        *grammar(tree, start, end, head),
        *(strings if end > start else strings._replace(lemma=0, stem=0, synonyms=0, acronym=0)),
        *words,
        *modifiers,
    )


def _primaries(columns: Columns) -> Array:
    """Return the index of the first rival of each candidate.

    A coordination shares its head with its first conjunct, but the two are not rivals.
    """
    keys = 2 * columns["head"] + (columns["form"] == Form.COORDINATION)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first[group].astype(np.int32)


def _discourse(document: Document, tree: Tree, columns: Columns) -> Columns:
    lists = {name: values.tolist() for name, values in columns.items() if values.ndim == 1}
    quotations = find_quotations(document, tree)
    turns = turn_columns(document, tree, quotations, lists["head"])
    lists |= turns
    mark_vocatives(tree, lists)
    entity = guess_entities(lists)
    speakers = SpeakerResolver(document, tree, lists, entity).resolve(quotations)
    found = turns | speakers | {"role": lists["role"]}
    arrays = {name: np.array(values, np.int32) for name, values in found.items()}
    return arrays | entity_columns(lists, entity)


def _context(document: Document, tree: Tree, columns: Columns) -> Columns:
    """Compute positions and frequencies within the document, counting rivals as one mention."""
    primary, sentence = columns["primary"], columns["sentence"]
    counted = primary == np.arange(len(primary))
    rank = (np.cumsum(counted, dtype=np.int32) - 1)[primary]
    opening = np.full(len(tree.sentences), len(primary), np.int32)
    np.minimum.at(opening, sentence, rank)
    entity_at = np.zeros(len(tree.words) + 1, np.int32)  # the extra 0 is read for index -1
    entity_at[columns["head"][::-1]] = columns["entity"][::-1]
    result = {
        "counted": counted,
        "rank": rank,
        "place": rank - opening[sentence],
        "paragraph": np.searchsorted(document.paragraph_starts, columns["head"], "right"),
        "possessor_entity": entity_at[columns["possessor"]],
        "subject_entity": entity_at[columns["subject"]],
    }
    _, lemma = np.unique(columns["lemma"][counted], return_inverse=True)
    variants = np.unique((lemma << 32) + columns["core"][counted]) >> 32
    result["lemma_count"] = np.bincount(lemma)[lemma][rank]
    result["lemma_variety"] = np.bincount(variants)[lemma][rank]
    result["word_count"] = (columns["words"] != 0).sum(axis=1, dtype=np.uint8)
    pronouns = (columns["type"][counted] == Type.PRONOUN).astype(float)
    result["pronoun_share"] = (16 * uniform_filter1d(pronouns, _PRONOUN_WINDOW)).astype(np.uint8)[
        rank
    ]
    for name in ("text", "lemma"):
        back, ahead = _repeat_distances(columns[name][counted])
        result |= {f"{name}_back": back[rank], f"{name}_ahead": ahead[rank]}
    return result


def _repeat_distances(keys: Array) -> tuple[Array, Array]:
    """Return the distances to the previous and the next equal key, or 0 if there is none."""
    order = np.argsort(keys, kind="stable")
    gaps = np.diff(order) * (np.diff(keys[order]) == 0)
    back, ahead = np.zeros((2, len(keys)), np.int32)
    back[order[1:]], ahead[order[:-1]] = gaps, gaps
    return back, ahead
