"""Features of full and partial matches between words and names."""

import numpy as np

from metaopt.coreference.features.arrays import (
    COMPARED,
    compared,
    distinct,
    first_of,
    overlap,
    scaled,
)
from metaopt.coreference.features.feature import array_feature
from metaopt.coreference.features.pairs import Pairs, shared
from metaopt.coreference.mentions.columns import Array

string = array_feature(family="string")


@string
def same_text(pairs: Pairs) -> Array:
    """Whether they have the same words, ignoring determiners and punctuation."""
    return pairs.same("text")


@string
def same_core(pairs: Pairs) -> Array:
    """Whether they have the same words up to and including their heads."""
    return pairs.same("core")


@array_feature(family="string", values=("different", "lemma", "synonym", "stem"))
def head_match(pairs: Pairs) -> Array:
    """How their heads are related."""
    return first_of(pairs.same("lemma"), pairs.same("synonyms"), pairs.same("stem"))


@shared
def _alias(pairs: Pairs) -> Array:
    later, earlier = pairs.anaphor, pairs.antecedent
    named = (later.name != 0) & (earlier.name != 0)
    acronym = (later.acronym == earlier.initials) & (later.acronym != 0)
    spelled_out = (later.initials == earlier.acronym) & (earlier.acronym != 0)
    short = (later.first_name == later.last_name) | (earlier.first_name == earlier.last_name)
    last, first = pairs.same("last_name"), pairs.same("first_name")
    conditions = (acronym | spelled_out, last & short, first & short, last & first, last | first)
    return first_of(pairs.same("name"), *conditions, named)


@array_feature(
    family="string",
    values=("unnamed", "same", "acronym", "last", "first", "both_ends", "one_end", "different"),
)
def alias(pairs: Pairs) -> Array:
    """How their names are related. "last" and "first" are a name and its short form."""
    return _alias(pairs)


@array_feature(family="string", values=COMPARED)
def titles(pairs: Pairs) -> Array:
    """Whether they have the same title, which distinguishes Mr. Bennet from Mrs. Bennet."""
    return compared(pairs, "title")


@array_feature(family="string", values=COMPARED)
def numerals(pairs: Pairs) -> Array:
    """Whether they contain the same numbers."""
    return compared(pairs, "numeral")


@shared
def _shared_words(pairs: Pairs) -> Array:
    return overlap(pairs, "words", "words")


@string
def shared_words(pairs: Pairs) -> Array:
    """Content words in both."""
    return _shared_words(pairs)


@string
def new_words(pairs: Pairs) -> Array:
    """Content words of the anaphor that the antecedent lacks."""
    return np.asarray(pairs.anaphor.word_count - _shared_words(pairs))


@string
def dropped_words(pairs: Pairs) -> Array:
    """Content words of the antecedent that the anaphor lacks."""
    return np.asarray(pairs.antecedent.word_count - _shared_words(pairs))


@string
def shared_modifiers(pairs: Pairs) -> Array:
    """Modifiers in both."""
    return overlap(pairs, "modifiers", "modifiers")


@array_feature(family="string", values=("no", "epithet", "in_antecedent", "in_anaphor"))
def head_elsewhere(pairs: Pairs) -> Array:
    """Whether the anaphor's head is used for the antecedent's entity, or a head is in the other."""
    return first_of(
        overlap(pairs, "heads", "epithets") > 0,
        overlap(pairs, "heads", "words") > 0,
        overlap(pairs, "words", "heads") > 0,
    )


@string
def nearer_head_matches(pairs: Pairs) -> Array:
    """Nearer candidates with the anaphor's head."""
    return scaled(pairs.nearer(pairs.same("lemma") & distinct(pairs)))


@string
def match_gap(pairs: Pairs) -> Array:
    """How much worse the antecedent's words match than those of the best-matching candidate."""
    likeness = _shared_words(pairs) + 2 * pairs.same("text").view(np.uint8) + pairs.same("core")
    likeness += 3 * pairs.same("lemma").view(np.uint8)
    likeness += (likeness > 0) & (pairs.anaphor.number == pairs.antecedent.number)
    likeness *= pairs.anaphor.head != pairs.antecedent.head
    return np.asarray(pairs.best(likeness) - likeness)


@string
def anaphor_head_seen(pairs: Pairs) -> Array:
    """Mentions since the anaphor's head last occurred; 0 for never."""
    return scaled(pairs.anaphor.lemma_back)


@string
def head_frequency(pairs: Pairs) -> Array:
    """Mentions of the document that have the anaphor's head."""
    return scaled(pairs.anaphor.lemma_count)


@string
def head_variety(pairs: Pairs) -> Array:
    """Different phrases with the anaphor's head; "the school" is less ambiguous with only one."""
    return scaled(pairs.anaphor.lemma_variety)
