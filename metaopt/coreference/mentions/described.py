"""A document's mentions as columns, one value a mention."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from metaopt.coreference.categories import Form, Type
from metaopt.coreference.mentions.agreement import ZERO, Agreement, agreement
from metaopt.coreference.mentions.entities import entity_columns, guess_entities
from metaopt.coreference.mentions.grammar import Grammar, grammar
from metaopt.coreference.mentions.quotations import find_quotations
from metaopt.coreference.mentions.voices import Voices, mark_vocatives, place_in_turns
from metaopt.coreference.mentions.wording import SET_SIZE, Wording, builtin_name, wording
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
    *Wording._fields,
)
_AROUND = 201  # mentions, over which the share of pronouns is taken, in sixteenths
_BYTES = ("type", "form", "number", "gender", "kind", "role", "link", "modification")


@dataclass(frozen=True, eq=False)
class Described:
    document: Document  # without its chains and source, so that no feature can read the answer
    mentions: tuple[Mention, ...]
    columns: Columns


def describe(document: Document, tree: Tree, spans: list[Mention], predicted: bool) -> Described:
    heads = [span.head if isinstance(span.head, int) else tree.head_of(span) for span in spans]
    rows = [_row(tree, span, head) for span, head in zip(spans, heads, strict=True)]
    table = np.array(rows, np.int32).reshape(len(rows), len(_FIELDS) + 2 * SET_SIZE)
    columns = dict(zip(_FIELDS, table[:, : len(_FIELDS)].T.copy(), strict=True))
    columns["words"] = table[:, -2 * SET_SIZE : -SET_SIZE].copy()
    columns["modifiers"] = table[:, -SET_SIZE:].copy()
    columns["heads"] = columns["lemma"][:, None].copy()
    columns["primary"] = _primaries(columns) if predicted else np.arange(len(rows), dtype=np.int32)
    columns |= _discourse(document, tree, columns)
    columns |= _surroundings(document, tree, columns)
    for name in (*_BYTES, "entity_gender", "entity_kind"):
        columns[name] = columns[name].astype(np.uint8)
    mentions = tuple(
        Mention(m.start, m.end, m.gaps, m.empty, head if m.end > m.start else m.empty[0])
        for m, head in zip(spans, heads, strict=True)
    )
    return Described(replace(document, chains=(), source=None), mentions, columns)


def _row(tree: Tree, span: Mention, head: int) -> tuple[int, ...]:
    start, end = span.start, span.end
    name = builtin_name(tree, start, end, head) if end > start else []
    strings, words, modifiers = wording(tree, start, end, head, name)
    return (
        *(start, end, head, tree.sentence[head]),
        *(agreement(tree, start, end, head, name) if end > start else ZERO),
        *grammar(tree, start, end, head),
        *(strings if end > start else strings._replace(lemma=0, stem=0, synonyms=0, acronym=0)),
        *words,
        *modifiers,
    )


def _primaries(columns: Columns) -> Array:
    """For each candidate, the first of its rivals: the spans of which at most one is a mention.

    A coordination shares its head with its first conjunct, yet is no rival of it.
    """
    keys = 2 * columns["head"] + (columns["form"] == Form.COORDINATION)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first[group].astype(np.int32)


def _discourse(document: Document, tree: Tree, columns: Columns) -> Columns:
    lists = {name: values.tolist() for name, values in columns.items() if values.ndim == 1}
    quotations = find_quotations(document, tree)
    turns = place_in_turns(document, tree, quotations, lists["head"])
    lists |= turns
    mark_vocatives(tree, lists)
    entity = guess_entities(lists)
    voices = Voices(document, tree, lists, entity).resolve(quotations)
    found = turns | voices | {"role": lists["role"]}
    arrays = {name: np.array(values, np.int32) for name, values in found.items()}
    return arrays | entity_columns(lists, entity)


def _surroundings(document: Document, tree: Tree, columns: Columns) -> Columns:
    """Where a mention stands among the others. Rivals count as one."""
    primary, sentence = columns["primary"], columns["sentence"]
    counted = primary == np.arange(len(primary))
    rank = (np.cumsum(counted, dtype=np.int32) - 1)[primary]
    opening = np.full(len(tree.sentences), len(primary), np.int32)
    np.minimum.at(opening, sentence, rank)
    entity_at = np.zeros(len(tree.words) + 1, np.int32)  # the last serves the index -1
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
    wordings = np.unique((lemma << 32) + columns["core"][counted]) >> 32
    result["lemma_count"] = np.bincount(lemma)[lemma][rank]
    result["lemma_variety"] = np.bincount(wordings)[lemma][rank]
    result["word_count"] = (columns["words"] != 0).sum(axis=1, dtype=np.uint8)
    pronouns = (columns["type"][counted] == Type.PRONOUN).astype(float)
    result["pronoun_share"] = (16 * uniform_filter1d(pronouns, _AROUND)).astype(np.uint8)[rank]
    for name in ("text", "lemma"):
        back, ahead = _repeats(columns[name][counted])
        result |= {f"{name}_back": back[rank], f"{name}_ahead": ahead[rank]}
    return result


def _repeats(keys: Array) -> tuple[Array, Array]:
    """How far back and how far ahead each key occurs again; 0 for never."""
    order = np.argsort(keys, kind="stable")
    gaps = np.diff(order) * (np.diff(keys[order]) == 0)
    back, ahead = np.zeros((2, len(keys)), np.int32)
    back[order[1:]], ahead[order[:-1]] = gaps, gaps
    return back, ahead
