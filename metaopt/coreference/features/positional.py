"""Features of the distance between two mentions, and of the antecedent's rank among candidates."""

import numpy as np

from metaopt.coreference.categories import Form, Role, Type
from metaopt.coreference.features.arrays import (
    coarguments,
    distinct,
    first_of,
    nested,
    scaled,
    sentences_apart,
)
from metaopt.coreference.features.feature import array_feature
from metaopt.coreference.features.pairs import Pairs, shared
from metaopt.coreference.mentions.columns import Array

positional = array_feature(family="positional")

# The grammatical person of each form. Mentions that differ in person are not compatible.
_PERSONS = np.full(len(Form), 3, np.uint8)
_PERSONS[[Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.RELATIVE]] = 1, 1, 2, 0
_PROMINENCE = np.zeros(len(Role), np.int32)
_PROMINENCE[[Role.SUBJECT, Role.EMBEDDED_SUBJECT, Role.OBJECT, Role.POSSESSOR]] = 12, 9, 6, 6
_PROMINENCE[[Role.INDIRECT_OBJECT, Role.PREDICATE, Role.FRAGMENT, Role.OBLIQUE]] = 5, 4, 6, 2
_PROMINENCE[[Role.COMPOUND, Role.EXPLETIVE]] = -8


@positional
def sentence_distance(pairs: Pairs) -> Array:
    """Sentences between the two."""
    return scaled(sentences_apart(pairs))


@positional
def mention_distance(pairs: Pairs) -> Array:
    """Mentions between the two."""
    return scaled(pairs.anaphor.rank - pairs.antecedent.rank)


@positional
def word_distance(pairs: Pairs) -> Array:
    """Words between the end of the antecedent and the anaphor."""
    return scaled(pairs.anaphor.start - pairs.antecedent.end + 1)


@positional
def paragraph_distance(pairs: Pairs) -> Array:
    """Paragraphs between the two."""
    return scaled(pairs.anaphor.paragraph - pairs.antecedent.paragraph)


@positional
def turn_distance(pairs: Pairs) -> Array:
    """Turns of a conversation between the two."""
    return scaled(pairs.anaphor.turn - pairs.antecedent.turn)


@array_feature(family="positional", values=("apart", "same_head", "same_start", "inside"))
def nesting(pairs: Pairs) -> Array:
    """Whether one mention contains the other."""
    later, earlier = pairs.anaphor, pairs.antecedent
    return first_of(later.head == earlier.head, later.start == earlier.start, nested(pairs))


@positional
def antecedent_place(pairs: Pairs) -> Array:
    """Mentions before the antecedent in its sentence."""
    return scaled(pairs.antecedent.place)


@positional
def antecedent_sentence(pairs: Pairs) -> Array:
    """The number of the antecedent's sentence in the document."""
    return scaled(pairs.antecedent.sentence)


@shared
def compatible(pairs: Pairs) -> Array:
    later, earlier = pairs.anaphor, pairs.antecedent
    agree = (later.number & earlier.number != 0) & (later.gender & earlier.entity_gender != 0)
    same_person = _PERSONS.take(later.form) == _PERSONS.take(earlier.form)
    return np.asarray(agree & same_person & ~nested(pairs))


@positional
def nearer_compatible(pairs: Pairs) -> Array:
    """Nearer candidates that agree with the anaphor in person, number and gender."""
    return scaled(pairs.nearer(compatible(pairs) & distinct(pairs)))


@positional
def nearer_subjects(pairs: Pairs) -> Array:
    """Nearer candidates that agree with the anaphor and are subjects."""
    role = pairs.antecedent.role
    subject = (role == Role.SUBJECT.value) | (role == Role.EMBEDDED_SUBJECT.value)
    return scaled(pairs.nearer(compatible(pairs) & distinct(pairs) & subject))


@positional
def nearer_same_class(pairs: Pairs) -> Array:
    """Nearer candidates that agree and have the anaphor's class, or else its gender."""
    later, earlier = pairs.anaphor, pairs.antecedent
    alike = np.where(
        later.kind == 0, later.gender == earlier.entity_gender, later.kind == earlier.entity_kind
    )
    return scaled(pairs.nearer(compatible(pairs) & distinct(pairs) & alike))


@positional
def nearer_same_form(pairs: Pairs) -> Array:
    """Nearer candidates of the anaphor's form, such as the same pronoun."""
    return scaled(pairs.nearer((pairs.anaphor.form == pairs.antecedent.form) & distinct(pairs)))


@positional
def salience_gap(pairs: Pairs) -> Array:
    """How much less salient the antecedent is than the most salient candidate that agrees."""
    later, earlier = pairs.anaphor, pairs.antecedent
    salience = (
        _PROMINENCE.take(earlier.role)
        + np.minimum(earlier.entity_rank, 4)
        + np.int32(6) * (earlier.type == Type.PRONOUN.value)
        + np.int32(6) * (later.gender == earlier.entity_gender)
        - 7 * sentences_apart(pairs)
        - (later.rank - earlier.rank) // 2
    )
    bound = coarguments(pairs) & (later.role != Role.REFLEXIVE.value)
    salience -= np.int32(60) * (~compatible(pairs) | bound)
    return scaled(pairs.best(salience) - salience)


@positional
def antecedent_entity_size(pairs: Pairs) -> Array:
    """Mentions of the antecedent's rule-based entity in the whole document."""
    return scaled(pairs.antecedent.entity_size)


@positional
def antecedent_entity_rank(pairs: Pairs) -> Array:
    """Mentions of the antecedent's rule-based entity before the antecedent."""
    return scaled(pairs.antecedent.entity_rank)


@positional
def anaphor_entity_size(pairs: Pairs) -> Array:
    """Mentions of the anaphor's rule-based entity in the whole document."""
    return scaled(pairs.anaphor.entity_size)
