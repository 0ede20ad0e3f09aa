"""What any reader is sure of about a document's mentions, for the decoder `consistent`.

A rule is here only if annotated corpora nearly always obey it. The rest is left to the learner.
"""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from metaopt.coreference.categories import Form, Gender, Kind, Number, Role, Type, text_id
from metaopt.coreference.languages import WITH_WORD_LISTS
from metaopt.coreference.mentions.columns import Array, DocumentMentions
from metaopt.coreference.mentions.speakers import find_quotations
from metaopt.coreference.mentions.wording import proper_name, without_titles
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus import Document, Mention
from metaopt.tasks.linking import ALONE, Constraints, clusters

Claim = tuple[Array | int, Array]  # a key and a value for each mention; the value 0 claims nothing

_PERSONS = np.zeros(len(Form), np.int32)
_PERSONS[[Form.FIRST, Form.FIRST_PLURAL, Form.SECOND]] = 1, 1, 2
_PERSONS[[Form.HE, Form.SHE, Form.THEY]] = 3
_SUBJECTS, _OBJECTS = (Role.SUBJECT, Role.EMBEDDED_SUBJECT), (Role.OBJECT, Role.INDIRECT_OBJECT)
_IN_PREDICATE = ("AUX", "VERB", "ADV", "PART", "ADJ")


def constraints(tree: Tree, mentions: DocumentMentions) -> Constraints:
    rules = _Rules(tree, mentions)
    found = [*rules.agreement(), *rules.speakers(), *rules.names(), *rules.binding()]
    claims = np.zeros((len(mentions.mentions), len(found), 2), np.int32)
    for rule, (key, value) in enumerate(found):
        claims[:, rule, 0] = ((key + 1) * len(found) + rule) * (value != 0)
        claims[:, rule, 1] = value
    # An "I" makes the claims of its speaker, who may not pass the mention filter.
    firsts, speakers = rules.quoted_firsts()
    claims[firsts] = np.where(claims[firsts, :, :1] > 0, claims[firsts], claims[speakers])
    return Constraints(rules.identities(), claims, rules.nearby())


