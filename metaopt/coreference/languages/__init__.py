"""Load the word lists of a language from its folder here, and detect a corpus's language."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import chain, islice
from typing import Any, NamedTuple

from metaopt.coreference.categories import Form, Gender, Kind, Number
from metaopt.corpus.document import Document
from metaopt.errors import UserError

WITH_WORD_LISTS = ("en", "nl")
UNDETERMINED = "und"
NOT_FOR_FEATURES = ("headings", "weather")


class Pronoun(NamedTuple):
    form: Form
    number: Number
    gender: Gender


@dataclass(frozen=True, eq=False)
class Language:
    """The word lists of a language, in lower case. Any of them may be empty."""

    code: str
    pronouns: Mapping[str, Pronoun]
    determiners: Mapping[str, Form]
    kinds: Mapping[str, Kind]  # of common nouns
    kind_suffixes: Mapping[str, Kind]
    name_kinds: Mapping[str, Kind]
    genders: Mapping[str, Gender]  # of nouns and titles
    first_names: Mapping[str, Gender]
    synonyms: Mapping[str, str]  # maps each word to the first word of its set
    aliases: Mapping[str, str]  # likewise, for demonyms and short names
    plural_pattern: str  # for nouns without a tag
    negations: frozenset[str]
    role_markers: frozenset[str]  # "as" in "she works as a nurse"
    possessives: frozenset[str]
    reflexives: frozenset[str]
    titles: frozenset[str]
    speech_verbs: frozenset[str]
    copulas: frozenset[str]
    prepositions: frozenset[str]
    conjunctions: frozenset[str]
    contrasting: frozenset[str]  # modifiers that introduce another entity, such as "other"
    anaphoric: frozenset[str]  # modifiers that refer back, such as "same"
    # No feature reads the lists in `NOT_FOR_FEATURES`, so a change to them outdates no model.
    headings: frozenset[str]  # words before a colon that name no speaker, such as "Note"
    weather: frozenset[str]  # predicates whose "it" refers to nothing


@cache
def get_language(code: str) -> Language:
    """For a language without word lists, features use only Universal Dependencies annotation."""
    data: dict[str, Any] = {}
    if code in WITH_WORD_LISTS:
        for file in files(__name__).joinpath(code).iterdir():
            data |= tomllib.loads(file.read_text(encoding="utf-8"))

    def classes(table: str, category: Any) -> dict[str, Any]:
        lists = data.get(table, {}).items()
        return {word: category[name.upper()] for name, text in lists for word in _words(text)}

    def sets(key: str) -> dict[str, str]:
        groups = [_words(group) for group in data.get(key, {}).get("sets", "").split(";")]
        return {word: group[0] for group in groups for word in group}

    def listed(key: str) -> frozenset[str]:
        return frozenset(_words(data.get("lists", {}).get(key, "")))

    genders = classes("genders", Gender)
    return Language(
        code=code,
        pronouns={
            word: Pronoun(Form[form.upper()], Number[number.upper()], Gender[gender.upper()])
            for text, form, number, gender in data.get("pronouns", ())
            for word in _words(text)
        },
        determiners=classes("determiners", Form),
        kinds=classes("kinds", Kind) | dict.fromkeys(genders, Kind.PERSON),
        kind_suffixes=classes("kind_suffixes", Kind),
        name_kinds=classes("name_kinds", Kind),
        genders=genders,
        first_names=classes("first_names", Gender),
        synonyms=sets("synonyms"),
        aliases=sets("aliases"),
        plural_pattern=data.get("plural_pattern", "(?!)"),
        negations=listed("negations"),
        role_markers=listed("role_markers"),
        possessives=listed("possessives"),
        reflexives=listed("reflexives"),
        titles=listed("titles"),
        speech_verbs=listed("speech_verbs"),
        copulas=listed("copulas"),
        prepositions=listed("prepositions"),
        conjunctions=listed("conjunctions"),
        contrasting=listed("contrasting"),
        anaphoric=listed("anaphoric"),
        headings=listed("headings"),
        weather=listed("weather"),
    )


def choose_language(code: str | None, documents: Iterable[Document]) -> Language:
    """Return the language with this code ("en-GB" means "en"), or detect it if that is None."""
    if code is None:
        return get_language(_detect(documents))
    primary = code.strip().lower().replace("_", "-").partition("-")[0]
    if not (primary.isalpha() and 2 <= len(primary) <= 3):
        raise UserError(f'{code!r} is not a language code. Write one such as "en" or "nl".')
    return get_language({"eng": "en", "nld": "nl", "dut": "nl"}.get(primary, primary))


# These words are frequent in their own language and rare in related languages.
_FUNCTION_WORDS = {
    "en": {"the", "and", "of", "that", "it", "you", "she", "with", "his", "they", "this", "said"},
    "nl": {"het", "een", "van", "dat", "ik", "hij", "zij", "niet", "zijn", "ze", "haar", "voor"},
}


def _detect(documents: Iterable[Document]) -> str:
    opening_words = chain.from_iterable(document.words[:1000] for document in documents)
    words = [word.lower() for word in islice(opening_words, 50_000)]
    hits = {code: sum(word in common for word in words) for code, common in _FUNCTION_WORDS.items()}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] > 0.03 * len(words) else UNDETERMINED


def _words(text: str) -> list[str]:
    return [word.replace("_", " ") for word in text.split()]
