"""Quotations, the turns of a conversation that they make up, and who speaks them."""

from dataclasses import dataclass

from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document

_CLOSERS = {
    '"': ('"', "”"), "“": ("”", '"'), "``": ("''", '"'), "‘": ("’",), "`": ("'",), "'": ("'",),
    "„": ("”", "“", '"'), ",,": ('"', "”", "''"), "«": ("»",), "»": ("«",),
}  # fmt: skip
_DASHES = ("-", "--", "–", "—")
_LONGEST = 400  # words; beyond it a closing mark was probably lost
_SHORTEST_SPEECH = 5  # words, unless it ends in punctuation: titles and scare quotes are no speech
_NEAR = 12  # words between a quotation and its verb of speech


@dataclass
class Quotation:
    start: int
    end: int  # just after the closing mark
    speaker: int = -1  # the head word of the mention that speaks it
    turn: int = 0  # counted from 1


def find_quotations(document: Document, tree: Tree) -> list[Quotation]:
    paragraphs = set(document.paragraph_starts)
    quotations = max(_marked(tree, paragraphs), _dashed(tree), key=len)
    for index, quotation in enumerate(quotations):
        previous = quotations[index - 1] if index else None
        limit = quotations[index + 1].start if index + 1 < len(quotations) else len(tree.words)
        quotation.speaker = _speaker(tree, quotation, previous.end if previous else 0, limit)
        if previous and _continues(tree, previous, quotation, paragraphs):
            quotation.turn = previous.turn
        else:
            quotation.turn = previous.turn + 1 if previous else 1
    speakers = {each.turn: each.speaker for each in reversed(quotations) if each.speaker >= 0}
    for quotation in quotations:
        quotation.speaker = speakers.get(quotation.turn, -1)
    return quotations


def _marked(tree: Tree, paragraphs: set[int]) -> list[Quotation]:
    found, opened = [], -1
    for word, text in enumerate(tree.words):
        if opened >= 0 and (word in paragraphs or word - opened > _LONGEST):
            found.append(Quotation(opened, word))
            opened = -1
        if opened >= 0 and text in _CLOSERS[tree.words[opened]] and tree.tags[word] != "PART":
            if text == tree.words[opened] and _opens_sentence(tree, word) and _runs_on(tree, word):
                found.append(Quotation(opened, word))
                opened = word
                continue
            if word - opened > _SHORTEST_SPEECH or tree.tags[word - 1] == "PUNCT":
                found.append(Quotation(opened, word + 1))
            opened = -1
        elif opened < 0 and text in _CLOSERS and _can_open(tree, word):
            opened = word
    return found


def _dashed(tree: Tree) -> list[Quotation]:
    """Sentences that a dash opens, up to their verb of speech. Without any, they are a list."""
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


def _runs_on(tree: Tree, word: int) -> bool:
    """Whether a capitalised word follows in the same sentence."""
    last = tree.sentences[tree.sentence[word]][1] - 1
    return word < last and tree.words[word + 1][:1].isupper()


def _can_open(tree: Tree, word: int) -> bool:
    if tree.sentences[tree.sentence[word]][1] - 1 == word:
        return False
    after_break = _opens_sentence(tree, word) or tree.tags[word - 1] == "PUNCT"
    return tree.words[word] != "'" or after_break


def _speaker(tree: Tree, quotation: Quotation, earliest: int, limit: int) -> int:
    """The subject of a verb of speech just after the quotation, or else of one just before."""
    sentence_start = tree.sentences[tree.sentence[quotation.start]][0]
    sentence_end = tree.sentences[tree.sentence[quotation.end - 1]][1]
    if quotation.end < limit and tree.words[quotation.end][:1].islower():
        sentence_end = tree.sentences[tree.sentence[quotation.end]][1]  # split after "?" or "!"
    if quotation.start and tree.words[quotation.start - 1] in (":", ","):
        sentence_start = tree.sentences[tree.sentence[quotation.start - 1]][0]
    after = range(quotation.end, min(limit, sentence_end, quotation.end + _NEAR))
    before = range(max(earliest, sentence_start, quotation.start - 2 * _NEAR), quotation.start)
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
    for word in (verb - 1, verb + 1, verb + 2, verb + 3):  # parsers stumble on "said Holmes"
        if word in narration and tree.tags[word] in ("PRON", "PROPN", "NOUN"):
            while word + 1 in narration and tree.tags[word] == tree.tags[word + 1] == "PROPN":
                word += 1
            return word
    return -1


def _continues(tree: Tree, previous: Quotation, quotation: Quotation, paragraphs: set[int]) -> bool:
    """Whether one speaker goes on, as in: "No," she said. "Never." """
    if tree.words[quotation.start] in _DASHES:
        return False
    if tree.words[previous.end - 1] not in _CLOSERS[tree.words[previous.start]]:
        return True
    if paragraphs:
        return paragraphs.isdisjoint(range(previous.end, quotation.start + 1))
    sentences = tree.sentence[quotation.start] - tree.sentence[previous.end - 1]
    attributed_later = quotation.speaker >= quotation.end
    return quotation.start > previous.end and sentences <= 1 and not attributed_later