class _Rules:
    def __init__(self, tree: Tree, mentions: DocumentMentions) -> None:
        self._tree, self._columns = tree, mentions.columns
        self._is_dialogue = len({*(mentions.document.speakers or ())} - {""}) == 2
        self._form, self._head = self._columns["form"], self._columns["head"]
        self._is_single = self._form != Form.COORDINATION
        self._is_name = (self._columns["type"] == Type.PROPER) & self._is_single
        self._is_label = _labels(tree, mentions.document)[self._head] & self._is_single
        # The number of the speech that a mention is quoted in, and of the one that it speaks, or 0.
        self._quoted, self._speaks = _speeches(tree, mentions.document)[:, self._head]
        self._speaks *= self._is_single & (self._columns["number"] != Number.PLURAL)

    def quoted_firsts(self) -> tuple[Array, Array]:
        """Return each "I" of a speech whose speaker is mentioned, and that mention."""
        speaker_of = np.full(len(self._tree.words) + 1, -1)
        speaker_of[self._speaks[self._speaks > 0]] = np.flatnonzero(self._speaks)
        firsts = np.flatnonzero((self._form == Form.FIRST) & (speaker_of[self._quoted] >= 0))
        return firsts, speaker_of[self._quoted[firsts]]

    def identities(self) -> Array:
        """An "I" is its speaker, and the "it" of "it rains" or half a name is nothing."""
        columns, is_first = self._columns, self._form == Form.FIRST
        speech = np.maximum(self._quoted * is_first, self._speaks)
        identities = np.where(speech > 0, 2 * speech + 1, 2 * self._voices())
        is_subject = np.isin(columns["role"], (*_SUBJECTS, Role.EXPLETIVE))
        for index in np.flatnonzero((self._form == Form.IT) & is_subject):
            if _is_of_weather(self._tree, self._head[index]):
                identities[index] = ALONE
        for index in np.flatnonzero(self._is_name & (columns["role"] == Role.COMPOUND)):
            if _is_first_name(self._tree, self._head[index]):
                identities[index] = ALONE
        return identities.astype(np.int32)

    def nearby(self) -> Array:
        """A "he" or "she" prefers the mentions of its own sentence."""
        sentence = self._columns["sentence"]
        earlier = np.arange(len(sentence)) - np.searchsorted(sentence, sentence)
        return (earlier * np.isin(self._form, (Form.HE, Form.SHE))).astype(np.int32)

    def agreement(self) -> Iterator[Claim]:
        """Without word lists, gender is grammatical, and differs among one entity's nouns."""
        columns, form, code = self._columns, self._form, self._tree.language.code
        gender, is_common = columns["gender"], columns["type"] == Type.COMMON
        has_sex = np.isin(gender, (Gender.MASCULINE, Gender.FEMININE)) & self._is_single
        has_sex &= code in WITH_WORD_LISTS
        yield 0, gender * has_sex
        is_plural = (columns["number"] == Number.PLURAL) & ~self._is_name
        is_one_person = (form == Form.FIRST) | has_sex & (columns["number"] == Number.SINGULAR)
        yield 0, is_one_person + 2 * is_plural
        # Only in English do "he" and "she" never stand for things.
        is_thing = (form == Form.IT) | is_common & self._is_single & (gender == Gender.NEUTER)
        yield 0, (is_one_person + 2 * is_thing) * (code == "en")

    def speakers(self) -> Iterator[Claim]:
        columns, quoted = self._columns, self._quoted
        yield np.where(quoted > 0, 2 * quoted + 1, 2 * columns["turn"]), _PERSONS[self._form]
        yield 0, self._voices()
        # "The doctor" and "the nurse" of adjacent speeches differ, but "Smith" may be "the doctor".
        is_definite = np.isin(self._form, (Form.DEFINITE, Form.DEFINITE_NAME))
        noun = columns["lemma"] * (is_definite & (self._speaks > 0))
        yield self._speaks // 2, noun
        yield (self._speaks + 1) // 2, noun

    def names(self) -> Iterator[Claim]:
        """Names differ if no full name joins them. Two people's full names differ in any part."""
        first, last, is_person = np.zeros((3, len(self._form)), np.int32)
        # In other languages a name may be inflected, and an acronym shares no part with its name.
        is_plain = (self._form == Form.NAME) & (self._columns["acronym"] == 0)
        for index in np.flatnonzero(is_plain & (self._tree.language.code in WITH_WORD_LISTS)):
            first[index], last[index], is_person[index] = self._name(int(index))
        _, parts = np.unique([first, last], return_inverse=True)
        one, other = parts.reshape(2, -1).astype(np.int32)
        family = clusters(first != 0, one, other, 2 * len(first))[one] + 1
        is_person = (is_person > 0) | (self._speaks > 0) | self._is_label
        yield 0, family * (first != 0)
        is_full = is_person & (first != last)
        yield 0, first * is_full
        yield 0, last * is_full

    def binding(self) -> Iterator[Claim]:
        """The "him" of "John saw him" is not John, and "his sister" is not he."""
        columns, tree = self._columns, self._tree
        governor, is_subject = columns["governor"], np.isin(columns["role"], _SUBJECTS)
        is_object = np.isin(columns["role"], _OBJECTS) & (_PERSONS[self._form] == 3)
        # A verb with two subjects shows a wrong parse.
        subjects = np.array(tree.heads, np.intp)[np.array(tree.relations, str) == "nsubj"]
        is_sound = np.bincount(subjects + 1, minlength=len(tree.words) + 1)[governor + 1] == 1
        yield governor + 1, (is_subject + 2 * is_object) * (is_sound & self._is_single)
        is_possessor = columns["role"] == Role.POSSESSOR
        is_possessed = (columns["possessor"] >= 0) & self._is_single
        yield (
            np.where(is_possessor, governor + 1, self._head + 1),
            np.where(is_possessor, 1, 2 * is_possessed),
        )

    def _name(self, index: int) -> tuple[int, int, bool]:
        """Return the first and the last part of a name, and whether it is that of a person."""
        tree, language = self._tree, self._tree.language
        start, end, head = (self._columns[name][index] for name in ("start", "end", "head"))
        words = without_titles(tree, proper_name(tree, start, end, head))
        tagged = [word for word in words if tree.names[word][2:] in ("PERSON", "PER")]
        listed = [word for word in words if tree.lower[word] in language.first_names]
        own = tagged or [word for word in words if word >= min(listed, default=0)]
        parts = [tree.lower[word] for word in own if len(tree.words[word].rstrip(".")) > 1]
        if not parts:
            return 0, 0, False
        first, last = (text_id(language.aliases.get(part, part)) for part in (parts[0], parts[-1]))
        return first, last, bool(tagged or listed) and self._columns["kind"][index] == Kind.PERSON

    def _voices(self) -> Array:
        """Number the speaker that a mention outside quotations stands for, if it is certain."""
        tree, columns, is_spoken = self._tree, self._columns, self._quoted == 0
        voices = columns["voice"] * ((self._form == Form.FIRST) & is_spoken | self._is_label)
        # "You" is often anybody, but not in a question to the only other speaker.
        if self._is_dialogue and len(both := np.unique(voices[voices > 0])) == 2:
            asks = np.array([tree.words[end - 1] == "?" for _, end in tree.sentences])
            is_asked = (self._form == Form.SECOND) & is_spoken & asks[columns["sentence"]]
            is_asked &= np.isin(columns["voice"], both)
            voices[is_asked] = both.sum() - columns["voice"][is_asked]
        return np.asarray(voices)


