"""The semantic class of a noun or a name, and the gender that comes with it."""

from functools import lru_cache

from metaopt.coreference.categories import Gender, Kind
from metaopt.coreference.languages import Language
from metaopt.coreference.syntax.tree import Tree

_NAMED = {
    label: kind
    for kind, labels in {
        Kind.PERSON: "PERSON PER",
        Kind.GROUP: "NORP",
        Kind.ORGANIZATION: "ORG",
        Kind.PLACE: "GPE LOC",
        Kind.BUILDING: "FAC",
        Kind.TIME: "DATE TIME year",
        Kind.QUANTITY: "MONEY PERCENT QUANTITY",
        Kind.OBJECT: "PRODUCT",
        Kind.WORK: "WORK_OF_ART LAW LANGUAGE",
        Kind.EVENT: "EVENT",
    }.items()
    for label in labels.split()
}


def noun_class(tree: Tree, head: int) -> tuple[Kind, Gender]:
    word = tree.lower[head]
    if tree.tags[head] == "NUM":
        is_year = len(word) == 4 and word.startswith(("1", "20"))
        return Kind.TIME if is_year else Kind.UNKNOWN, Gender.UNKNOWN
    kind, gender = _look_up(tree.language, word, tree.lemmas[head])
    return kind or _NAMED.get(tree.names[head][2:], Kind.UNKNOWN), gender


@lru_cache(maxsize=1 << 15)
def _look_up(language: Language, word: str, lemma: str) -> tuple[Kind, Gender]:
    """The word itself, then its stem, then the last part of a compound, then its suffix."""
    endings = [lemma[cut:] for cut in range(3, len(lemma) - 1)]
    for form in (word, lemma, word.removesuffix("s"), *(end for end in endings if len(end) > 3)):
        if form in language.kinds:
            return language.kinds[form], language.genders.get(form, Gender.UNKNOWN)
    suffixes = language.kind_suffixes
    return next((suffixes[end] for end in endings if end in suffixes), Kind.UNKNOWN), Gender.UNKNOWN


def name_class(tree: Tree, name: list[int], head: int) -> tuple[Kind, Gender]:
    language, words = tree.language, [tree.lower[word].rstrip(".") for word in name]
    tagged = _NAMED.get(tree.names[head][2:], Kind.UNKNOWN)
    titles = [word for word in words if word in language.titles]
    rest = [word for word in words if word not in language.titles] or words
    noun = tree.lower[head]
    by_head = language.name_kinds.get(noun) or language.kinds.get(noun, Kind.UNKNOWN)
    gender = (
        next((language.genders[title] for title in titles if title in language.genders), None)
        or language.first_names.get(rest[0])
        or language.genders.get(noun)
    )
    impersonal = by_head in (Kind.PLACE, Kind.BUILDING, Kind.ORGANIZATION)
    if impersonal and words[0] not in titles and (gender is None or head != name[0]):
        return by_head, Gender.UNKNOWN
    if gender or titles:
        return Kind.PERSON, gender or Gender.UNKNOWN
    return tagged or by_head, Gender.UNKNOWN
