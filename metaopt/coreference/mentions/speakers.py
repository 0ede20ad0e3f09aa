"""Find quotations and their speakers and hearers, and use them to resolve "I" and "you"."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import accumulate, compress, count, pairwise

from metaopt.coreference.categories import Form, Kind, Role, Type, text_id
from metaopt.coreference.mentions.entities import ListColumns
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document

_CLOSERS = {
    '"': ('"', "”"), "“": ("”", '"'), "``": ("''", '"'), "‘": ("’",), "`": ("'",), "'": ("'",),
    "„": ("”", "“", '"'), ",,": ('"', "”", "''"), "«": ("»",), "»": ("«",),
}  # fmt: skip
_DASHES = ("-", "--", "–", "—")
_MAX_QUOTATION_WORDS = 400  # a longer quotation probably lacks its closing mark
_MIN_SPEECH_WORDS = 5  # shorter quotations without final punctuation are titles or scare quotes
_MAX_VERB_DISTANCE = 12  # in words, between a quotation and its speech verb
_MAX_PAUSE = 4  # more sentences than this between two turns end a conversation
_NOBODY = -1
_FORMS_OF_ADDRESS = (Form.NAME, Form.BARE, Form.BARE_PLURAL, Form.POSSESSED)


@dataclass
class Quotation:
    start: int
    end: int  # just after the closing mark
    speaker: int = -1  # the head word of the mention of its speaker
    turn: int = 0  # counted from 1
    own_speaker: int = -1  # like `speaker`, but not taken from another quotation of the turn


def find_quotations(document: Document, tree: Tree) -> list[Quotation]:
    paragraphs = set(document.paragraph_starts)
    quotations = max(_between_marks(tree, paragraphs), _after_dashes(tree), key=len)
    for index, quotation in enumerate(quotations):
        previous = quotations[index - 1] if index else None
        limit = quotations[index + 1].start if index + 1 < len(quotations) else len(tree.words)
        quotation.speaker = _speaker(tree, quotation, previous.end if previous else 0, limit)
        quotation.own_speaker = quotation.speaker
        if previous and _is_same_turn(tree, previous, quotation, paragraphs):
            quotation.turn = previous.turn
        else:
            quotation.turn = previous.turn + 1 if previous else 1
    speakers = {each.turn: each.speaker for each in reversed(quotations) if each.speaker >= 0}
    for quotation in quotations:
        quotation.speaker = speakers.get(quotation.turn, -1)
    return quotations


def _between_marks(tree: Tree, paragraphs: set[int]) -> list[Quotation]:
    found, opened = [], -1
    for word, text in enumerate(tree.words):
        if opened >= 0 and (word in paragraphs or word - opened > _MAX_QUOTATION_WORDS):
            found.append(Quotation(opened, word))
            opened = -1
        if opened >= 0 and text in _CLOSERS[tree.words[opened]] and tree.tags[word] != "PART":
            if (
                text == tree.words[opened]
                and _opens_sentence(tree, word)
                and _precedes_capital(tree, word)
            ):
                found.append(Quotation(opened, word))
                opened = word
                continue
            if word - opened > _MIN_SPEECH_WORDS or tree.tags[word - 1] == "PUNCT":
                found.append(Quotation(opened, word + 1))
            opened = -1
        elif opened < 0 and text in _CLOSERS and _can_open(tree, word):
            opened = word
    return found


def _after_dashes(tree: Tree) -> list[Quotation]:
    """Find speech introduced by a dash. If no speech verb occurs, the dashes mark a list."""
    found, attributed = [], 0
    for start, end in tree.sentences:
        if end - start > 1 and tree.words[start] in _DASHES:
            breaks = (w for w in range(start + 2, end) if tree.tags[w - 1] == "PUNCT")
            stop = next((w for w in breaks if tree.lower[w] in tree.language.speech_verbs), end)
            found.append(Quotation(start, stop))
            attributed += stop < end
    return found if attributed else []


def _opens_sentence(tree: Tree, word: int) -> bool:
    return tree.sentences[tree.sentence[word]][0] == word


def _precedes_capital(tree: Tree, word: int) -> bool:
    last = tree.sentences[tree.sentence[word]][1] - 1
    return word < last and tree.words[word + 1][:1].isupper()


def _can_open(tree: Tree, word: int) -> bool:
    if tree.sentences[tree.sentence[word]][1] - 1 == word:
        return False
    after_break = _opens_sentence(tree, word) or tree.tags[word - 1] == "PUNCT"
    return tree.words[word] != "'" or after_break


def _speaker(tree: Tree, quotation: Quotation, earliest: int, limit: int) -> int:
    """Find the subject of a speech verb just after the quotation, or else just before it."""
    sentence_start = tree.sentences[tree.sentence[quotation.start]][0]
    sentence_end = tree.sentences[tree.sentence[quotation.end - 1]][1]
    if quotation.end < limit and tree.words[quotation.end][:1].islower():
        sentence_end = tree.sentences[tree.sentence[quotation.end]][1]  # split after "?" or "!"
    if quotation.start and tree.words[quotation.start - 1] in (":", ","):
        sentence_start = tree.sentences[tree.sentence[quotation.start - 1]][0]
    after = range(quotation.end, min(limit, sentence_end, quotation.end + _MAX_VERB_DISTANCE))
    before = range(
        max(earliest, sentence_start, quotation.start - 2 * _MAX_VERB_DISTANCE), quotation.start
    )
    for words in (after, before[::-1]):
        for word in words:
            if not tree.language.speech_verbs.isdisjoint((tree.lower[word], tree.lemmas[word])):
                speaker = _subject(tree, word, words)
                if speaker >= 0:
                    return speaker
    subjects = (word for word in (*after, *before) if tree.relations[word] == "nsubj")
    return next(subjects, -1)


def _subject(tree: Tree, verb: int, narration: range) -> int:
    for predicate in (verb, tree.heads[verb]):
        subject = tree.child(predicate, "nsubj") if predicate >= 0 else -1
        if subject in narration:
            return subject
    for word in (verb - 1, verb + 1, verb + 2, verb + 3):  # parsers often misparse "said Holmes"
        if word in narration and tree.tags[word] in ("PRON", "PROPN", "NOUN"):
            while word + 1 in narration and tree.tags[word] == tree.tags[word + 1] == "PROPN":
                word += 1
            return word
    return -1


def _is_same_turn(
    tree: Tree, previous: Quotation, quotation: Quotation, paragraphs: set[int]
) -> bool:
    """Tell whether the same speaker continues, as in `"No," she said. "Never."`."""
    if tree.words[quotation.start] in _DASHES:
        return False
    if tree.words[previous.end - 1] not in _CLOSERS[tree.words[previous.start]]:
        return True
    if paragraphs:
        return paragraphs.isdisjoint(range(previous.end, quotation.start + 1))
    sentences = tree.sentence[quotation.start] - tree.sentence[previous.end - 1]
    attributed_later = quotation.speaker >= quotation.end
    return quotation.start > previous.end and sentences <= 1 and not attributed_later


def turn_columns(
    document: Document, tree: Tree, quotations: list[Quotation], heads: list[int]
) -> ListColumns:
    """`quoted` numbers the quoted turns, with 0 for narration. `turn` adds speaker changes."""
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


def mark_vocatives(tree: Tree, mentions: ListColumns) -> None:
    """Mark a person between punctuation in a quotation as a vocative. Parsers often miss it."""
    for index in compress(count(), mentions["quoted"]):
        start, end, kind = mentions["start"][index], mentions["end"][index], mentions["kind"][index]
        named = mentions["type"][index] == Type.PROPER and kind == Kind.UNKNOWN
        if (named or kind == Kind.PERSON) and mentions["form"][index] in _FORMS_OF_ADDRESS:
            set_off = (
                set(tree.tags[start - 1 : start]) == set(tree.tags[end : end + 1]) == {"PUNCT"}
            )
            if set_off and end - start <= 3 and tree.lower[end] != "-":
                mentions["role"][index] = Role.VOCATIVE


class SpeakerResolver:
    """Maps speakers and hearers to entities. One who is never mentioned gets a new entity."""

    def __init__(
        self, document: Document, tree: Tree, mentions: ListColumns, entity: list[int]
    ) -> None:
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

    def resolve(self, quotations: list[Quotation]) -> ListColumns:
        """Assign entities to "I" and "you", and return each mention's speaker and hearer.

        The speaker's column is called `voice`. Both columns hold entity numbers, counted from 1.
        """
        mentions, (speakers, hearers) = self._mentions, self._conversation(quotations)
        columns: ListColumns = {"voice": [], "hearer": []}
        for index, (turn, form) in enumerate(
            zip(mentions["quoted"], mentions["form"], strict=True)
        ):
            sentence = mentions["sentence"][index]
            speaker = speakers[turn] if turn else self._speakers[sentence]
            hearer = hearers[turn] if turn else self._hearers[sentence]
            if form == Form.FIRST:
                self._entity[index] = speaker
            elif form == Form.FIRST_PLURAL:
                self._entity[index] = self._identify(("we", speaker))
            elif form == Form.SECOND:
                self._entity[index] = self._identify(("you", speaker)) if hearer < 0 else hearer
            columns["voice"].append(speaker + 1)
            columns["hearer"].append(hearer + 1)
        return columns

    def _identify(self, key: Hashable) -> int:
        if key in self._named:
            return self._named[key]
        return self._unnamed.setdefault(key, len(self._entity) + len(self._unnamed))

    def _find_names(self, labels: set[str]) -> dict[Hashable, int]:
        """Match speaker labels, such as "KatieBlake" or "Larry_King", with names in the text."""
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
        """Return the speaker and hearer of each turn, assuming that unnamed speakers alternate."""
        mentions, sentence = self._mentions, self._tree.sentence
        size = quotations[-1].turn + 3 if quotations else 1
        speakers, hearers, follows = [_NOBODY] * size, [_NOBODY] * size, [False] * size
        mention_at = {head: index for index, head in enumerate(mentions["head"])}
        for before, after in pairwise(quotations):
            if after.turn > before.turn:
                follows[after.turn] = sentence[after.start] - sentence[before.end - 1] <= _MAX_PAUSE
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
