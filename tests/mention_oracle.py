"""Random tagged documents, and a plain definition of which mentions a response gets right."""

import random

from metaopt import Document, Mention
from metaopt.corpus.document import Syntax

TAGS = {"he": "PRON", "it": "PRON", "Ann": "PROPN", "Bo": "PROPN", "cat": "NOUN", "firm": "NOUN"}
TYPES = {"PRON": "pronoun", "PROPN": "proper", "NOUN": "common"}
SENTENCE = 2  # words


def random_systems(seed, documents=3, size=30):
    """A key and two responses. Each mention is one word, so that a word's index identifies it."""
    rng, sides = random.Random(seed), ([], [], [])
    for number in range(documents):
        words = tuple(rng.choices(list(TAGS), k=size))
        syntax = Syntax(upos=tuple(map(TAGS.get, words)))
        blank = Document(f"d{number}", words, tuple(range(0, size, SENTENCE)), syntax=syntax)
        truth = [rng.randrange(-2, 9) for _ in words]
        for side, noise in zip(sides, (0, 0.2, 0.4), strict=True):
            ids = [rng.randrange(-2, 14) if rng.random() < noise else own for own in truth]
            order = rng.sample(range(size), size)  # a file need not list mentions in text order
            chains = [tuple(Mention(w, w + 1) for w in order if ids[w] == c) for c in range(14)]
            side.append(blank.with_chains(tuple(filter(None, chains))))
    return sides


def entities(document, singletons):
    """Each scored word's chain, as a set of words."""
    chains = [{mention.start for mention in chain} for chain in document.chains]
    return {w: chain for chain in chains for w in chain if len(chain) > 1 or singletons == "keep"}


def outcome(word, key, response, singletons):
    gold, given = entities(key, singletons), entities(response, singletons)
    if word not in gold:
        if word not in given:
            return "right"
        return "wrong link" if word in entities(key, "keep") else "spurious"
    if word not in given:
        return "missing link" if word in entities(response, "keep") else "missed"
    earlier = [each for each in given[word] if each < word and each in gold]
    if earlier:
        return "right" if max(earlier) in gold[word] else "wrong link"
    return "right" if word == min(gold[word]) else "missing link"


def description(word, key, singletons):
    """A word's type, kind of link and distance in sentences."""
    type_, gold = TYPES[TAGS[key.words[word]]], entities(key, singletons)
    if word not in gold:
        return type_, "not in key", None
    if not (earlier := [each for each in gold[word] if each < word]):
        return type_, "first mention", None
    is_repeated = key.words[word] in [key.words[each] for each in earlier]
    link = "pronoun" if type_ == "pronoun" else "same head" if is_repeated else "different head"
    return type_, link, word // SENTENCE - max(earlier) // SENTENCE
