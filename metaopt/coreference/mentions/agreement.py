"""A mention's form, number, gender and semantic class."""

from functools import lru_cache
from typing import NamedTuple

from metaopt.coreference.categories import Form, Gender, Kind, Number, Type
from metaopt.coreference.languages import Pronoun
from metaopt.coreference.mentions.kinds import name_class, noun_class
from metaopt.coreference.syntax.tree import Tree

_COLLECTIVE = (Kind.GROUP, Kind.ORGANIZATION)
_PERSONAL = (Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE)
_GENDERS = {
    "Masc": Gender.MASCULINE, "Fem": Gender.FEMININE, "Neut": Gender.NEUTER, "Com": Gender.ANIMATE,
}  # fmt: skip


class Agreement(NamedTuple):
    type: int
    form: int
    number: int
    gender: int
    kind: int


ZERO = Agreement(Type.PRONOUN, Form.ZERO, Number.UNKNOWN, Gender.UNKNOWN, Kind.UNKNOWN)


def agreement(tree: Tree, start: int, end: int, head: int, name: list[int]) -> Agreement:
    """`name` holds the words of the mention's proper name, with its titles."""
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
    kind, gender = name_class(tree, name, head) if name else noun_class(tree, head)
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
    form = _determination(tree, start, head, dependents, bool(name), number)
    if kind in _COLLECTIVE and number == Number.SINGULAR:
        number = Number.UNKNOWN
    return Agreement(type_, form, number, gender, kind)


def _pronoun(tree: Tree, head: int, length: int) -> Pronoun | None:
    tag, features = tree.tags[head], tree.features[head]
    if tag == "PROPN" or (length > 1 and tag not in ("PRON", "DET")):
        return None
    listed = tree.language.pronouns.get(tree.lower[head])
    if listed is None:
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
    """What Universal Dependencies features tell, and which pronoun they would make."""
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


def _determination(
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
