"""The nominal attributes of mentions. Their codes are the same for every corpus."""

from enum import IntEnum, auto
from functools import lru_cache
from zlib import crc32


class Category(IntEnum):
    """An enumeration that counts from 0, so that its members can be the codes of a feature."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(member.name.lower() for member in cls)


class Type(Category):
    PRONOUN = auto()
    PROPER = auto()
    COMMON = auto()


class Form(Category):
    """The pronoun that a mention is, or the kind of determiner that it has."""

    FIRST = auto()
    FIRST_PLURAL = auto()
    SECOND = auto()
    HE = auto()
    SHE = auto()
    IT = auto()
    THEY = auto()
    THIS = auto()
    THAT = auto()
    THESE = auto()
    LOCATIVE = auto()
    RELATIVE = auto()
    ZERO = auto()
    OTHER_PRONOUN = auto()
    NAME = auto()
    DEFINITE_NAME = auto()
    DEFINITE = auto()
    DEMONSTRATIVE = auto()
    POSSESSED = auto()
    INDEFINITE = auto()
    QUANTIFIED = auto()
    NEGATED = auto()
    BARE = auto()
    BARE_PLURAL = auto()
    NUMERAL = auto()
    COORDINATION = auto()
    CLAUSE = auto()
    OTHER = auto()


class Role(Category):
    OTHER = auto()
    SUBJECT = auto()
    EMBEDDED_SUBJECT = auto()
    OBJECT = auto()
    INDIRECT_OBJECT = auto()
    OBLIQUE = auto()
    POSSESSOR = auto()
    MODIFIER = auto()
    COMPOUND = auto()
    APPOSITIVE = auto()
    CONJUNCT = auto()
    PREDICATE = auto()
    FRAGMENT = auto()
    VOCATIVE = auto()
    EXPLETIVE = auto()
    REFLEXIVE = auto()


class Kind(Category):
    """The semantic class."""

    UNKNOWN = auto()
    PERSON = auto()
    GROUP = auto()
    ORGANIZATION = auto()
    PLACE = auto()
    BUILDING = auto()
    TIME = auto()
    QUANTITY = auto()
    ANIMAL = auto()
    BODY = auto()
    SUBSTANCE = auto()
    OBJECT = auto()
    WORK = auto()
    EVENT = auto()
    ABSTRACT = auto()


class Gender(Category):
    """A bit mask of the genders that a pronoun for the mention could have."""

    NONE = auto()
    MASCULINE = auto()
    FEMININE = auto()
    ANIMATE = auto()
    NEUTER = auto()
    NOT_FEMININE = auto()
    NOT_MASCULINE = auto()
    UNKNOWN = auto()


class Number(Category):
    """A bit mask of the numbers that a pronoun for the mention could have."""

    NONE = auto()
    SINGULAR = auto()
    PLURAL = auto()
    UNKNOWN = auto()


class Link(Category):
    """The syntactic construction that equates a mention with another."""

    NONE = auto()
    APPOSITION = auto()
    COPULA = auto()
    DENIED = auto()
    COMPLEMENT = auto()
    ROLE = auto()
    RELATIVE = auto()
    BESIDE = auto()


class Modification(Category):
    NONE = auto()
    BEFORE = auto()
    PHRASE_AFTER = auto()
    CLAUSE_AFTER = auto()
    APPOSITION = auto()
    CONTRASTING = auto()
    ANAPHORIC = auto()


@lru_cache(maxsize=1 << 16)
def text_id(text: str) -> int:
    """Hash a string to a number that is the same in every process. The empty string gives 0."""
    return crc32(text.encode(errors="replace")) >> 1