def _speeches(tree: Tree, document: Document) -> Array:
    """Number the words of each speech, and in a second row the head word of its speaker.

    A speech is a quoted turn, or the part of it that has a speaker of its own.
    """
    numbers, number, turn, speaker = np.zeros((2, len(tree.words)), np.int32), 0, 0, -1
    for each in find_quotations(document, tree):
        own = each.own_speaker if _is_at_speech_verb(tree, each.own_speaker) else -1
        if own >= 0 and tree.relations[own].endswith(":poss"):  # as in "said his aunt"
            own = tree.heads[own]
        if each.turn > turn or own not in (-1, speaker):
            number, turn, speaker = number + 1, each.turn, own
            if own >= 0:
                numbers[1, own] = number
        numbers[0, each.start : each.end] = number
    return numbers


def _is_at_speech_verb(tree: Tree, word: int) -> bool:
    near = (tree.heads[word], *range(max(word - 3, 0), min(word + 2, len(tree.words))))
    forms = [form for each in near for form in (tree.lower[each], tree.lemmas[each])]
    return word >= 0 and not tree.language.speech_verbs.isdisjoint(forms)


def _is_first_name(tree: Tree, word: int) -> bool:
    is_listed = tree.lower[word] in tree.language.first_names
    return is_listed and tree.heads[word] == word + 1 and tree.tags[word + 1] == "PROPN"


def _is_of_weather(tree: Tree, it: int) -> bool:
    """Parsers often misplace this "it", so the words after it count as well as its head."""
    following = range(it + 1, tree.sentences[tree.sentence[it]][1])
    predicate = takewhile(lambda word: tree.tags[word] in _IN_PREDICATE, following)
    return any(tree.lemmas[word] in tree.language.weather for word in (tree.heads[it], *predicate))


def _labels(tree: Tree, document: Document) -> Array:
    """Mark the name in each sentence that is only a speaker's name and a colon."""
    is_label = np.zeros(len(tree.words), np.bool_)
    for (start, end), speaker in zip(tree.sentences, document.speakers or (), strict=False):
        if speaker and "".join(tree.words[start:end]) == speaker.replace(" ", "") + ":":
            is_label[tree.head_of(Mention(start, end))] = True
    return is_label
