"""Determine a mention's form, number, gender and semantic class."""

import re
from functools import lru_cache
from typing import NamedTuple

from metaopt.coreference.categories import Form, Gender, Kind, Number, Type
from metaopt.coreference.languages import Language, Pronoun
from metaopt.coreference.syntax.tree import Tree

_COLLECTIVE = (Kind.GROUP, Kind.ORGANIZATION)
_PERSONAL = (Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE)
_GENDERS = {
    "Masc": Gender.MASCULINE, "Fem": Gender.FEMININE, "Neut": Gender.NEUTER, "Com": Gender.ANIMATE,
}  # fmt: skip
_KIND_OF_ENTITY_LABEL = {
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


class Agreement(NamedTuple):
    type: int
    form: int
    number: int
    gender: int
    kind: int


ZERO = Agreement(Type.PRONOUN, Form.ZERO, Number.UNKNOWN, Gender.UNKNOWN, Kind.UNKNOWN)


def agreement(tree: Tree, start: int, end: int, head: int, name: list[int]) -> Agreement:
    """`name` holds the indices of the words in the mention's proper name, including titles."""
    tag = tree.tags[head]
    dependents = [word for word in tree.children[head] if start <= word < end]
    if tag in ("VERB", "AUX") and not name:
        return Agreement(Type.COMMON, Form.CLAUSE, Number.SINGULAR, Gender.NEUTER, Kind.EVENT)
    coordinated = any(tree.relations[word] == "conj" for word in dependents)
    if not tree.parsed:
        coordinated = head + 1 < end and tree.tags[head + 1] == "CCONJ"
    if not coordinated and (pronoun := _pronoun(tree, head, end - start)):
        kind = Kind.PLACE if pronoun.form == Form.LOCATIVE else Kind.UNKNOWN
        return Agreement(Type.PRONOUN, *pronoun, Kind.PERSON if pronoun.form in _PERSONAL else kind)

    _, number, grammatical_gender = _morphology(tree.features[head])
    kind, gender = _name_class(tree, name, head) if name else _noun_class(tree, head)
    if gender == Gender.UNKNOWN:
        if kind == Kind.PERSON:
            gender = Gender.ANIMATE
        elif grammatical_gender != Gender.UNKNOWN and not name:
            gender = grammatical_gender
        elif kind not in (Kind.UNKNOWN, Kind.ANIMAL, *_COLLECTIVE):
            gender = Gender.NEUTER
    type_ = Type.PROPER if name else Type.COMMON
    if coordinated:
        return Agreement(type_, Form.COORDINATION, Number.PLURAL, gender, kind)
    if name and number == Number.UNKNOWN:
        number = Number.SINGULAR
    form = _determiner_form(tree, start, head, dependents, bool(name), number)
    if kind in _COLLECTIVE and number == Number.SINGULAR:
        number = Number.UNKNOWN
    return Agreement(type_, form, number, gender, kind)


def _pronoun(tree: Tree, head: int, length: int) -> Pronoun | None:
    tag, features = tree.tags[head], tree.features[head]
    if tag == "PROPN" or (length > 1 and tag not in ("PRON", "DET")):
        return None
    listed = tree.language.pronouns.get(tree.lower[head])
    if listed is None:
        if not tree.language.pronouns and _agrees_with_possessed(features):
            features = re.sub(r"\b(Gender|Number)=[^|]*", "", features)
        return _morphology(features) if tag in ("PRON", "DET") else None
    if "PronType=Rel" in features:
        return Pronoun(Form.RELATIVE, Number.UNKNOWN, Gender.UNKNOWN)
    if listed.form == Form.SHE and listed.number == Number.UNKNOWN:  # Dutch "zij" and "ze"
        number = _number_by_verb(tree, head) or _morphology(features).number
        if number == Number.PLURAL:
            return Pronoun(Form.THEY, number, Gender.UNKNOWN)
        if number == Number.SINGULAR:
            return Pronoun(Form.SHE, number, Gender.FEMININE)
    return listed


def _agrees_with_possessed(features: str) -> bool:
    """French "sa" is feminine because the possessed noun is, and says nothing of its owner."""
    return "Poss=Yes" in features and "Case=Gen" not in features


def _number_by_verb(tree: Tree, subject: int) -> Number:
    predicate = tree.heads[subject]
    if predicate >= 0 and tree.relations[subject].startswith("nsubj"):
        for word in (tree.child(predicate, "aux"), tree.child(predicate, "cop"), predicate):
            if (
                word >= 0
                and tree.tags[word] in ("VERB", "AUX")
                and "Number=" in tree.features[word]
            ):
                return _morphology(tree.features[word]).number
    return Number.NONE


@lru_cache(maxsize=4096)
def _morphology(features: str) -> Pronoun:
    """Derive a pronoun's form, number and gender from Universal Dependencies features."""
    values = dict(feature.partition("=")[::2] for feature in features.split("|"))
    owner = "[psor]" if "Number[psor]" in values or "Gender[psor]" in values else ""
    numbers = {"Sing": Number.SINGULAR, "Plur": Number.PLURAL, "Ptan": Number.PLURAL}
    number = numbers.get(values.get("Number" + owner, ""), Number.UNKNOWN)
    genders = {_GENDERS.get(name, 0) for name in values.get("Gender" + owner, "").split(",")}
    gender = Gender(min(sum(genders), Gender.UNKNOWN) or Gender.UNKNOWN)
    person, kinds = values.get("Person"), values.get("PronType", "").split(",")
    plural = number == Number.PLURAL
    if person == "1":
        form = Form.FIRST_PLURAL if plural else Form.FIRST
    elif person == "2":
        form = Form.SECOND
    elif "Rel" in kinds:
        form = Form.RELATIVE
    elif "Dem" in kinds:
        form = Form.THESE if plural else Form.THAT
    elif person == "3" or "Prs" in kinds:
        singular = {Gender.FEMININE: Form.SHE, Gender.NEUTER: Form.IT}.get(gender, Form.HE)
        form = Form.THEY if plural else singular
    else:
        form = Form.OTHER_PRONOUN
    return Pronoun(form, number, gender)


def _determiner_form(
    tree: Tree, start: int, head: int, dependents: list[int], named: bool, number: Number
) -> Form:
    form = None
    for word in dependents if tree.parsed else range(start, head)[:1]:
        relation, features = tree.relations[word], tree.features[word]
        if relation.endswith(":poss") or tree.lower[word] in tree.language.possessives:
            form = Form.POSSESSED
        elif word < head and tree.lower[word] in tree.language.determiners:
            form = tree.language.determiners[tree.lower[word]]
        elif relation.startswith("det"):
            form = Form.DEMONSTRATIVE if "PronType=Dem" in features else _article(features)
        elif relation.startswith("nummod") and word < head and form is None:
            form = Form.NUMERAL
    form = form or _article(tree.features[head])
    if named:
        return Form.NAME if form in (None, Form.NUMERAL) else Form.DEFINITE_NAME
    if form is not None:
        return form
    if tree.tags[head] != "NOUN":
        return Form.NUMERAL if tree.tags[head] in ("NUM", "SYM") else Form.OTHER
    return Form.BARE_PLURAL if number == Number.PLURAL else Form.BARE


def _article(features: str) -> Form | None:
    if "Definite=" not in features:
        return None
    return Form.DEFINITE if "Definite=Def" in features else Form.INDEFINITE


def _noun_class(tree: Tree, head: int) -> tuple[Kind, Gender]:
    word = tree.lower[head]
    if tree.tags[head] == "NUM":
        is_year = len(word) == 4 and word.startswith(("1", "20"))
        return Kind.TIME if is_year else Kind.UNKNOWN, Gender.UNKNOWN
    kind, gender = _look_up(tree.language, word, tree.lemmas[head])
    return kind or _KIND_OF_ENTITY_LABEL.get(tree.names[head][2:], Kind.UNKNOWN), gender


@lru_cache(maxsize=1 << 15)
def _look_up(language: Language, word: str, lemma: str) -> tuple[Kind, Gender]:
    """Try the word, its lemma, the last part of a compound, and its suffix, in that order."""
    endings = [lemma[cut:] for cut in range(3, len(lemma) - 1)]
    for form in (word, lemma, word.removesuffix("s"), *(end for end in endings if len(end) > 3)):
        if form in language.kinds:
            return language.kinds[form], language.genders.get(form, Gender.UNKNOWN)
    suffixes = language.kind_suffixes
    return next((suffixes[end] for end in endings if end in suffixes), Kind.UNKNOWN), Gender.UNKNOWN


def _name_class(tree: Tree, name: list[int], head: int) -> tuple[Kind, Gender]:
    language, words = tree.language, [tree.lower[word].rstrip(".") for word in name]
    tagged = _KIND_OF_ENTITY_LABEL.get(tree.names[head][2:], Kind.UNKNOWN)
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
