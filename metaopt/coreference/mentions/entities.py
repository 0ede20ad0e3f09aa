"""Group mentions into entities by rules, without using labels.

A single pair says little about how salient an entity is, or which gender a surname has. The
rule-based entities supply this as features, and the learner decides how much to rely on them.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.categories import Form, Gender, Kind, Link, Role, Type

ListColumns = dict[str, list[int]]

_MAX_EPITHETS = 4
_LOOK_BACK = 40  # how many preceding mentions are candidates for "he" and "she"
_ROLE_SALIENCE: dict[int, float] = {
    Role.SUBJECT: 3.0,
    Role.EMBEDDED_SUBJECT: 2.0,
    Role.POSSESSOR: 1.5,
    Role.OBJECT: 1,
}
_NOT_HE_OR_SHE = (Form.FIRST, Form.SECOND, Form.RELATIVE)
_REFERRING = (Form.DEFINITE, Form.DEMONSTRATIVE)


def guess_entities(mentions: ListColumns) -> list[int]:
    """Return the first mention of each mention's entity. Only the third person is linked here."""
    entity = list(range(len(mentions["head"])))
    latest: dict[tuple[Any, ...], int] = {}
    by_head: dict[int, int] = {}
    for index, primary in enumerate(mentions["primary"]):
        if primary != index:
            entity[index] = entity[primary]
            continue
        queries, index_keys = _keys(mentions, index)
        found = (latest[key] for key in queries if key in latest)
        match = next((other for other in found if _agree(mentions, index, other)), None)
        if match is None and mentions["link"][index] in (Link.APPOSITION, Link.RELATIVE):
            match = by_head.get(mentions["partner"][index])
        if mentions["form"][index] in (Form.HE, Form.SHE):
            match = _most_salient(mentions, index)
        if mentions["role"][index] == Role.REFLEXIVE:
            match = by_head.get(mentions["subject"][index], match)
        if match is not None:
            entity[index] = entity[match]
        latest.update(dict.fromkeys(index_keys, index))
        by_head.setdefault(mentions["head"][index], index)
    return entity


def _keys(mentions: ListColumns, index: int) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """Return the keys for looking up an earlier mention, and the keys for indexing this one."""
    form = mentions["form"][index]
    if mentions["type"][index] == Type.PRONOUN:
        return [], []
    text = ("text", mentions["text"][index])
    if form == Form.COORDINATION:
        return [text], [text]
    if mentions["type"][index] == Type.PROPER:
        name, first, last = (mentions[key][index] for key in ("name", "first_name", "last_name"))
        titled = ("titled", name, mentions["title"][index])
        queries = [titled, ("name", name), ("name", mentions["acronym"][index] or -1)]
        index_keys = [titled, ("name", name), ("name", mentions["initials"][index])]
        if mentions["kind"][index] in (Kind.PERSON, Kind.UNKNOWN):
            index_keys += [("name", first), ("name", last)]
        return queries, index_keys
    number = mentions["number"][index]
    core = ("core", mentions["core"][index], number)
    noun = ("core", mentions["lemma"][index], number)
    if form in (Form.INDEFINITE, Form.QUANTIFIED, Form.NEGATED):
        return [], [text, core, noun]
    return [text, core] if form in _REFERRING else [text], [text, core, noun]


def _agree(mentions: ListColumns, one: int, other: int) -> bool:
    gender, number = mentions["gender"], mentions["number"]
    return bool(gender[one] & gender[other] and number[one] & number[other])


def _most_salient(mentions: ListColumns, pronoun: int) -> int | None:
    sentence, role, gender = mentions["sentence"], mentions["role"], mentions["gender"]
    best, best_score = None, -np.inf
    for other in range(pronoun - 1, max(pronoun - _LOOK_BACK, 0) - 1, -1):
        form = mentions["form"][other]
        if not _agree(mentions, pronoun, other) or form in _NOT_HE_OR_SHE:
            continue
        bound = mentions["governor"][other] == mentions["governor"][pronoun] >= 0
        around = mentions["end"][other] > mentions["head"][pronoun]
        if around or (bound and role[pronoun] not in (Role.REFLEXIVE, Role.POSSESSOR)):
            continue
        if gender[other] == Gender.UNKNOWN and mentions["type"][other] != Type.PROPER:
            continue
        score = (
            _ROLE_SALIENCE.get(role[other], 0)
            + 2.0 * (gender[other] == gender[pronoun])
            + 1.5 * (mentions["kind"][other] == Kind.PERSON)
            + 1.0 * (mentions["type"][other] != Type.COMMON)
            - 2.0 * (mentions["quoted"][other] != mentions["quoted"][pronoun])
            - 1.2 * (sentence[pronoun] - sentence[other])
            - 0.05 * (pronoun - other)
        )
        if score > best_score:
            best, best_score = other, score
    return best


def entity_columns(mentions: ListColumns, entity: list[int]) -> dict[str, NDArray[Any]]:
    """Compute each mention's entity, with its size, gender and semantic class."""
    members: dict[int, list[int]] = defaultdict(list)
    for index, primary in enumerate(mentions["primary"]):
        if primary == index:
            members[entity[index]].append(index)
    size = len(entity)
    rows = [(0, 0, 0, 0, 0)] * size
    for group in members.values():
        gender, kind = mentions["gender"][group[0]], mentions["kind"][group[0]]
        if len(group) > 1:
            genders = Counter(mentions["gender"][index] for index in group)
            if genders[Gender.MASCULINE] != genders[Gender.FEMININE]:
                gender = max((Gender.MASCULINE, Gender.FEMININE), key=genders.__getitem__)
            kind = next(filter(None, (mentions["kind"][index] for index in group)), kind)
        for rank, index in enumerate(group):
            own = mentions["gender"][index]
            rows[index] = (entity[index] + 1, len(group), rank, own & gender or own, kind)
    names = ("entity", "entity_size", "entity_rank", "entity_gender", "entity_kind")
    table = np.array(rows, np.int32).reshape(size, len(names))[mentions["primary"]]
    return dict(zip(names, table.T.copy(), strict=True)) | {"epithets": _epithets(mentions, entity)}


def _epithets(mentions: ListColumns, entity: list[int]) -> NDArray[np.int32]:
    """Return the head lemmas used for each mention's entity, also in appositions and predicates."""
    entity_at = dict(zip(mentions["head"], entity, strict=True))
    lemmas_of: dict[int, dict[int, None]] = defaultdict(dict)
    for index, lemma in enumerate(mentions["lemma"]):
        if mentions["type"][index] != Type.PRONOUN:
            lemmas_of[entity[index]][lemma] = None
            if mentions["link"][index] != Link.DENIED and mentions["partner"][index] in entity_at:
                lemmas_of[entity_at[mentions["partner"][index]]][lemma] = None
    sets = np.zeros((max(entity, default=0) + 1, _MAX_EPITHETS), np.int32)
    for number, lemmas in lemmas_of.items():
        sets[number, : len(lemmas)] = list(lemmas)[:_MAX_EPITHETS]
    return sets[entity]
