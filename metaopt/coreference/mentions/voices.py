"""Who speaks each mention and to whom, and so what "I" and "you" mean."""

import re
from collections.abc import Hashable
from itertools import accumulate, compress, count, pairwise

from metaopt.coreference.categories import Form, Kind, Role, Type, text_id
from metaopt.coreference.mentions.entities import Lists
from metaopt.coreference.mentions.quotations import Quotation
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document

_PAUSE = 4  # sentences of narration that end a conversation
_NOBODY = -1
_FORMS_OF_ADDRESS = (Form.NAME, Form.BARE, Form.BARE_PLURAL, Form.POSSESSED)


def place_in_turns(
    document: Document, tree: Tree, quotations: list[Quotation], heads: list[int]
) -> Lists:
    """`quoted` is the turn of a mention's quotation, or 0. `turn` also counts marked speakers."""
    turn_at, speaker_at = [0] * len(tree.words), [-1] * len(tree.words)
    for each in quotations:
        turn_at[each.start : each.end] = [each.turn] * (each.end - each.start)
        speaker_at[each.start : each.end] = [each.speaker] * (each.end - each.start)
    speakers = document.speakers or ("",) * len(tree.sentences)
    changes = [0, *accumulate(before != after for before, after in pairwise(speakers))]
    quoted = [turn_at[head] for head in heads]
    latest = accumulate(quoted, max)
    return {
        "quoted": quoted,
        "turn": [n + changes[tree.sentence[head]] for n, head in zip(latest, heads, strict=True)],
        "speaker_word": [speaker_at[head] for head in heads],
    }


def mark_vocatives(tree: Tree, mentions: Lists) -> None:
    """A person set off by punctuation within a quotation is addressed. Parsers seldom see that."""
    for index in compress(count(), mentions["quoted"]):
        start, end, kind = mentions["start"][index], mentions["end"][index], mentions["kind"][index]
        named = mentions["type"][index] == Type.PROPER and kind == Kind.UNKNOWN
        if (named or kind == Kind.PERSON) and mentions["form"][index] in _FORMS_OF_ADDRESS:
            set_off = (
                set(tree.tags[start - 1 : start]) == set(tree.tags[end : end + 1]) == {"PUNCT"}
            )
            if set_off and end - start <= 3 and tree.lower[end] != "-":
                mentions["role"][index] = Role.VOCATIVE


class Voices:
    """Gives speakers and hearers the numbers of their entities, or new ones if never named."""

    def __init__(self, document: Document, tree: Tree, mentions: Lists, entity: list[int]) -> None:
        self._tree, self._mentions, self._entity = tree, mentions, entity
        self._unnamed: dict[Hashable, int] = {}
        labels = document.speakers or ("",) * len(tree.sentences)
        addressees = document.addressees or ("",) * len(labels)
        self._named = self._find_names({*labels, *addressees} - {""})
        self._speakers = [self._identify(label) for label in labels]
        self._hearers, previous = [], _NOBODY
        for index, addressee in enumerate(addressees):
            if index and labels[index] != labels[index - 1]:
                previous = self._speakers[index - 1]
            self._hearers.append(self._identify(addressee) if addressee else previous)

    def resolve(self, quotations: list[Quotation]) -> Lists:
        """Each mention's `voice` and `hearer`, from 1. Gives "I" and "you" their entities."""
        mentions, (speakers, hearers) = self._mentions, self._conversation(quotations)
        columns: Lists = {"voice": [], "hearer": []}
        for index, (turn, form) in enumerate(
            zip(mentions["quoted"], mentions["form"], strict=True)
        ):
            sentence = mentions["sentence"][index]
            voice = speakers[turn] if turn else self._speakers[sentence]
            hearer = hearers[turn] if turn else self._hearers[sentence]
            if form == Form.FIRST:
                self._entity[index] = voice
            elif form == Form.FIRST_PLURAL:
                self._entity[index] = self._identify(("we", voice))
            elif form == Form.SECOND:
                self._entity[index] = self._identify(("you", voice)) if hearer < 0 else hearer
            columns["voice"].append(voice + 1)
            columns["hearer"].append(hearer + 1)
        return columns

    def _identify(self, key: Hashable) -> int:
        if key in self._named:
            return self._named[key]
        return self._unnamed.setdefault(key, len(self._entity) + len(self._unnamed))

    def _find_names(self, labels: set[str]) -> dict[Hashable, int]:
        """The entity that the text calls by each label, such as "KatieBlake" or "Larry_King"."""
        mentions, aliases = self._mentions, self._tree.language.aliases
        found: dict[Hashable, int] = {}
        for label in sorted(labels):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().split()
            parts = {text_id(aliases.get(word, word)) for word in words}
            for index, last_name in enumerate(mentions["last_name"]):
                named = last_name in parts and mentions["first_name"][index] in parts
                if named and mentions["form"][index] != Form.COORDINATION:
                    self._entity[index] = found.setdefault(label, self._entity[index])
        return found

    def _conversation(self, quotations: list[Quotation]) -> tuple[list[int], list[int]]:
        """The speaker and the hearer of each turn. Unnamed speakers are taken to alternate."""
        mentions, sentence = self._mentions, self._tree.sentence
        size = quotations[-1].turn + 3 if quotations else 1
        speakers, hearers, follows = [_NOBODY] * size, [_NOBODY] * size, [False] * size
        mention_at = {head: index for index, head in enumerate(mentions["head"])}
        for before, after in pairwise(quotations):
            if after.turn > before.turn:
                follows[after.turn] = sentence[after.start] - sentence[before.end - 1] <= _PAUSE
        for quotation in quotations:
            if (index := mention_at.get(quotation.speaker)) is not None:
                narrator = self._speakers[mentions["sentence"][index]]
                first_person = mentions["form"][index] == Form.FIRST
                speakers[quotation.turn] = narrator if first_person else self._entity[index]
        for index, turn in enumerate(mentions["quoted"]):
            if turn and mentions["role"][index] == Role.VOCATIVE:
                hearers[turn] = self._entity[index]
        for turn in range(size - 3, 0, -1):
            if speakers[turn] < 0 and follows[turn + 1] and follows[turn + 2] and not follows[turn]:
                speakers[turn] = speakers[turn + 2]
        for turn in range(1, size - 2):
            if speakers[turn] < 0 and follows[turn]:
                speakers[turn] = hearers[turn - 1]
            if speakers[turn] < 0:
                speakers[turn] = self._identify(("turn", turn))
            for other, adjacent in ((turn - 1, follows[turn]), (turn + 1, follows[turn + 1])):
                if hearers[turn] < 0 and adjacent and speakers[other] != speakers[turn]:
                    hearers[turn] = speakers[other]
        return speakers, hearers
