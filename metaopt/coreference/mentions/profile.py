"""What can be said of one mention from its words and their syntax."""

from typing import NamedTuple

from metaopt.coreference.categories import Form, Gender, Kind, Number, Role, Type, text_id
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Mention


class Profile(NamedTuple):
    start: int
    end: int
    head: int
    sentence: int
    type: int
    form: int
    role: int
    number: int
    gender: int
    kind: int
    governor: int
    text: int
    lemma: int


_ROLES = {
    "nsubj": Role.SUBJECT, "obj": Role.OBJECT, "obl": Role.OBLIQUE, "nmod:poss": Role.POSSESSOR,
    "nmod": Role.MODIFIER, "appos": Role.APPOSITIVE, "compound": Role.COMPOUND,
}  # fmt: skip


def profile(tree: Tree, mention: Mention, head: int) -> Profile:
    words = tree.lower[mention.start : mention.end]
    pronoun = tree.language.pronouns.get(tree.lower[head])
    if pronoun:
        type_, (form, number, gender) = Type.PRONOUN, pronoun
    else:
        type_ = Type.PROPER if tree.tags[head] == "PROPN" else Type.COMMON
        form = tree.language.determiners.get(words[0] if words else "", Form.BARE)
        number = Number.PLURAL if "Number=Plur" in tree.features[head] else Number.SINGULAR
        gender = Gender.UNKNOWN
    return Profile(
        mention.start, mention.end, head, tree.sentence[head], type_, form,
        _ROLES.get(tree.relations[head], Role.OTHER), number, gender, Kind.UNKNOWN,
        tree.heads[head], text_id(" ".join(words)), text_id(tree.lemmas[head]),
    )  # fmt: skip
